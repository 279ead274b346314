"""How a table is shown to TabPFN weights that `bulkrna` pretrained."""

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, QuantileTransformer, StandardScaler

from bulkrna.features.components import Components, KernelComponents

# The network was pretrained on no wider a table of correlated columns.
_MOST_SHOWN_WHOLE = 288
# Curved components lost to straight ones on cohorts of under 1,000 rows, and won at 4,000.
FEWEST_ROWS_FOR_CURVES = 2000


def views_of(x_nd: np.ndarray, most_columns: int, curved: bool, seed: int) -> list[Pipeline]:
    """Return the unfitted transformers whose tables TabPFN reads in turn, its answers being averaged.

    The small network weighs columns one by one, which is right when they are uncorrelated. So correlated
    columns are also shown as their principal components. A table too wide to be shown itself becomes the
    components of its values, and those of its quantiles, which skewed genes cannot dominate. If `curved`,
    those are kernel components, and there are more of them. No view uses the labels.
    """
    n, d = x_nd.shape
    wide = d > min(most_columns, _MOST_SHOWN_WHOLE)

    def components() -> list[TransformerMixin]:
        if wide and curved:
            reduce: Components = KernelComponents(most_columns, per_sample=0.25, seed=seed)
        else:
            reduce = Components(min(Components().n_components, most_columns), seed=seed)
        return [StandardScaler(), FunctionTransformer(np.nan_to_num), reduce]

    if wide:
        views = [components(), [QuantileTransformer(n_quantiles=min(n, 50), subsample=None), *components()]]
    else:
        views = [[], components()] if _correlated(x_nd) else [[]]
    # As in `SmallTabPFN.forward`: the architecture will move the first column to the end.
    last_first = FunctionTransformer(np.roll, kw_args={"shift": 1, "axis": 1})
    return [make_pipeline(*steps, last_first).set_output(transform="default") for steps in views]


def _correlated(x_nd: np.ndarray) -> bool:
    n, d = x_nd.shape
    z_nd = np.nan_to_num(StandardScaler().set_output(transform="default").fit_transform(x_nd))
    # Between independent columns, a squared correlation averages 1 / n.
    return np.square(np.triu(z_nd.T @ z_nd / n, k=1)).sum() > 3 / n * d * (d - 1) / 2
