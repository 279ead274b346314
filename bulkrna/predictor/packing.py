"""Moving networks and weights out of fitted estimators into a model's archive, and back.

What is left is arrays and plain values, and names no path on the machine that made it.
"""

import atexit
import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from sklearn.base import BaseEstimator

from bulkrna.encoders.frozen import FrozenEncoder
from bulkrna.errors import UnavailableError
from bulkrna.features.normaliser import Normaliser
from bulkrna.files import sha256_of
from bulkrna.weights import OFFICIAL_VERSIONS, Weights, resolve_weights


@dataclass(frozen=True)
class StoredModule:
    """Stands for an encoder, which is the archive's `member`."""

    member: str


@dataclass(frozen=True)
class StoredLogTpm:
    """Stands for BulkFormer's normaliser, whose `state` is JSON."""

    state: str


@dataclass(frozen=True)
class StoredWeights:
    """Stands for weights, whose files are the archive's `members`. Official ones are only named."""

    name: str
    sha256: str
    members: tuple[str, ...]


def pack(value: Any, archive: ZipFile) -> Any:
    """Return a copy of `value` without networks or weights, writing those to the archive."""

    @cache
    def store_weights(weights: Weights) -> StoredWeights:
        # Bundled weights change between releases, so a model takes its own along.
        paths = () if weights.name in OFFICIAL_VERSIONS else weights.paths
        members = tuple(f"weights/{weights.sha256}/{path.name}" for path in paths)
        for path, member in zip(paths, members, strict=True):
            archive.write(path, member)
        return StoredWeights(weights.name, weights.sha256, members)

    def store(part: Any) -> Any:
        if isinstance(part, FrozenEncoder):
            state = vars(part) | {"path": "", "cache": None, "weights": replace(part.weights, paths=())}
            return _with_state(part, state | ({"module_": part.module()} if "normaliser_" in state else {}))
        if isinstance(part, Normaliser):
            return _with_state(part, {key: item for key, item in vars(part).items() if key != "_statistics"})
        if isinstance(part, Weights):
            return store_weights(part)
        if (
            isinstance(part, np.ndarray)
            and part.dtype == object
            and all(isinstance(item, str) for item in part.flat)
        ):
            return part.astype(str)  # skops would write every gene name as an object of its own
        if _is_loaded_instance(part, "bulkrna.bulkformer.expression", "LogTpm"):
            return StoredLogTpm(json.dumps(part.state()))
        if _is_loaded_instance(part, "torch.nn", "Module"):
            from bulkrna.training.checkpoints import module_to_bytes

            archive.writestr(member := f"encoders/{len(archive.namelist())}.pt", module_to_bytes(part))
            return StoredModule(member)
        return part

    return rewrite(value, store)


def unpack(value: Any, archive: ZipFile) -> Any:
    """Undo `pack`."""

    @cache
    def restore_weights(stored: StoredWeights) -> Weights:
        if stored.name in OFFICIAL_VERSIONS:
            weights = resolve_weights(stored.name)
        elif stored.members:
            folder = tempfile.mkdtemp(prefix="bulkrna-weights-")  # tabpfn reads weights from files alone
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            paths = tuple(Path(archive.extract(member, folder)) for member in stored.members)
            weights = Weights(stored.name, sha256_of(*paths), paths)
        else:
            return Weights(stored.name, stored.sha256, ())
        if weights.sha256 != stored.sha256:
            raise UnavailableError(
                f"The model was fitted with other {stored.name} weights (sha256 {stored.sha256[:12]}) "
                "than those found: put those in tabpfn's cache, or fit it again."
            )
        return weights

    def restore(part: Any) -> Any:
        if isinstance(part, StoredModule):
            from bulkrna.training.checkpoints import module_from_bytes

            return module_from_bytes(archive.read(part.member))
        if isinstance(part, StoredLogTpm):
            from bulkrna.bulkformer.expression import LogTpm

            return LogTpm.from_state(json.loads(part.state))
        return restore_weights(part) if isinstance(part, StoredWeights) else part

    return rewrite(value, restore)


def rewrite(value: Any, change: Callable[[Any], Any]) -> Any:
    """Copy containers and our own estimators, applying `change` to everything in them."""
    value = change(value)
    if type(value) in (list, tuple):
        return type(value)(rewrite(item, change) for item in value)
    if type(value) is dict:
        return {key: rewrite(item, change) for key, item in value.items()}
    if isinstance(value, BaseEstimator) and type(value).__module__.startswith(
        ("bulkrna.", "sklearn.pipeline")
    ):
        return _with_state(value, rewrite(dict(value.__getstate__()), change))
    return value


def _is_loaded_instance(value: Any, module: str, name: str) -> bool:
    """Like `isinstance`, without importing torch for a model that never used it."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _with_state(like: BaseEstimator, state: dict[str, Any]) -> Any:
    made = object.__new__(type(like))
    vars(made).update(state)
    return made
