"""A picture of an embedding that names no sample."""

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from sklearn.decomposition import PCA

# A column with more values than this may be a list of names, and its legend could not be read.
_MOST_IN_LEGEND = 10


def embedding_plot(z_nd: np.ndarray, colour: pd.Series | None, title: str) -> Figure:
    """Draw the first two principal components, coloured by a number or a class."""
    components_nk = PCA(min(2, *z_nd.shape), random_state=0).fit_transform(z_nd)
    x_n, y_n = components_nk[:, 0], components_nk[:, -1]
    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(6, 4.5), layout="constrained")
        axes = figure.add_subplot(title=title, xlabel="PC 1", ylabel="PC 2", xticks=[], yticks=[])
        if colour is not None and pd.api.types.is_numeric_dtype(colour):
            figure.colorbar(axes.scatter(x_n, y_n, s=12, c=colour), label=str(colour.name))
        elif colour is not None and colour.nunique() <= _MOST_IN_LEGEND:
            for name, rows in colour.groupby(colour).indices.items():
                axes.scatter(x_n[rows], y_n[rows], s=12, label=name)
            figure.legend(title=str(colour.name), loc="outside right upper")
        else:
            axes.scatter(x_n, y_n, s=12)
    return figure
