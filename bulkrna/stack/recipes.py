"""The table of kernel experts. A new expert is a new row."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Recipe:
    """How one expert compares samples. A gene's weight is the product of three measures, each to a power.

    Attributes:
        view: "logs" or "scores"; see `Views`.
        variance: The power of the gene's variance.
        correlation: The power of its squared correlation with the target.
        effect: The power of its squared t statistic in a ridge fit, which allows for all other genes.
        most_genes: Only this many of the heaviest genes are read.
        flatten: Shrink the leading components, which are mostly tissue and batch, towards the rest.
        decay: How fast a radial kernel falls with squared distance. Zero gives a linear kernel.
        within: Learn more from samples with the same covariates. Used only if some are named.
    """

    view: str
    variance: float = 0
    correlation: float = 0
    effect: float = 0
    most_genes: int | None = None
    flatten: bool = False
    decay: float = 0
    within: bool = False

    @property
    def supervised(self) -> bool:
        return bool(self.correlation or self.effect)

    def weights(self, spread_g: np.ndarray, correlation_g: np.ndarray, effect_g: np.ndarray) -> np.ndarray:
        return spread_g ** (2 * self.variance) * correlation_g**self.correlation * effect_g**self.effect


RECIPES = {
    "ridge": Recipe("scores"),
    "logs": Recipe("logs"),
    "radial": Recipe("logs", variance=1, decay=1),
    "flattened": Recipe("scores", variance=1, flatten=True, decay=1),
    "correlated": Recipe("scores", variance=1, correlation=1, most_genes=2000),
    "reweighted": Recipe("scores", variance=1, effect=1, most_genes=2000, decay=0.5),
    "sparse": Recipe("logs", effect=2, most_genes=1000, decay=0.5),
    "within": Recipe("scores", flatten=True, within=True),
}
