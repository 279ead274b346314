"""How a table is shown to TabPFN weights that `bulkrna` pretrained."""

from functools import partial

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, QuantileTransformer, StandardScaler

from bulkrna.features.components import Components


def views_of(shape: tuple[int, ...], most_columns: int, seed: int) -> list[Pipeline]:
    """Return the unfitted transformers whose tables TabPFN reads in turn, its answers being averaged.

    A table that fits the network is shown as it is. A wider one is shown twice, as the principal components
    of its standardised values and of their quantiles, which skewed genes cannot dominate. No label is used.
    """
    n, d = shape
    # As in `SmallTabPFN.forward`: the architecture will move the first column to the end.
    last_first = partial(FunctionTransformer, np.roll, kw_args={"shift": 1, "axis": 1})
    if d <= most_columns:
        views = [make_pipeline(last_first())]
    else:
        quantiles = QuantileTransformer(n_quantiles=min(n, 50), subsample=None)
        width = min(Components().n_components, most_columns)
        views = [
            make_pipeline(
                *first,
                StandardScaler(),
                FunctionTransformer(np.nan_to_num),
                Components(width, seed=seed),
                last_first(),
            )
            for first in ([], [quantiles])
        ]
    return [view.set_output(transform="default") for view in views]
