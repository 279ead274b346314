"""A cohort whose rows are read on demand, from memory or from disk."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import zarr
from anndata import AnnData
from scipy import sparse

from bulkrna.cohort.matrix import CHUNK_VALUES
from bulkrna.cohort.units import check_unit, infer_unit
from bulkrna.errors import InputError, some
from bulkrna.reading import read_cohort

logger = logging.getLogger(__name__)

# 2 GB of float32. Beyond that a file is streamed.
MOST_VALUES_IN_MEMORY = 2**29
STORES = (".h5ad", ".zarr")
_ROWS_INSPECTED = 200


class Corpus:
    """Samples by genes, with the sheet in memory and the values wherever they are.

    Attributes:
        sheet: The cohort's `obs`, `var` and `uns`, without values.
        streamed: Whether the values stay on disk.
    """

    def __init__(self, sheet: AnnData, values: Any, streamed: bool = False) -> None:
        self.sheet, self.values, self.streamed = sheet, values, streamed

    @classmethod
    def of(cls, adata: AnnData) -> "Corpus":
        """Wrap a cohort that is in memory."""
        values = adata.X.tocsr() if sparse.issparse(adata.X) else adata.X
        return cls(AnnData(obs=adata.obs.copy(), var=adata.var.copy(), uns=dict(adata.uns)), values)

    def read(self, rows: np.ndarray) -> AnnData:
        """Return the values of some rows, in the order asked, with the genes and the unit."""
        if self.streamed:
            # Whole runs of neighbours are read at once; picking single rows is far slower.
            ordered, places = np.unique(rows, return_inverse=True)
            runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
            parts = [self.values[int(run[0]) : int(run[-1]) + 1] for run in runs]
            x_ng = (sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts))[
                places
            ]
        else:
            x_ng = self.values[rows]
        return AnnData(x_ng, var=self.sheet.var, uns=self.sheet.uns)

    def chunks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Split rows into pieces that are small enough to read."""
        step = max(1, CHUNK_VALUES // self.sheet.n_vars)
        return (rows[start : start + step] for start in range(0, len(rows), step))


def open_corpus(
    inputs: str | Path | AnnData | Sequence[str | Path], stream: bool | None = None, **reading: Any
) -> Corpus:
    """Read a cohort, or leave its values on disk if `stream` is true or, by default, if they are large.

    Args:
        inputs: What `read_cohort` takes.
        stream: Only one .h5ad or .zarr can be streamed, with no reading option but `unit` and `layer`.
        reading: Options of `read_cohort`.
    """
    reading = {name: value for name, value in reading.items() if value is not None}
    given = [inputs] if isinstance(inputs, str | Path | AnnData) else list(inputs)
    path = Path("the data" if isinstance(given[0], AnnData) else given[0])
    can_stream = path.suffix in STORES and len(given) == 1 and reading.keys() <= {"unit", "layer"}
    if stream and not can_stream:
        raise InputError(f"Cannot stream {path}: give an .h5ad or .zarr that holds its own sample sheet.")
    if stream is None:
        stream = can_stream and needs_streaming([path], reading.get("layer"))
    if stream and (store := _open_store(path)) is not None:
        return _streamed(store, _values_in(store, reading.get("layer")), path, reading.get("unit"))
    return Corpus.of(read_cohort(given, **reading))


def needs_streaming(paths: Sequence[Path], layer: str | None) -> bool:
    """Say whether some stores together hold more values than should be read into memory."""
    total = 0
    for path in paths:
        if (store := _open_store(path)) is not None:
            values = _values_in(store, layer)
            total += 0 if values is None else int(np.prod(values.shape))
            if isinstance(store, h5py.File):
                store.close()
    return total > MOST_VALUES_IN_MEMORY


def _open_store(path: Path) -> Any:
    """Open an AnnData store. Anything else is left to the reader, which says what is wrong with it."""
    if (path / "obs").is_dir():
        return zarr.open_group(path, mode="r")
    return h5py.File(path, "r") if h5py.is_hdf5(path) else None


def _values_in(store: Any, layer: str | None) -> Any:
    key = "X" if layer is None else f"layers/{layer}"
    if key not in store:
        return None
    is_sparse = isinstance(store[key], h5py.Group | zarr.Group)
    return anndata.io.sparse_dataset(store[key]) if is_sparse else store[key]


def _streamed(store: Any, values: Any, path: Path, unit: str | None) -> Corpus:
    if values is None:
        raise InputError(f"{path} has no such matrix: its layers are [{some(store.get('layers', []))}].")
    if getattr(values, "format", "csr") != "csr":
        raise InputError(
            f"{path} is stored by gene (CSC), so it cannot be streamed: save it as CSR or dense."
        )
    obs, var = (anndata.io.read_elem(store[key]) for key in ("obs", "var"))
    uns = anndata.io.read_elem(store["uns"]) if "uns" in store else {}
    corpus = Corpus(AnnData(obs=obs, var=var, uns=uns), values, streamed=True)
    if not (unit := unit or uns.get("unit")):
        unit = infer_unit(corpus.read(np.arange(0, len(obs), max(1, len(obs) // _ROWS_INSPECTED))).X)
        logger.info("The values look like %s; give the unit if they are not.", unit)
    corpus.sheet.uns["unit"] = check_unit(unit)
    logger.info("Streaming %d samples by %d genes from disk.", *values.shape)
    return corpus
