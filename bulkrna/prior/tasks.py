"""Whole tasks: a table of genes, component scores or other models' predictions, with its labels."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import softmax

from bulkrna.errors import InputError
from bulkrna.prior.samples import Samples, Source, log_uniform, normal, standardised
from bulkrna.prior.targets import draw_classes, draw_logits, draw_signal, draw_values

Kind = Literal["components", "genes", "predictions"]
KINDS: tuple[Kind, ...] = ("components", "genes", "predictions")
# The head shows a wider table of genes only as its components.
_MOST_GENES = 256
_CLASS_COUNT_ODDS = np.array([28, 20, 14, 9, 7, 7, 5, 5, 5]) / 100


class Tasks(NamedTuple):
    """Several (b) tasks of one shape: m context rows, then q query rows, n in all.

    Each query row has r independent draws of its label. Regression targets are standardised on the
    context, and a class that the context lacks is labelled -1.
    """

    x_bnd: np.ndarray
    context_bm: np.ndarray
    query_bqr: np.ndarray


@dataclass(frozen=True)
class Prior:
    """The distribution of tasks.

    Args:
        rows: The fewest and most context rows. Short tasks are drawn far more often than long ones.
        columns: The fewest and most columns.
        components: The odds of a table of principal component scores.
        genes: The odds of a table of genes.
        predictions: The odds of a table of other models' out-of-fold predictions, followed by a few
            components and covariates.
        cells: About how many cells one batch holds. Smaller tables come several to a batch.
    """

    rows: tuple[int, int] = (30, 4000)
    columns: tuple[int, int] = (1, 512)
    components: float = 0.6
    genes: float = 0.15
    predictions: float = 0.25
    cells: int = 16_000

    def __post_init__(self) -> None:
        if not (8 <= self.rows[0] <= self.rows[1] and 1 <= self.columns[0] <= self.columns[1]):
            raise InputError("Give the prior's rows (8 or more) and columns (1 or more) as [fewest, most].")
        if min(self._odds) < 0 or not self._odds.any():
            raise InputError(f"The prior's odds of {', '.join(KINDS)} must be 0 or more, and not all 0.")

    @property
    def _odds(self) -> np.ndarray:
        return np.array([getattr(self, kind) for kind in KINDS])

    def draw(self, rng: np.random.Generator, source: Source, task: str) -> Tasks:
        """Draw one batch. Its tasks share their samples, which cost more to make than labels do."""
        fewest, most = self.rows
        m = min(round(fewest * (most / fewest) ** rng.beta(2, 3.6)), source.most_rows * 2 // 3)
        q = min(int(np.clip(m // 2, 48, 128)), source.most_rows - m)
        samples = source.draw(rng, m, q)
        kind = KINDS[rng.choice(len(KINDS), p=self._odds / self._odds.sum())]
        c = 1 if task == "regression" else 2 + int(rng.choice(9, p=_CLASS_COUNT_ODDS))
        c = min(c, max(2, m // 10))

        n_experts = min(int(rng.integers(1, 10)), max(1, 64 // c)) if kind == "predictions" else 0
        shared_nd = self._columns(rng, samples, kind, m)
        width = min(shared_nd.shape[1] + n_experts * c, self.columns[1])
        # A row costs about as much as 24 more cells.
        n_tasks = int(np.clip(round(self.cells / ((m + q) * (width + 24))), 1, 64))

        tables, labels = [], []
        for _ in range(n_tasks):
            if kind == "genes" and rng.random() < 0.5:
                signal_nc = draw_signal(rng, shared_nd, np.ones(width), samples.tissue_n, c)
            else:
                signal_nc = draw_signal(rng, samples.factors_nd, samples.spectrum_d, samples.tissue_n, c)
            if task == "regression":
                y_nr = draw_values(rng, signal_nc[:, 0], samples)
                labels.append(((y_nr - y_nr[:m, 0].mean()) / (y_nr[:m, 0].std() + 1e-6)).clip(-7, 7))
            else:
                signal_nc = draw_logits(rng, signal_nc)
                labels.append(_numbered_by_context(draw_classes(rng, signal_nc, samples), m, c))
            x_nd = shared_nd * rng.choice([-1, 1], shared_nd.shape[1])
            if n_experts:
                x_nd = np.hstack([_predictions(rng, signal_nc, samples, n_experts, m), x_nd])[:, :width]
                x_nd = rng.permutation(x_nd, axis=1) if rng.random() < 0.2 else x_nd
            tables.append(x_nd)
        y_bnr = np.array(labels, np.float32)
        return Tasks(np.array(tables, np.float32), y_bnr[:, :m, 0].copy(), y_bnr[:, m:].copy())

    def _columns(self, rng: np.random.Generator, samples: Samples, kind: Kind, m: int) -> np.ndarray:
        fewest, most = self.columns
        if kind == "genes":
            return samples.genes(rng, int(log_uniform(rng, fewest, max(fewest, min(most, _MOST_GENES)) + 1)))
        if kind == "components":
            # Most often as many as the head keeps; narrower tables teach the same lesson for less.
            width = max(fewest, min(most, m // 2, max(256, m // 4)))
            if rng.random() < 0.55:
                width = int(log_uniform(rng, max(fewest, min(4, width)), width + 1))
            return samples.components(m, width, curved=rng.random() < 0.25)
        sex_n = rng.integers(2, size=len(samples.tissue_n))
        covariates_nd = np.column_stack([samples.tissue_n, sex_n])[:, : rng.integers(3)]
        return np.hstack([samples.components(m, 16)[:, : rng.integers(17)], covariates_nd])


def _numbered_by_context(y_nr: np.ndarray, m: int, c: int) -> np.ndarray:
    present_c = np.bincount(y_nr[:m, 0], minlength=c) > 0
    return np.where(present_c, present_c.cumsum() - 1, -1)[y_nr]


def _predictions(
    rng: np.random.Generator, signal_nc: np.ndarray, samples: Samples, n_experts: int, m: int
) -> np.ndarray:
    """Imitate experts whose errors are mostly shared, and some of which are much worse than the rest."""
    n, c = signal_nc.shape
    spread = signal_nc.std(axis=0).mean()
    shared_nc = log_uniform(rng, 0.1, 1.2) * normal(rng, n, c)
    if rng.random() < 0.3:
        # What every expert misses, and the components or the tissue can put right.
        missed_nc = draw_signal(rng, samples.factors_nd[:, :8], samples.spectrum_d[:8], samples.tissue_n, c)
        shared_nc += rng.uniform(0.1, 0.6) * missed_nc
    own, as_probabilities = log_uniform(rng, 0.08, 0.6), c > 1 and rng.random() < 0.6
    # Query rows are predicted by experts fitted on every context row, so their errors are a little smaller.
    error_n1 = np.where(np.arange(n) < m, 1, rng.uniform(0.88, 1))[:, None]
    columns = []
    for _ in range(n_experts):
        error_nc = shared_nc + own * np.exp(0.7 * rng.normal()) * normal(rng, n, c)
        guess_nc = (signal_nc + spread * error_n1 * error_nc) / (1 + error_nc.var())
        if as_probabilities:
            guess_nc = softmax(guess_nc * min(log_uniform(rng, 0.4, 1.5), 3 / spread), axis=1)
        elif c > 1:
            guess_nc = guess_nc - guess_nc.mean(axis=1, keepdims=True)
        columns.append(guess_nc)
    return standardised(np.hstack(columns))
