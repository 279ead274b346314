"""One view of the expression values, whatever container they came in."""

import warnings
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from anndata import AnnData, ImplicitModificationWarning
from scipy import sparse
from sklearn.utils import check_array

from bulkrna.cores import side_by_side

R = TypeVar("R")

# About 32 MB of float32, so that working copies stay small beside the cohort.
CHUNK_VALUES = 2**23
# Several passes over a run of rows are quickest if it stays in the processor's cache.
CACHED_VALUES = 2**19


def as_anndata(X: Any) -> AnnData:
    """Wrap a DataFrame or array of samples by genes. Unnamed genes are named by position."""
    if isinstance(X, AnnData):
        return X
    adata = AnnData(check_array(X, accept_sparse="csr", ensure_all_finite="allow-nan", dtype=np.float32))
    if isinstance(X, pd.DataFrame):
        with warnings.catch_warnings(action="ignore", category=ImplicitModificationWarning):
            adata.obs_names, adata.var_names = X.index.astype(str), X.columns.astype(str)
    return adata


def dense(x_ng: Any, copy: bool = True) -> np.ndarray:
    """Return a float32 copy that the caller may change or, without `copy`, perhaps the array itself."""
    if sparse.issparse(x_ng):
        return x_ng.toarray().astype(np.float32, copy=False)
    return np.array(x_ng, dtype=np.float32, copy=copy or None)


def row_runs(x_ng: Any, most_values: int = CHUNK_VALUES) -> Iterator[slice]:
    """Cut a matrix's rows into runs of about `most_values` values."""
    n_samples, n_genes = x_ng.shape
    step = max(1, most_values // max(1, n_genes))
    return (slice(start, min(start + step, n_samples)) for start in range(0, n_samples, step))


def over_rows(work: Callable[[slice], R], x_ng: Any, most_values: int = CACHED_VALUES) -> Iterator[R]:
    """Yield `work(rows)` for each of a matrix's `row_runs`, which are worked on side by side."""
    return side_by_side(work, row_runs(x_ng, most_values))


def for_rows(work: Callable[[slice], Any], x_ng: Any) -> None:
    """Do `work` over the rows for its effect."""
    deque(over_rows(work, x_ng), maxlen=0)


def row_chunks(x_ng: Any, most_values: int = CHUNK_VALUES) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield runs of rows as float32 copies, each with its place in the matrix."""
    return ((rows, dense(x_ng[rows])) for rows in row_runs(x_ng, most_values))


def random_rows(rows: int | np.ndarray, most: int, seed: int | np.random.Generator) -> np.ndarray:
    """Draw up to `most` of some rows, or of so many, and return them in rising order."""
    return np.sort(np.random.default_rng(seed).permutation(rows)[:most])


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """Return some samples of an AnnData, DataFrame or array, in the same kind of container."""
    if isinstance(X, AnnData):
        # A view would copy the rows again at every access.
        obsm = {key: value[rows] for key, value in X.obsm.items() if isinstance(value, np.ndarray)}
        return AnnData(X.X[rows], X.obs.iloc[rows].copy(), X.var, dict(X.uns), obsm=obsm)
    if isinstance(X, pd.DataFrame):
        return X.iloc[rows]
    return X.tocsr()[rows] if sparse.issparse(X) else np.asarray(X)[rows]
