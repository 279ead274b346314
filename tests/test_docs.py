"""Runs the manual's examples, page by page, on tiny simulated files.

A block that holds "# Needs ..." is left out: the network or GPUs, or measuring commands, which
benchmarks/test_documented.py runs.
"""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import bulkrna
from bulkrna.commands import main
from tests.patients import simulated_patients
from tests.pretraining import train

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SCRIPTS = {"train.py": "train", "evaluate.py": "evaluate"}
# Appended to a command that holds the key, so that it ends in seconds.
SHORTENED = {
    "train fit": "--trainer.max_steps 2",
    "configs/pfn.yaml": "--data.validation_batches 2 --data.prior.rows [30,40] --data.prior.cells 2000",
    "configs/paper/": "--methods tabpfn --protocols grouped --skip gene_counts --folds 2",
    "--encoder": "--folds 2",
}


def blocks(page):
    found = re.findall(r"^```(sh|bash|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return [(language, code) for language, code in found if "# Needs " not in code]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    everyone = bulkrna.simulate(120, 80, n_studies=2)
    cohort = everyone[:80].copy()
    for name, adata in {"cohort": cohort, "new_cohort": everyone[80:].copy(), "corpus": everyone}.items():
        adata.write_h5ad(folder / f"{name}.h5ad")
    patients = simulated_patients(160, 80)
    patients[:100].copy().write_h5ad(folder / "tumours.h5ad")
    patients[100:].copy().write_h5ad(folder / "new_tumours.h5ad")
    for name, separator in {"counts.tsv": "\t", "counts.csv": ","}.items():
        cohort.to_df().T.to_csv(folder / name, sep=separator)
    everyone[80:].to_df().T.to_csv(folder / "new_counts.tsv", sep="\t")
    cohort.obs.to_csv(folder / "samples.csv")
    cohort.obs.to_excel(folder / "samples.xlsx")
    (folder / "htseq_output").mkdir()
    for sample, counts in cohort.to_df().iterrows():
        counts.to_csv(folder / "htseq_output" / f"{sample}.txt", sep="\t", header=False)
    return folder


def train_what_the_page_takes_for_granted(code):
    for objective in ("mgm", "vae"):
        if f"runs/{objective}" in code and f"root_dir runs/{objective}" not in code:
            assert train("corpus.h5ad", f"runs/{objective}", objective=objective) == 0
    if "FOLDER" in code:  # a training folder can stand for BulkFormer's published one
        run(
            "bulkrna train fit --config configs/bulkformer.yaml --data.path corpus.h5ad "
            "--trainer.default_root_dir FOLDER"
        )


def run(line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "python":
        arguments[0] = SCRIPTS[arguments[0]]
    else:
        assert program == "bulkrna"
    for key, extra in SHORTENED.items():
        arguments += shlex.split(extra) if key in " ".join(arguments) else []
    assert main(arguments) == 0, line


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_the_examples_run(page, files, tmp_path, monkeypatch):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    train_what_the_page_takes_for_granted("".join(code for _, code in blocks(page)))
    for language, code in blocks(page):
        if language == "python":
            exec(code, {})
        else:
            for line in code.replace("\\\n", " ").splitlines():
                run(line)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_api_page_is_what_the_docstrings_say():
    written = runpy.run_path(str(ROOT / "docs/write_api.py"))["page"]()
    assert (ROOT / "docs/api.md").read_text(encoding="utf-8") == written, "Run python docs/write_api.py."
