"""An .h5ad of embeddings: the sample sheet, `obsm["X_<name>"]`, and whom the encoder had seen."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.provenance import Provenance
from bulkrna.errors import InputError, some
from bulkrna.files import atomic_path

FORMAT_VERSION = 1
_RECORD = "encoder"
_PLOTS = ("X_umap", "X_tsne")


@dataclass(frozen=True)
class Origin:
    """The encoder behind some embeddings.

    Attributes:
        name: Its short name, such as "mgm".
        weights: The label of its weights, and `sha256` their hash.
        provenance: The samples and donors it is known to have seen.
        complete: False if it may have seen others too.
    """

    name: str
    weights: str
    sha256: str
    provenance: Provenance
    complete: bool


def write_embeddings(path: str | Path, sheet: AnnData, blocks: Iterable[np.ndarray], origin: Origin) -> None:
    """Write embeddings as they arrive, in the order of `sheet`, so that memory holds one block only."""
    record = vars(origin) | {"provenance": origin.provenance.state(), "format_version": FORMAT_VERSION}
    uns = {key: sheet.uns[key] for key in ("simulated", "group") if key in sheet.uns} | {_RECORD: record}
    with atomic_path(path) as scratch:
        AnnData(obs=sheet.obs.copy(), uns=uns).write_h5ad(scratch)
        with h5py.File(scratch, "a") as file:
            start = 0
            for z_nd in blocks:
                stored = file.require_dataset(
                    f"obsm/X_{origin.name}", (sheet.n_obs, z_nd.shape[1]), "float32"
                )
                stored.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
                stored[start : start + len(z_nd)] = z_nd
                start += len(z_nd)


def read_rows(path: Path, origin: Origin, rows: np.ndarray) -> np.ndarray:
    """Read some rows, in rising order, of embeddings that may be larger than memory."""
    with h5py.File(path) as file:
        return file[f"obsm/X_{origin.name}"][rows]


def holds_embeddings(path: Path) -> bool:
    """Say whether a file was written by `write_embeddings`."""
    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path) as file:
        return f"uns/{_RECORD}/format_version" in file


def read_embeddings(path: Path) -> tuple[pd.DataFrame, Origin]:
    """Return the embeddings by sample name. A file from another tool must hold exactly one in `obsm`."""
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is not an .h5ad file: write embeddings with `bulkrna embed`.")
    ours = holds_embeddings(path)
    with h5py.File(path) as file:
        if ours:
            origin = _origin(anndata.io.read_elem(file["uns"][_RECORD]), path)
            key = f"X_{origin.name}"
        else:
            keys = [key for key in file.get("obsm", []) if key not in _PLOTS]
            if len(keys) != 1:
                raise InputError(
                    f"{path} must hold one embedding in obsm, not [{some(keys)}]: keep just one."
                )
            key = keys[0]
            origin = Origin(key.removeprefix("X_"), path.name, "", Provenance(), complete=False)
        names = anndata.io.read_elem(file["obs"]).index
        z_nd = np.asarray(anndata.io.read_elem(file["obsm"][key]), dtype=np.float32)
    if names.has_duplicates:
        raise InputError(f"{path} repeats samples {some(names[names.duplicated()])}: make the names unique.")
    return pd.DataFrame(z_nd, index=names), origin


def _origin(record: dict, path: Path) -> Origin:
    if (version := record["format_version"]) > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, newer than {FORMAT_VERSION}: upgrade bulkrna.")
    provenance = Provenance.from_state(record["provenance"])
    return Origin(record["name"], record["weights"], record["sha256"], provenance, bool(record["complete"]))
