"""A UMAP of the cohort, to show at a glance what its samples cluster by."""

import warnings

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.figure import Figure
from sklearn.decomposition import PCA

from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.metadata import CONFOUNDER_ROLES, as_labels, find_column
from bulkrna.features.normaliser import Normaliser
from bulkrna.report.style import COLOURS, GREY, house_style, legend_beside, new_axes

# Up to 4,096 samples scanpy finds exact neighbours; above, it first compiles a search for half a minute.
MOST_SAMPLES = 4000
_FEWEST = 10


def umap_figures(adata: AnnData, target: pd.Series, seed: int) -> dict[str, Figure]:
    """Draw the cohort coloured by the target and by each of tissue, sex, study and batch that varies."""
    if min(adata.shape) < _FEWEST:
        return {}
    rows = np.sort(np.random.default_rng(seed).permutation(adata.n_obs)[:MOST_SAMPLES])
    shown = take_rows(adata, rows)
    xy = _layout(Normaliser(n_genes=2000).fit_transform(shown), seed)
    columns = [column for role in CONFOUNDER_ROLES if (column := find_column(shown.obs, role))]
    colourings = [target.iloc[rows], *(as_labels(shown.obs[column]) for column in columns)]
    return {f"UMAP by {by.name}": _scatter(xy, by) for by in colourings if by.nunique() > 1}


def _layout(z_ng: np.ndarray, seed: int) -> np.ndarray:
    import scanpy as sc

    with warnings.catch_warnings(action="ignore"):  # of a disconnected graph, which tissues make
        points = AnnData(PCA(min(30, *z_ng.shape), random_state=seed).fit_transform(z_ng))
        sc.pp.neighbors(points, min(15, len(z_ng) - 1), use_rep="X", random_state=seed)
        sc.tl.umap(points, maxiter=200, random_state=seed)
    return points.obsm["X_umap"]


@house_style
def _scatter(xy: np.ndarray, by: pd.Series) -> Figure:
    figure, axes = new_axes(3.2, 2.8)
    dots = {"s": np.clip(4000 / len(xy), 2, 14), "linewidths": 0, "rasterized": True}
    if pd.api.types.is_float_dtype(by):
        figure.colorbar(axes.scatter(xy[:, 0], xy[:, 1], c=by, **dots))
    else:
        levels = sorted(by.value_counts().index[: len(COLOURS)])
        rest = ~by.isin(levels).to_numpy()
        handles = [axes.scatter(*xy[(by == level).to_numpy()].T, **dots) for level in levels]
        if rest.any():
            handles.append(axes.scatter(*xy[rest].T, color=GREY, zorder=0, **dots))
            levels.append("other or unknown")
        legend_beside(axes, handles, levels)
    axes.set(xticks=[], yticks=[])
    return figure
