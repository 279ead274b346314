"""The one way in for expression data."""

from typing import Any

import anndata
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.matrix import as_anndata
from bulkrna.cohort.units import check_unit, unit_of


def read_cohort(
    inputs: Any, *, samples: Any = None, unit: Any = None, layer: Any = None, **_: Any
) -> AnnData:
    """Read expression values and their sample sheet."""
    source = inputs[0] if isinstance(inputs, list | tuple) else inputs
    if isinstance(source, AnnData | pd.DataFrame):
        adata = as_anndata(source).copy()
    elif str(source).endswith(".h5ad"):
        adata = anndata.read_h5ad(source)
    else:
        adata = as_anndata(pd.read_csv(source, sep=None, engine="python", index_col=0).T)
    if layer:
        adata.X = adata.layers[layer]
    if samples is not None:
        adata.obs = pd.read_csv(samples, sep=None, engine="python", index_col=0).loc[adata.obs_names]
    adata.uns["unit"] = check_unit(unit) if unit else unit_of(adata)
    return adata
