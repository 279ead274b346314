"""Every estimator has a kind, and no kind's stored attributes change unless its version does.

`python -m tests.formats.test_kinds` adds new kinds and versions to kinds.txt, and changes no line of it.
"""

import ast
import importlib
import inspect
import pkgutil
from pathlib import Path

from sklearn.base import BaseEstimator

import bulkrna
from bulkrna.predictor.storage.kind import Kind, gained
from bulkrna.predictor.storage.kinds import KINDS, kind_of

RECORD = Path(__file__).with_name("kinds.txt")
# It cannot embed new samples, so `fit` refuses it.
NEVER_SAVED = {"StoredEmbeddings"}


def stored_attributes(kind):
    """Read from the source what a class of ours declares, or assigns to `self`."""
    ours = [base for base in kind.find_class().__mro__ if base.__module__.startswith("bulkrna.")]
    if kind.only is not None or not ours:
        return sorted(kind.only)
    names = set(kind.parameters())
    for base in ours:
        tree = ast.parse(inspect.getsource(base)).body[0]
        declared = [node for node in tree.body if isinstance(node, ast.AnnAssign) and node.value is None]
        names |= {node.target.id for node in declared if "ClassVar" not in ast.unparse(node.annotation)}
        assigned = [node for node in ast.walk(tree) if isinstance(getattr(node, "ctx", None), ast.Store)]
        names |= {
            node.attr
            for node in assigned
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self"
        }
    return sorted(filter(kind.stores, names))


def current():
    return {f"{name} {kind.version}": " ".join(stored_attributes(kind)) for name, kind in KINDS.items()}


def recorded():
    lines = (line.partition(":") for line in RECORD.read_text().splitlines())
    return {key: attributes.strip() for key, _, attributes in lines}


def descendants(cls):
    return {each for child in cls.__subclasses__() for each in (child, *descendants(child))}


def test_every_estimator_of_ours_has_a_row():
    for module in pkgutil.walk_packages(bulkrna.__path__, "bulkrna."):
        if module.name != "bulkrna.__main__":
            importlib.import_module(module.name)
    ours = {cls for cls in descendants(BaseEstimator) if cls.__module__.startswith("bulkrna.")}
    lacking = {cls.__name__ for cls in ours if not descendants(cls) & ours and not kind_of(cls)}
    assert lacking == NEVER_SAVED, "Add a row to bulkrna/predictor/storage/kinds.py."


def test_stored_attributes_change_only_with_the_version():
    now, then = current(), recorded()
    changed = {key: set(now[key].split()) ^ set(then[key].split()) for key in now.keys() & then.keys()}
    assert not {key: names for key, names in changed.items() if names}, "Add an upgrade to the kind's row."
    assert not now.keys() - then.keys(), "Run `python -m tests.formats.test_kinds`."
    assert not {key.split()[0] for key in then} - KINDS.keys(), (
        "Users' files hold these kinds: keep their rows."
    )


def test_a_state_goes_through_the_upgrades_after_its_version():
    upgrades = (gained(floor_=0), lambda state: state | {"seed": state["seed"] + 1})
    kind = Kind("bulkrna.heads.ridge:RidgeClassifier", upgrades)
    built = [vars(kind.build({"seed": 1, "coef_": 5}, version)) for version in (1, 2, 3)]
    assert built == [{"seed": 2, "coef_": 5, "floor_": 0}, {"seed": 2, "coef_": 5}, {"seed": 1, "coef_": 5}]
    assert vars(kind.build({"seed": 1}, 1)) == {"seed": 2}


if __name__ == "__main__":
    RECORD.write_text(
        "".join(f"{key}: {names}".strip() + "\n" for key, names in sorted((current() | recorded()).items()))
    )
