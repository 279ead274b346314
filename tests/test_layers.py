import ast
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def imported(path):
    tree = ast.parse(path.read_text(encoding="utf-8"))
    # Under TYPE_CHECKING types are named, and nothing is imported.
    tree.body = [node for node in tree.body if not ast.unparse(node).startswith("if TYPE_CHECKING")]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def test_imports_run_down_the_documented_list_of_folders():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (`.*?`) \|", page.partition("## Adding")[0], re.M)
    depth = {folder: index for index, row in enumerate(rows) for folder in re.findall(r"`(\w+)`", row)}
    assert depth.keys() == {path.parent.name for path in ROOT.glob("bulkrna/*/__init__.py")}
    upward = [
        (str(path.relative_to(ROOT)), module)
        for path in ROOT.glob("bulkrna/*/**/*.py")
        for module in imported(path)
        if module.startswith("bulkrna.")
        and depth.get(module.split(".")[1], len(rows)) < depth[path.relative_to(ROOT).parts[1]]
    ]
    assert upward == []


def test_networks_and_losses_know_nothing_of_lightning():
    paths = ROOT.glob("bulkrna/networks/**/*.py")
    assert not [path for path in paths for module in imported(path) if module.startswith("lightning")]


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "bulkrna", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "evaluate" in done.stdout
    assert not re.findall(r"\| +(numpy|pandas|torch|sklearn)$", done.stderr, re.M)
