"""Turning a model's parts into JSON nodes, and archive members that the nodes name."""

import hashlib
import io
import sys
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor

from bulkrna.errors import InputError
from bulkrna.predictor.storage.foreign import dump_foreign, is_ours
from bulkrna.predictor.storage.kinds import KINDS, kind_of
from bulkrna.weights import OFFICIAL_VERSIONS, Weights

Node = dict[str, Any]


class Writer:
    """Writes to one archive. A member is named by its hash, so nothing is stored twice.

    A node is a plain value, a list of nodes, or a mapping whose `type` says how `Reader` reads it.
    """

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._members: set[str] = set()
        self._weights: dict[Weights, Node] = {}
        self._tasks: dict[Weights, set[str]] = {}

    def write(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) is list:
            return [self.write(item) for item in value]
        if type(value) in (tuple, set, frozenset):
            return {"type": type(value).__name__, "items": self.write(list(value))}
        if type(value) is dict:
            return {"type": "dict", "keys": self.write([*value]), "values": self.write([*value.values()])}
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            return {"type": "scalar", "dtype": value.dtype.str, "value": value.item()}
        if type(value) is np.ndarray:
            return self._array(value)
        if isinstance(value, pd.DataFrame):
            columns = {name: column.to_numpy() for name, column in value.items()}
            return {
                "type": "frame",
                "columns": self.write(columns),
                "index": self.write(value.index.to_numpy()),
            }
        if isinstance(value, Weights):
            return self._weights.setdefault(
                value, {"type": "weights", "name": value.name, "sha256": value.sha256}
            )
        if name := kind_of(type(value)):
            return self._object(name, value)
        # Without importing torch for a model that never used it.
        if "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module) and is_ours(value):
            from bulkrna.training.checkpoints import module_to_bytes

            return {"type": "encoder", "member": self._add("encoders/{}.pt", module_to_bytes(value))}
        if is_ours(value):
            raise InputError(
                f"A model that holds a {type(value).__name__} could not be loaded safely: give its class "
                "a row in bulkrna/predictor/storage/kinds.py."
            )
        data, ours, needs = dump_foreign(value)
        member = self._add("own/{}.skops", data, ZIP_DEFLATED)
        return {"type": "skops", "member": member, "parts": self.write(ours), "needs": needs}

    def add_weights(self) -> None:
        """Copy in the weights that the nodes name, once it is known which of their files the heads read."""
        for weights, node in self._weights.items():
            # Official weights can be downloaded. Bundled ones change between releases.
            paths = () if weights.name in OFFICIAL_VERSIONS else self._files_read(weights)
            node["members"] = [self._add(f"weights/{{}}/{path.name}", path.read_bytes()) for path in paths]

    def _files_read(self, weights: Weights) -> tuple[Path, ...]:
        tasks = self._tasks.get(weights, set())
        return (weights.path_for(*tasks),) if len(tasks) == 1 else weights.paths

    def _object(self, name: str, value: Any) -> Node:
        state = KINDS[name].state_of(value)
        if isinstance(weights := state.get("weights_"), Weights):
            tasks = self._tasks.setdefault(weights, set())
            if not is_classifier(value):
                tasks.add("regression")
            if not is_regressor(value):
                tasks.add("classification")
        nodes = {attribute: self.write(item) for attribute, item in state.items()}
        return {"type": "object", "kind": name, "version": KINDS[name].version, "state": nodes}

    def _array(self, array: np.ndarray) -> Node:
        if array.dtype == object:
            items = array.ravel().tolist()
            if items and all(isinstance(item, str) for item in items):  # gene names, which steps repeat
                return self._array(array.astype(str)) | {"type": "texts"}
            return {"type": "objects", "shape": array.shape, "items": self.write(items)}
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        # Floats barely shrink, and are most of a large model.
        compression = ZIP_STORED if array.dtype.kind == "f" else ZIP_DEFLATED
        return {"type": "array", "member": self._add("arrays/{}.npy", buffer.getvalue(), compression)}

    def _add(self, pattern: str, data: bytes, compression: int = ZIP_STORED) -> str:
        member = pattern.replace("{}", hashlib.sha256(data).hexdigest()[:24], 1)
        if member not in self._members:
            self._members.add(member)
            self._archive.writestr(member, data, compression)
        return member
