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
        local: Let a linear fit vary along the leading components, as if each tissue had its own.
    """

    view: str
    variance: float = 0
    correlation: float = 0
    effect: float = 0
    most_genes: int | None = None
    flatten: bool = False
    decay: float = 0
    local: bool = False

    @property
    def supervised(self) -> bool:
        return bool(self.correlation or self.effect)

    def weights(self, spread_g: np.ndarray, evidence_mg: np.ndarray | None) -> np.ndarray:
        """Weigh the genes, given their standard deviations and, if supervised, their `gene_evidence`."""
        weight_g = spread_g ** (2 * self.variance)
        if evidence_mg is None:
            return weight_g
        return weight_g * evidence_mg[0] ** self.correlation * evidence_mg[1] ** self.effect


RECIPES = {
    "ridge": Recipe("scores"),
    "logs": Recipe("logs"),
    "local": Recipe("logs", variance=1, local=True),
    "flattened": Recipe("scores", variance=1, flatten=True, decay=1),
    "even": Recipe("scores", flatten=True, decay=0.7),
    "reweighted": Recipe("scores", variance=1, effect=1, most_genes=2000, decay=0.5),
    "sparse": Recipe("logs", effect=2, most_genes=1000, decay=0.5),
    "markers": Recipe("scores", variance=1, correlation=1, effect=1, most_genes=500, decay=0.5),
}
# Two more experts read the mean of these kernels, for targets with a few strong genes over many weak ones.
# The second exists only with covariates, and learns most from the samples that share them.
JOINED = ("flattened", "sparse")
JOINT, WITHIN = "joint", "within"
# The kernel that says how far a sample is from the training data, and the expert that a far one leans on.
YARDSTICK, STEADIEST = "even", "logs"
