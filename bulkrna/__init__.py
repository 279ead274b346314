"""Predict a phenotype from bulk RNA-seq.

Example:
    >>> import bulkrna
    >>> result = bulkrna.evaluate(bulkrna.simulate(60, 200), target="age", methods=["ridge"])
    >>> list(result.scores["method"])
    ['ridge']
"""

from importlib import import_module
from typing import Any

# Imported on first use, so that `bulkrna --help` does not wait for scikit-learn.
_HOMES = {
    "InputError": "errors",
    "Model": "predictor.model",
    "evaluate": "workflows.evaluate",
    "fit": "workflows.fit",
    "load_model": "predictor.model",
    "make_method": "methods.table",
    "predict": "workflows.predict",
    "read_cohort": "reading",
    "run_experiments": "workflows.experiments",
    "validate": "workflows.predict",
    "simulate": "cohort.simulation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bulkrna' has no attribute {name!r}")
    return getattr(import_module(f"bulkrna.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
