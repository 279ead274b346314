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

from bulkrna.cohort.sharing import once
from bulkrna.evaluation.plan import CVPlan
from bulkrna.evaluation.runner import MethodRun
from bulkrna.evaluation.store import FORMAT_VERSION
from bulkrna.methods.context import MethodContext
from bulkrna.methods.spec import MethodSpec, weights_in
from bulkrna.options import CrossValidationOptions, RunOptions

_PACKAGES = ("bulkrna", "anndata", "lightning", "numpy", "scanpy", "scikit-learn", "tabpfn", "torch")


def config_of(
    options: CrossValidationOptions,
    context: MethodContext,
    plan: CVPlan,
    specs: Sequence[MethodSpec],
    runs: Sequence[MethodRun],
) -> dict[str, Any]:
    """Return the options that repeat a run, with what was found for those left open, and its `record`."""
    unrecorded = {*options.values_of(RunOptions), "out", "report", "wandb", "method"}
    given = {
        name: value for name, value in options.values_of(type(options)).items() if name not in unrecorded
    }
    resolved = {"unit": plan.adata.uns["unit"], "weights": context.weights_used()}
    config = {"data": options.data, "target": options.target} | given | resolved
    return plain(config | {"methods": [spec.spelled() for spec in specs], "record": _record_of(plan, runs)})


def joint_config(configs: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """Return one config for those of several targets, whose record tells the run from any other."""
    first, *others = configs.values()
    if not others:
        return first
    records = [config["record"] for config in configs.values()]
    record = first["record"] | {
        "identity": {
            key: joblib.hash([each["identity"][key] for each in records]) for key in records[0]["identity"]
        },
        "weights": {name: digest for each in records for name, digest in each["weights"].items()},
        "estimators": {name: digest for each in records for name, digest in each["estimators"].items()},
    }
    return first | {"target": list(configs), "record": record}


def _record_of(plan: CVPlan, runs: Sequence[MethodRun]) -> dict[str, Any]:
    """Return versions, hashes of the weights, and digests of everything that decides a prediction."""
    versions, others = installed_versions(), plan.unscored
    return {
        "format_version": FORMAT_VERSION,
        "versions": versions,
        "weights": {weights.name: weights.sha256 for run in runs for weights in weights_in(run.estimator)},
        "identity": {
            "data": once([plan.adata], "digest", lambda: _digest_cohort(plan.adata)),
            "where": others and joblib.hash([_digest_cohort(others.adata), others.rows_by_fold]),
            "unit": str(plan.adata.uns["unit"]),
            "study": plan.adata.uns["study"],
            "target": joblib.hash([plan.target.columns, plan.task.name, plan.task.settings(), plan.target.y]),
            "donors": joblib.hash(plan.donors.codes),
            "folds": joblib.hash([(fold.name, fold.train, fold.test) for fold in plan.folds]),
            "adapting": plan.adapts or None,
            "seed": plan.options.seed,
            "versions": joblib.hash(versions),
        },
        "estimators": {plan.full_name(run.name): _digest_estimator(run.estimator) for run in runs},
    }


def installed_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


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
