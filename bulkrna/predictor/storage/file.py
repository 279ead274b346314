"""Writing and opening a model file, of this format or an older one."""

import io
import json
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bulkrna.cohort.metadata import squash
from bulkrna.errors import InputError
from bulkrna.files import atomic_path, check_output
from bulkrna.predictor.storage.kind import UnloadableError
from bulkrna.predictor.storage.reader import Reader
from bulkrna.predictor.storage.released.migration import read_released_parts
from bulkrna.predictor.storage.writer import Writer

FORMAT_VERSION = 3
_ABOUT, _TABLES, _PARTS = "about.json", "tables.json", "parts.json"

Contents = tuple[dict[str, Any], dict[str, Any], dict[str, Any]]


def write_model_file(
    path: Path, about: dict[str, Any], tables: dict[str, Any], parts: dict[str, Any]
) -> None:
    """Write a model atomically.

    Args:
        about: Plain facts, which `read_about` reads without loading anything else.
        tables: Larger plain values.
        parts: Named estimators, arrays, data frames and containers of those.
    """
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(_ABOUT, json.dumps({"format_version": FORMAT_VERSION} | about, indent=1))
        archive.writestr(_TABLES, json.dumps(tables), zipfile.ZIP_DEFLATED)
        writer = Writer(archive)
        nodes = {name: writer.write(part) for name, part in parts.items()}
        writer.add_weights()
        archive.writestr(_PARTS, json.dumps(nodes), zipfile.ZIP_DEFLATED)


def check_storable(estimator: Any) -> None:
    """Refuse, before it is fitted, an estimator that a model file could not hold."""
    Writer(zipfile.ZipFile(io.BytesIO(), "w")).write(estimator)


def read_about(path: Path) -> dict[str, Any] | None:
    """Return a model file's plain facts, or None if there is no model at the path."""
    try:
        with zipfile.ZipFile(path) as archive:
            about = json.loads(archive.read(_ABOUT))
    except (zipfile.BadZipFile, OSError, KeyError, ValueError):
        return None
    return about if isinstance(about, dict) and about.pop("format_version", None) else None


def holds_model_of(path: Path, target: str, method: str) -> bool:
    """Say whether a file is a model of this target by this method."""
    about = read_about(path) or {}
    return (squash(about.get("target")), about.get("method")) == (squash(target), method)


def check_model_output(
    path: str | Path, inputs: Sequence[str], overwrite: bool, target: str, method: str, positive: str | None
) -> None:
    """Refuse to replace an input or, without `overwrite`, anything but a model of the same job."""

    def is_earlier_output(path: Path) -> bool:
        # A file of several targets names no one class.
        earlier = (read_about(path) or {}).get("positive", positive)
        return holds_model_of(path, target, method) and str(earlier).casefold() == str(positive).casefold()

    what = f"a model of {target if positive is None else positive} by {method}"
    check_output(path, inputs, overwrite, what, is_earlier_output)


def read_model_file(path: Path) -> Contents:
    """Return what `write_model_file` was given. No code in the file is run."""
    with path.open("rb") as file:
        try:
            return _read(zipfile.ZipFile(file))
        except UnloadableError as error:
            raise InputError(f"{path} {error}") from error
        except InputError:
            raise
        except Exception as error:  # zip, JSON and numpy each fail in several ways
            raise InputError(
                f"{path} is damaged or is not a model from `bulkrna fit`: name the model before the data, or "
                "copy or fit it again."
            ) from error


def _read(archive: zipfile.ZipFile) -> Contents:
    about = json.loads(archive.read(_ABOUT))
    version = about.pop("format_version")
    if version > FORMAT_VERSION:
        raise UnloadableError(f"has model format {version}, newer than {FORMAT_VERSION}: upgrade bulkrna.")
    if version < 3:
        parts = read_released_parts(archive, about["versions"]["scikit-learn"])
    else:
        reader = Reader(archive)
        parts = {name: reader.read(node) for name, node in json.loads(archive.read(_PARTS)).items()}
    return about, json.loads(archive.read(_TABLES)), parts
