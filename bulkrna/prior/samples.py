"""Where a task's unlabelled rows come from: a simulator, or a table of the user's own."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from bulkrna.errors import InputError
from bulkrna.features.components import Components, KernelComponents

# 30 rows of context and 15 to predict.
FEWEST_SAMPLES = 45


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """Draw a number whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def normal(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Draw standard normal float32 values."""
    return rng.standard_normal(shape, dtype=np.float32)


def standardised(x_nd: np.ndarray) -> np.ndarray:
    """Give each column mean 0 and variance 1."""
    return (x_nd - x_nd.mean(axis=0)) / (x_nd.std(axis=0) + 1e-6)


@dataclass(frozen=True)
class Samples:
    """Unlabelled rows, context first.

    Attributes:
        factors_nd: The activity of each gene module, at about unit variance.
        spectrum_d: The share of expression variance that each module explains, largest first.
        tissue_n: Integer tissue codes.
        donor_n: For each row, the position of its donor's first row.
        measured_ng: Real genes, where the rows are not simulated.
    """

    factors_nd: np.ndarray
    spectrum_d: np.ndarray
    tissue_n: np.ndarray
    donor_n: np.ndarray
    measured_ng: np.ndarray | None = None

    def components(self, n_context: int, width: int, curved: bool = False) -> np.ndarray:
        """Return exactly `width` component scores, with straight or curved axes from the context alone."""
        # Principal components ignore rotations, so the genes themselves need not be made.
        x_nd = self.factors_nd * np.sqrt(self.spectrum_d)
        components = (KernelComponents if curved else Components)(width, per_sample=1)
        scores_nd = components.fit(x_nd[:n_context]).transform(x_nd)
        return np.pad(scores_nd, ((0, 0), (0, width - scores_nd.shape[1])))

    def genes(self, rng: np.random.Generator, width: int) -> np.ndarray:
        """Return `width` standardised genes."""
        if self.measured_ng is not None:
            n_genes = self.measured_ng.shape[1]
            return self.measured_ng[:, rng.choice(n_genes, width, replace=width > n_genes)]
        n, d = self.factors_nd.shape
        loadings_dg = normal(rng, d, width) * np.sqrt(self.spectrum_d)[:, None]
        # A gene belongs to few modules, so most of its loadings are small.
        loadings_dg *= np.exp(rng.uniform(0, 1.5) * normal(rng, d, width))
        noise_g = log_uniform(rng, 0.2, 2) * np.exp(0.4 * normal(rng, width))
        x_ng = standardised(self.factors_nd @ loadings_dg) + noise_g * normal(rng, n, width)
        # Weakly expressed genes sit on the floor of detection.
        floor_g = np.where(rng.random(width) < rng.uniform(0, 0.5), normal(rng, width) - 0.5, -np.inf)
        return standardised(np.maximum(standardised(x_ng), floor_g)).clip(-6, 6)


class Source(ABC):
    """Anything that supplies unlabelled rows."""

    most_rows: int

    @abstractmethod
    def draw(self, rng: np.random.Generator, n_context: int, n_query: int) -> Samples:
        """Draw context rows, then query rows."""


class Simulator(Source):
    """Gene modules with a decaying spectrum, tissue and batch clusters, repeated donors and outliers."""

    most_rows = 1_000_000

    def draw(self, rng: np.random.Generator, n_context: int, n_query: int) -> Samples:
        """Draw context rows, then query rows. No donor is in both."""
        n, d = n_context + n_query, int(log_uniform(rng, 280, 640))
        spectrum_d = np.arange(1, d + 1, dtype=np.float32) ** -rng.uniform(0.5, 1.5)
        factors_nd = normal(rng, n, d)
        skewed = rng.choice(40, rng.integers(0, 10), replace=False)
        factors_nd[:, skewed] = standardised(np.exp(0.8 * factors_nd[:, skewed]))

        donor_n = np.arange(n)
        if rng.random() < 0.25:
            n_donors = int(n_context * rng.uniform(0.4, 0.9))
            donor_n[n_donors:n_context] = rng.integers(n_donors, size=n_context - n_donors)
            kept, repeats = rng.uniform(0.2, 0.9), slice(n_donors, n_context)
            factors_nd[repeats] *= (1 - kept**2) ** 0.5
            factors_nd[repeats] += kept * factors_nd[donor_n[repeats]]
        factors_nd *= np.exp(rng.uniform(0, 0.4) * normal(rng, n, 1))

        tissue_n, batch_n = (self._clusters(rng, n)[donor_n] for _ in range(2))
        if rng.random() < 0.4:
            # A module that varies widely in one tissue may be silent in another.
            factors_nd *= np.exp(rng.uniform(0, 0.7) * normal(rng, tissue_n.max() + 1, d))[tissue_n]
        for cluster_n, strongest in ((tissue_n, 1.5), (batch_n, 0.7)):
            offsets = normal(rng, cluster_n.max() + 1, d) * log_uniform(rng, 0.15, strongest)
            factors_nd += offsets[cluster_n]
        return Samples(standardised(factors_nd), spectrum_d / spectrum_d.sum(), tissue_n, donor_n)

    @staticmethod
    def _clusters(rng: np.random.Generator, n: int) -> np.ndarray:
        count = 1 if rng.random() < 0.35 else int(log_uniform(rng, 2, 16))
        return rng.choice(count, n, p=rng.dirichlet(np.full(count, 2.0)))


class ExpressionTable(Source):
    """Rows of a normalised expression table. Its own principal components stand in for gene modules.

    Args:
        x_ng: Standardised expression.
    """

    def __init__(self, x_ng: np.ndarray) -> None:
        if len(x_ng) < FEWEST_SAMPLES:
            raise InputError(
                f"{len(x_ng)} samples are too few to draw tasks from: give at least {FEWEST_SAMPLES}."
            )
        self.x_ng = np.asarray(x_ng, np.float32)
        self.most_rows = len(x_ng)
        scores_nd = Components(512, per_sample=1).fit_transform(self.x_ng)
        self.factors_nd = standardised(scores_nd)
        self.spectrum_d = scores_nd.var(axis=0) / scores_nd.var(axis=0).sum()

    def draw(self, rng: np.random.Generator, n_context: int, n_query: int) -> Samples:
        """Draw context rows, then query rows. No row is in both."""
        n = n_context + n_query
        rows = rng.choice(self.most_rows, n, replace=False)
        factors_nd = self.factors_nd[rows]
        # A corpus has no annotation: the nearest of a few random rows serves as the tissue.
        leading_nd = factors_nd[:, :10] * np.sqrt(self.spectrum_d[:10])
        centres = leading_nd[: rng.integers(1, 9)]
        tissue_n = ((leading_nd[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
        return Samples(factors_nd, self.spectrum_d, tissue_n, np.arange(n), self.x_ng[rows])
