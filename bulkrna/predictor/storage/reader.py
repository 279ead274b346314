"""Making a model's parts from the nodes and members that `Writer` wrote."""

import atexit
import io
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd

from bulkrna.errors import UnavailableError
from bulkrna.files import sha256_of
from bulkrna.predictor.storage.foreign import load_foreign
from bulkrna.predictor.storage.kinds import build
from bulkrna.weights import OFFICIAL_VERSIONS, Weights, resolve_weights

COLLECTIONS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}


class Reader:
    """Reads from one archive."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._weights: dict[tuple[str, ...], Weights] = {}

    def read(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.read(item) for item in node]
        if not isinstance(node, dict):
            return node
        match node["type"]:
            case "object":
                state = {attribute: self.read(item) for attribute, item in node["state"].items()}
                return build(node["kind"], node["version"], state)
            case "dict":
                return dict(zip(self.read(node["keys"]), self.read(node["values"]), strict=True))
            case "scalar":
                return np.dtype(node["dtype"]).type(node["value"])
            case "array":
                return read_array(self._archive, node["member"])
            case "texts":
                return read_array(self._archive, node["member"]).astype(object)
            case "objects":
                return np.fromiter(self.read(node["items"]), object).reshape(node["shape"])
            case "frame":
                return pd.DataFrame(self.read(node["columns"]), self.read(node["index"]))
            case "weights":
                return self.weights(node["name"], node["sha256"], node["members"])
            case "encoder":
                return self.encoder(node["member"])
            case "skops":
                return load_foreign(
                    self._archive.read(node["member"]), self.read(node["parts"]), node["needs"]
                )
            case collection:
                return COLLECTIONS[collection](self.read(node["items"]))

    def encoder(self, member: str) -> Any:
        from bulkrna.training.checkpoints import module_from_bytes  # imports torch

        return module_from_bytes(self._archive.read(member))

    def weights(self, name: str, sha256: str, members: Sequence[str]) -> Weights:
        key = (name, sha256, *members)
        if key not in self._weights:
            official = name in OFFICIAL_VERSIONS
            self._weights[key] = (
                _official(name, sha256) if official else self._extracted(name, sha256, members)
            )
        return self._weights[key]

    def _extracted(self, name: str, sha256: str, members: Sequence[str]) -> Weights:
        if not members:  # the label of an encoder, whose network is stored in its own right
            return Weights(name, sha256, ())
        folder = tempfile.mkdtemp(prefix="bulkrna-weights-")  # tabpfn reads weights from files alone
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        paths = tuple(Path(self._archive.extract(member, folder)) for member in members)
        return Weights(name, sha256_of(*paths), paths)


def read_array(archive: ZipFile, member: str) -> np.ndarray:
    # Reading a member to its end is what checks its checksum.
    return np.load(io.BytesIO(archive.read(member)), allow_pickle=False)


def _official(name: str, sha256: str) -> Weights:
    weights = resolve_weights(name)
    if weights.sha256 != sha256:
        raise UnavailableError(
            f"The model was fitted with other {name} weights (sha256 {sha256[:12]}) than those found: put "
            "those in tabpfn's cache, or fit it again."
        )
    return weights
