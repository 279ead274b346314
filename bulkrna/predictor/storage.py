"""The model file: a zip of JSON, of estimators in skops' format, and of the weights that they name."""

import importlib
import io
import json
import zipfile
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import skops.io
from sklearn.base import BaseEstimator

from bulkrna.cohort.metadata import squash
from bulkrna.errors import InputError, some
from bulkrna.files import atomic_path
from bulkrna.predictor.migrations import migrate
from bulkrna.predictor.packing import pack, unpack

FORMAT_VERSION = 2
_ABOUT, _TABLES, _ESTIMATORS = "about.json", "tables.json", "estimators.skops"
# Beyond what skops trusts of scikit-learn and numpy. None of these acts on anything when it is loaded.
_TRUSTED = {
    "numpy.dtype",
    "numpy.nan_to_num",
    "sklearn.tree._tree.Tree",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
    "xgboost.sklearn.XGBRegressor",
}


def write_model_file(
    path: Path, about: dict[str, Any], tables: dict[str, Any], parts: dict[str, Any]
) -> None:
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(_ABOUT, json.dumps({"format_version": FORMAT_VERSION} | about, indent=1))
        archive.writestr(_TABLES, json.dumps(tables), zipfile.ZIP_DEFLATED)
        archive.writestr(_ESTIMATORS, _serialised(pack(parts, archive)))


def check_storable(estimator: Any) -> None:
    """Refuse, before it is fitted, an estimator that a model file could not hold."""
    _serialised(pack(estimator, zipfile.ZipFile(io.BytesIO(), "w")))


def holds_model_of(path: Path, target: str, method: str) -> bool:
    """Say whether a file is a model of this target by this method."""
    try:
        about = json.loads(zipfile.Path(path, _ABOUT).read_bytes())
    except (zipfile.BadZipFile, FileNotFoundError, KeyError, ValueError):
        return False
    return (squash(about.get("target")), about.get("method")) == (squash(target), method)


def read_model_file(path: Path) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """Return what `write_model_file` was given."""
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            about = json.loads(archive.read(_ABOUT))
            if (version := about.pop("format_version")) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has model format {version}, newer than {FORMAT_VERSION}: upgrade bulkrna."
                )
            packed = archive.read(_ESTIMATORS)
            trusted, strangers = _untrusted(packed)
            if strangers:
                raise InputError(
                    f"{path} names {some(strangers)}, which no model of ours holds, so it is not loaded."
                )
            parts = unpack(migrate(skops.io.loads(packed, trusted=trusted), version), archive)
            return about, json.loads(archive.read(_TABLES)), parts
        except InputError:
            raise
        except Exception as error:  # zip, JSON and skops each fail in several ways
            raise InputError(
                f"{path} is damaged or is not a model from `bulkrna fit`: name the model before the data, or "
                "copy or fit it again."
            ) from error


def _serialised(packed: Any) -> bytes:
    data = skops.io.dumps(packed)
    if strangers := _untrusted(data)[1]:
        raise InputError(
            f"A model that holds {some(strangers)} could not be loaded safely: build the method from "
            "scikit-learn's, XGBoost's and bulkrna's estimators, or put your class in bulkrna/."
        )
    return data


def _untrusted(packed: bytes) -> tuple[list[str], list[str]]:
    """Sort the types that skops does not vouch for into those that we do, and the rest."""
    names = skops.io.get_untrusted_types(data=packed)
    trusted = [name for name in names if name in _TRUSTED or _is_our_estimator(name)]
    return trusted, [name for name in names if name not in trusted]


def _is_our_estimator(name: str) -> bool:
    module, _, attribute = name.rpartition(".")
    if not module.startswith("bulkrna."):
        return False
    found = getattr(importlib.import_module(module), attribute, None)
    return (
        isinstance(found, type)
        and found.__module__ == module
        and (issubclass(found, BaseEstimator) or is_dataclass(found))
    )
