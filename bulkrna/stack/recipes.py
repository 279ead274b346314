"""The table of experts. A new expert is a new row."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Weighting:
    """How much each gene counts: the product of three measures, each to a power.

    Attributes:
        spread: The power of the gene's standard deviation.
        independence: The power of the share of its variance that the leading components leave.
        effect: The power of its squared t statistic in a ridge fit, which allows for all other genes.
        most_genes: Only this many of the heaviest genes are read.
        flatten: Shrink the leading components, which are mostly tissue and batch, towards the rest.
    """

    spread: float = 1.5
    independence: float = 0.7
    effect: float = 0
    most_genes: int | None = None
    flatten: bool = False


@dataclass(frozen=True)
class Recipe:
    """One expert: a ridge regression on the mean of one or more weightings of the genes.

    Attributes:
        trust: Its share of the blend before any evidence, relative to the others'.
        extra_penalty: Added to the shared penalty. Genes chosen with the target fit it too well.
        decay: Makes the fit curved, as a radial kernel with this rate is. Zero leaves it linear.
        local: Let each stratum's gene weights stray from the common ones.
        steady: Its weights are small and widely spread, so another lab's shifts in the genes average out.
    """

    weightings: tuple[Weighting, ...]
    trust: float
    extra_penalty: float = 0
    decay: float = 0
    local: bool = False
    steady: bool = False


DENSE, FLAT = Weighting(), Weighting(flatten=True)
PLAIN = Recipe((DENSE,), 0.5)
_REWEIGHTED = Weighting(2.5, effect=1, most_genes=2000)

RECIPES = {
    "dense": PLAIN,
    "shrunk": Recipe((DENSE,), 0.5, 0.7, steady=True),
    "variable": Recipe((Weighting(3, 1.4, most_genes=2000),), 0.7, 0.2, steady=True),
    "reweighted": Recipe((_REWEIGHTED,), 3, 0.15, decay=0.7),
    "local": Recipe((_REWEIGHTED,), 2, 0.5, local=True),
    "sparse": Recipe((Weighting(2.5, effect=2, most_genes=500),), 2, 0.1, decay=0.7),
    "joint": Recipe((Weighting(0, 0, effect=2, most_genes=1000), FLAT), 0.7, 0.2, local=True),
}
