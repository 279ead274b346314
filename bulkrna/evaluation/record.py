"""What a run writes down about itself, so that it can be repeated and told from any other."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from os import PathLike, fspath
from pickle import PicklingError
from typing import Any
from uuid import uuid4

import joblib
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from bulkrna.evaluation.design import Design
from bulkrna.evaluation.entries import Entry
from bulkrna.evaluation.store import FORMAT_VERSION

_PACKAGES = ("bulkrna", "anndata", "lightning", "numpy", "scanpy", "scikit-learn", "tabpfn", "torch")


def record_of(design: Design, entries: Sequence[Entry], seed: int) -> dict[str, Any]:
    """Return versions, hashes of the weights, and digests of everything that decides a prediction."""
    versions = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
    target = design.target
    return {
        "format_version": FORMAT_VERSION,
        "versions": versions,
        "weights": {weights.name: weights.sha256 for entry in entries for weights in entry.weights},
        "identity": {
            "data": _digest_cohort(design.adata),
            "where": design.others and joblib.hash([_digest_cohort(design.others.adata), design.others.fold]),
            "unit": str(design.adata.uns["unit"]),
            "target": joblib.hash([target.column, target.y]),
            "donors": joblib.hash(design.donors.codes),
            "folds": joblib.hash([(fold.name, fold.train, fold.test) for fold in design.folds]),
            "seed": seed,
            "versions": joblib.hash(versions),
        },
        "estimators": {entry.name: _digest_estimator(entry.estimator) for entry in entries},
    }


def plain(value: Any) -> Any:
    """Return a setting as YAML can hold it. Data given in memory is recorded by its kind alone."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range | np.ndarray | pd.Index):
        return [plain(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, PathLike):
        return fspath(value)
    return value if isinstance(value, str | int | float | None) else f"<{type(value).__name__}>"


def _digest_estimator(estimator: Any) -> str:
    try:
        return joblib.hash(estimator)
    except PicklingError:  # a lambda could have changed unseen, so its run is never taken for an earlier one
        return uuid4().hex


def _digest_cohort(adata: AnnData) -> str:
    x = adata.X
    values = (x.data, x.indices, x.indptr) if sparse.issparse(x) else np.asarray(x)
    sheet = pd.util.hash_pandas_object(adata.obs.astype(str).reset_index()).to_numpy()
    return joblib.hash([values, sheet, list(adata.obs.columns), list(adata.var_names)])
