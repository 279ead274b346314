"""Evening out sequencing depth where it would give the target away.

Scaling to CPM removes depth from a gene's level but not from its noise, and a flexible method reads noise.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import stats

from bulkrna.cohort.matrix import as_anndata, dense, for_rows
from bulkrna.cohort.metadata import study_labels
from bulkrna.cohort.reads import depths, thin
from bulkrna.cohort.sharing import once
from bulkrna.cohort.splits import target_strata
from bulkrna.cohort.units import LINEAR_UNITS, check_unit, infer_unit

_FALSE_ALARMS = 0.01
# A sample counts as wholly below a level when it is this many times shallower. Less cannot be read.
_RAMP = 1.25
# Between the shares of two kinds of sample that lie below some level. A gap of 0.2 gives an AUROC of 0.6.
_GAP_THAT_MATTERS = 0.15
_LEVELS = np.linspace(0, 1, 41)
_FEWEST_IN_STRATUM = 3
_LEAST_SHARE_WITHIN_STUDIES = 0.25
_ROWS_INSPECTED = 10
_FEWEST_GENES = 100


def evened(X: Any, y: Any) -> Any:
    """Thin training samples until their depth says nothing of the target. If it says nothing, return `X`.

    A method that is fitted on the result has no reason to read depth, so new samples need no thinning.
    """
    if (depth_n := even_depths(X, y)) is None:
        return X
    adata, unit = as_anndata(X), _unit(X)
    named = isinstance(X, AnnData | pd.DataFrame)
    # Genes take their random numbers in the order of their names, so their order in a file does not matter.
    order = np.argsort(adata.var_names.to_numpy(dtype=str), kind="stable") if named else slice(None)
    values, thin_ng = adata.X, np.empty(adata.shape, dtype=np.float32)

    def fill(rows: slice) -> None:
        for thin_g, x_g, depth in zip(thin_ng[rows], dense(values[rows]), depth_n[rows], strict=True):
            thin_g[order] = thin(x_g[order], depth, unit)

    for_rows(fill, values)
    if isinstance(X, AnnData):
        return AnnData(thin_ng, X.obs, X.var, dict(X.uns), obsm=dict(X.obsm))
    return pd.DataFrame(thin_ng, X.index, X.columns) if named else thin_ng


def even_depths(X: Any, y: Any, rows: np.ndarray | slice = slice(None)) -> np.ndarray | None:
    """Return the number of reads that each training sample may keep, or None if all may keep theirs.

    Every class, or band of a number, gets the same distribution of depths: at each quantile the lowest
    that any of them has. That spends fewer reads than one level for all.

    Args:
        X: The cohort.
        y: The target of its training samples.
        rows: Which samples those are.
    """
    if y is None or (unit := _unit(X)) not in LINEAR_UNITS:
        return None
    adata = as_anndata(X)
    depth_n = once([adata], "depths", lambda: depths(adata.X, unit))[rows]
    known_n = depth_n > 0
    if len(y) != len(depth_n) or not known_n.any():
        return None
    studies = study_labels(adata, np.arange(adata.n_obs))
    study_n = np.zeros(len(y)) if studies is None else pd.factorize(studies)[0][rows]
    if not _tracks(np.log(depth_n[known_n]), np.array([*_sides(y)]).T[known_n], study_n[known_n]):
        return None
    by_stratum = pd.Series(np.where(known_n, depth_n, np.nan)).groupby(_strata(y))
    quantile_n = ((by_stratum.rank() - 0.5) / by_stratum.transform("count")).fillna(0.5)
    enough = min(_FEWEST_IN_STRATUM, by_stratum.count().max())
    lowest = [
        np.nanquantile(part, quantile_n, method="hazen") for _, part in by_stratum if part.count() >= enough
    ]
    return np.minimum(depth_n, np.min(lowest, axis=0))


def _tracks(log_depth_n: np.ndarray, side_nc: np.ndarray, study_n: np.ndarray) -> bool:
    """Test whether depth differs, in level (as Mann-Whitney) or in shape (as Kolmogorov), between sides."""
    level_t = np.quantile(log_depth_n, _LEVELS, method="lower")
    below_nt = ((level_t - log_depth_n[:, None]) / np.log(_RAMP)).clip(0, 1)
    risk = _FALSE_ALARMS / 2 / side_nc.shape[1]
    # Studies are told apart at any depth, so thinning across them would only cost reads.
    within_nc = side_nc - pd.DataFrame(side_nc).groupby(study_n).transform("mean").to_numpy()
    overall_nc = side_nc - side_nc.mean(axis=0)
    mostly_between_c = within_nc.var(axis=0) < _LEAST_SHARE_WITHIN_STUDIES * overall_nc.var(axis=0)
    contrast_nc = np.where(mostly_between_c, overall_nc, within_nc)
    size_c = np.square(contrast_nc).sum(axis=0).clip(min=1e-9)
    gap_ct = contrast_nc.T @ below_nt / size_c[:, None]
    widest_c = np.abs(gap_ct).max(axis=1)
    shift_c = np.abs(gap_ct.mean(axis=1)) / max(below_nt.mean(axis=1).std(), 1e-9)
    beyond_chance_c = np.sqrt(size_c) * np.maximum(
        widest_c / stats.kstwobign.isf(risk), shift_c / stats.norm.isf(risk / 2)
    )
    # A handful of samples cannot beat chance, however cleanly they are parted.
    clean_c = (widest_c > 0.99) & (size_c >= 1.5)
    return bool(np.any(clean_c | (widest_c > _GAP_THAT_MATTERS) & (beyond_chance_c > 1)))


def _strata(y: Any) -> np.ndarray:
    """Number the classes or bands of a target, which may have several columns, as time and event do."""
    columns = pd.DataFrame(np.asarray(y))
    codes = [target_strata(columns[name].to_numpy()) for name in columns]
    return np.unique(codes, axis=1, return_inverse=True)[1].ravel()


def _sides(y: Any) -> Iterator[np.ndarray]:
    """Yield the ways to cut the samples in two: by class, or a number at each band and middle from ends."""
    for _, column in pd.DataFrame(np.asarray(y)).items():
        code_n = target_strata(column.to_numpy())
        last = code_n.max()
        if last > 1 and (pd.api.types.is_float_dtype(column) or column.nunique() > last + 1):
            yield from (code_n > code for code in range(last))
            yield (code_n == 0) | (code_n == last)
        else:
            yield from (code_n == code for code in range(int(last == 1), last + 1))


def _unit(X: Any) -> str:
    """Return the unit, or "" for values that cannot be reads, such as those of a pipeline's later steps."""
    if isinstance(X, AnnData) and "unit" in X.uns:
        return check_unit(X.uns["unit"])
    x_ng = dense(as_anndata(X).X[:_ROWS_INSPECTED])
    may_be_reads = x_ng.shape[1] >= _FEWEST_GENES and (x_ng > 0).any() and not (x_ng < 0).any()
    return infer_unit(x_ng) if may_be_reads else ""
