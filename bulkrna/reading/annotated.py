"""AnnData in memory, in h5ad files and in zarr stores."""

import logging
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.io import read_elem
from scipy import sparse

from bulkrna.errors import InputError, some
from bulkrna.files import atomic_path
from bulkrna.reading.memory import require_memory
from bulkrna.reading.options import TableOptions
from bulkrna.reading.tables.assembly import new_cohort
from bulkrna.reading.tables.orientation import is_known_gene, share

logger = logging.getLogger(__name__)


def is_zarr(path: Path) -> bool:
    return path.suffix == ".zarr" or any((path / name).exists() for name in ("zarr.json", ".zgroup"))


def read_stored(path: Path, options: TableOptions) -> AnnData:
    """Read one matrix of an h5ad file or zarr store, with what describes it."""
    if path.is_dir():
        return _read_group(_open_zarr(path), str(path), options)
    with h5py.File(path, "r") as file:
        return _read_group(file, str(path), options)


def from_memory(adata: AnnData, source: str, options: TableOptions) -> AnnData:
    """Return a new AnnData that shares the caller's matrix and nothing else."""
    adata = adata.to_memory() if adata.isbacked else adata
    matrices = {"X": adata.X, **adata.layers} | ({} if adata.raw is None else {"raw": adata.raw.X})
    name = _choose(source, [name for name, x in matrices.items() if x is not None], options.layer)
    var = adata.raw.var if name == "raw" else adata.var
    return _cohort(source, matrices[name], adata.obs, var, adata.uns, adata.obsm, name, options)


def write_cohort(adata: AnnData, path: str | Path) -> None:
    """Write an h5ad file, whole or not at all."""
    for frame in (adata.obs, adata.var):
        # A slash would make a group of the column.
        frame.columns = frame.columns.astype(str).str.replace("/", "_")
    with atomic_path(path) as scratch:
        adata.write_h5ad(scratch)


def _open_zarr(path: Path) -> Any:
    import zarr

    group = zarr.open_group(path, mode="r")
    for name, member in group.members(max_depth=None):
        stated = member.metadata.to_dict()
        if "pickle" in str([stated.get(key) for key in ("codecs", "filters", "compressor")]).lower():
            raise InputError(f"{path}: {name} is pickled, and reading it could run code; save it as h5ad.")
    return group


def _read_group(group: Any, source: str, options: TableOptions) -> AnnData:
    if "obs" not in group or "var" not in group:
        raise InputError(
            f"{source}: this is not an AnnData file; if it is from ARCHS4, use `bulkrna archs4`."
        )
    places = {"X": "X", "raw": "raw/X"} | {name: f"layers/{name}" for name in group.get("layers", [])}
    stored = [name for name, place in places.items() if place in group]
    name = _choose(
        source, [n for n in stored if group[places[n]].attrs.get("encoding-type") != "null"], options.layer
    )
    matrix = group[places[name]]
    if hasattr(matrix, "shape"):
        way_out = "save it as a sparse h5ad, keep fewer samples or genes, or ask for more memory"
        require_memory(source, matrix.shape, matrix.dtype.itemsize, way_out)
    else:
        shape, values = tuple(map(int, matrix.attrs["shape"])), matrix["data"]
        stored_bytes = values.shape[0] * (values.dtype.itemsize + matrix["indices"].dtype.itemsize)
        require_memory(source, shape, stored_bytes / max(1, shape[0] * shape[1]))
    obs, var = read_elem(group["obs"]), read_elem(group["raw/var" if name == "raw" else "var"])
    found = {key: read_elem(group[key]) for key in ("uns", "obsm") if key in group}
    uns, obsm = found.get("uns", {}), found.get("obsm", {})
    return _cohort(source, read_elem(matrix), obs, var, uns, obsm, name, options)


def _choose(source: str, names: list[str], layer: str | None) -> str:
    if (layer or "X") not in names:
        fix = f"pass --layer as one of {some(names, 12)}" if names else "give a file of expression values"
        raise InputError(f"{source}: there is no matrix {layer or 'X'!r}; {fix}.")
    return layer or "X"


def _cohort(
    source: str,
    x: Any,
    obs: pd.DataFrame,
    var: pd.DataFrame,
    uns: Any,
    obsm: Any,
    name: str,
    options: TableOptions,
) -> AnnData:
    obs, var = (frame.set_axis(frame.index.astype(str).str.strip()).copy() for frame in (obs, var))
    if x.dtype.kind not in "fiub":
        raise InputError(f"{source}: the matrix holds {x.dtype} values, not numbers; save it as float32.")
    if _is_transposed(obs.index, var.index, options.genes_in):
        logger.info("%s: the genes are in the rows, so the matrix was transposed.", source)
        x, obs, var, obsm = x.T, var, obs, {}
    adata = new_cohort(sparse.csr_matrix(x) if sparse.issparse(x) else np.asarray(x), obs, var, None)
    # The stored unit describes X, and another layer is usually in another.
    adata.uns = {key: value for key, value in uns.items() if key != "unit" or name == "X"}
    adata.obsm = {key: value for key, value in obsm.items() if not isinstance(value, pd.DataFrame)}
    return adata


def _is_transposed(rows: pd.Index, columns: pd.Index, genes_in: str | None) -> bool:
    if genes_in:
        return genes_in == "rows"
    return len(rows) > len(columns) and share(rows, is_known_gene) > 0.5 > share(columns, is_known_gene)
