"""A map of the cohort, to show at a glance what its samples cluster by."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.decomposition import PCA

from bulkrna.cohort.matrix import random_rows, take_rows
from bulkrna.cohort.metadata import CONFOUNDER_ROLES, as_labels, find_column
from bulkrna.cohort.sharing import once
from bulkrna.features.normaliser import Normaliser
from bulkrna.report.style import COLOURS, GREY, Chart, house_style, legend_beside, new_axes

MOST_SAMPLES = 1000
N_GENES = 2000
# Up to 4,096 samples scanpy finds exact neighbours; above, it first compiles a search for half a minute.
_MOST_FOR_UMAP = 4000
_FEWEST_SAMPLES, _FEWEST_GENES = 10, 3


def component_maps(adata: AnnData, target: pd.Series, seed: int) -> dict[str, Chart]:
    """Draw two principal components, by the target and by the column of the sheet that they follow most."""
    places, by_target, others = _laid_out(adata, target, seed, MOST_SAMPLES, _components)
    followed = sorted(others, key=lambda by: -places.groupby(by.to_numpy()).transform("mean").var().sum())
    return {f"The cohort by {by.name}": _scatter(places, by) for by in [*by_target, *followed[:1]]}


def umaps(adata: AnnData, target: pd.Series, seed: int) -> dict[str, Chart]:
    """Draw a UMAP by the target, and by each of tissue, sex, study and batch that varies."""
    places, by_target, others = _laid_out(adata, target, seed, _MOST_FOR_UMAP, _umap)
    return {f"UMAP by {by.name}": _scatter(places, by) for by in [*by_target, *others]}


def _laid_out(
    adata: AnnData, target: pd.Series, seed: int, most: int, layout: Callable[[np.ndarray, int], pd.DataFrame]
) -> tuple[pd.DataFrame, list[pd.Series], list[pd.Series]]:
    """Return the places of some samples, their target if it varies, and their other columns that vary."""
    rows = random_rows(adata.n_obs, most, seed)
    shown = once([adata], ("shown", seed, most), lambda: take_rows(adata, rows))
    if len(rows) < _FEWEST_SAMPLES:
        return pd.DataFrame(), [], []
    if (z_ng := Normaliser(n_genes=N_GENES).fit_transform(shown)).shape[1] < _FEWEST_GENES:
        return pd.DataFrame(), [], []
    columns = [column for role in CONFOUNDER_ROLES if (column := find_column(shown.obs, role))]
    others = [by for column in columns if (by := as_labels(shown.obs[column])).nunique() > 1]
    places = once([z_ng], (layout, seed), lambda: layout(z_ng, seed))
    return places, [target.iloc[rows]] if target.nunique() > 1 else [], others


def _components(z_ng: np.ndarray, seed: int) -> pd.DataFrame:
    pca = PCA(2, svd_solver="randomized", random_state=seed)
    xy = pca.fit_transform(z_ng)
    shares = enumerate(pca.explained_variance_ratio_, start=1)
    return pd.DataFrame(xy, columns=[f"Component {index} ({share:.0%})" for index, share in shares])


def _umap(z_ng: np.ndarray, seed: int) -> pd.DataFrame:
    import scanpy as sc  # compiles for half a minute on first use

    with warnings.catch_warnings(action="ignore"):  # of a disconnected graph, which tissues make
        points = AnnData(PCA(min(30, *z_ng.shape), random_state=seed).fit_transform(z_ng))
        sc.pp.neighbors(points, min(15, len(z_ng) - 1), use_rep="X", random_state=seed)
        sc.tl.umap(points, maxiter=200, random_state=seed)
    return pd.DataFrame(points.obsm["X_umap"], columns=["UMAP 1", "UMAP 2"])


@house_style
def _scatter(places: pd.DataFrame, by: pd.Series) -> Chart:
    chart, axes = new_axes(3.2, 2.8, pd.concat([places, by.reset_index(drop=True)], axis=1))
    xy, dots = places.to_numpy(), {"s": np.clip(4000 / len(places), 2, 14), "linewidths": 0}
    if pd.api.types.is_float_dtype(by):
        chart.colorbar(axes.scatter(xy[:, 0], xy[:, 1], c=by, rasterized=True, **dots))
    else:
        levels = sorted(by.value_counts().index[: len(COLOURS)])
        handles = [axes.scatter(*xy[(by == level).to_numpy()].T, **dots) for level in levels]
        if (rest := ~by.isin(levels).to_numpy()).any():
            handles.append(axes.scatter(*xy[rest].T, color=GREY, zorder=0, **dots))
            levels.append("other or unknown")
        legend_beside(axes, handles, levels)
    axes.set(xticks=[], yticks=[], xlabel=places.columns[0], ylabel=places.columns[1])
    return chart
