"""Ridge regression in gene space, for cohorts with too many samples for a kernel."""

from collections.abc import Callable, Iterable
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from torch import Tensor

from bulkrna.cohort.splits import Split
from bulkrna.stack.algebra import array, best_aligned, gram, solve, take_columns, tensor

# Yields runs of the given rows, each with its standardised genes.
Reader = Callable[[np.ndarray], Iterable[tuple[np.ndarray, np.ndarray]]]

_PENALTIES = (0.05, 0.4, 3.0, 20.0)


class GeneRidge(BaseEstimator):
    """Two experts from sums gathered in one pass: ridge, and ridge reweighted by its own coefficients.

    Args:
        n_selected: How many genes the second one reads.

    Attributes:
        selected_: Those genes, chosen without the held-out samples.
        held_out_: Both experts' predictions (h, c, 2) for the held-out samples.
    """

    def __init__(self, n_selected: int) -> None:
        self.n_selected = n_selected

    def fit(self, read: Reader, y_nc: np.ndarray, split: Split, held_hg: np.ndarray) -> Self:
        """Tune on the split, whose held-out genes are given, then refit on all rows."""
        train, held = split
        x_hg, y_hc, n_genes = tensor(held_hg), y_nc[held], held_hg.shape[1]
        # Genes and targets are centred on the whole cohort, so no intercept is needed.
        gram_gg, moment_gc = x_hg.new_zeros(n_genes, n_genes), x_hg.new_zeros(n_genes, y_nc.shape[1])

        def add(rows: np.ndarray) -> None:
            for chunk, z_ng in read(rows):
                x_gn = tensor(z_ng).T.contiguous()
                gram(x_gn, gram_gg)
                moment_gc.addmm_(x_gn, tensor(y_nc[chunk]))

        add(train)
        plain_g = x_hg.new_full((n_genes,), n_genes)
        plain_g, plain_gc = _tune(gram_gg, moment_gc, plain_g, x_hg, y_hc)
        weight_g = plain_gc.square().sum(dim=1) + 1e-20
        chosen = weight_g.topk(min(self.n_selected, n_genes)).indices.sort().values
        sparse_s, x_hs = weight_g[chosen].sum() / weight_g[chosen], take_columns(x_hg, chosen)
        gram_ss = take_columns(gram_gg[chosen], chosen)
        sparse_s, sparse_sc = _tune(gram_ss, moment_gc[chosen], sparse_s, x_hs, y_hc)
        self.selected_ = array(chosen)
        self.held_out_ = np.stack([array(x_hg @ plain_gc), array(x_hs @ sparse_sc)], axis=-1)

        add(np.setdiff1d(np.arange(len(y_nc)), train))
        gram_ss = take_columns(gram_gg[chosen], chosen)
        self.coef_ = np.zeros((n_genes, y_nc.shape[1], 2), dtype=np.float32)
        self.coef_[:, :, 0] = array(_ridge(gram_gg, moment_gc, plain_g))
        self.coef_[self.selected_, :, 1] = array(_ridge(gram_ss, moment_gc[chosen], sparse_s))
        return self

    def predict(self, z_mg: np.ndarray) -> np.ndarray:
        return np.tensordot(z_mg, self.coef_, axes=1)


def _tune(
    gram_gg: Tensor, moment_gc: Tensor, unit_g: Tensor, x_hg: Tensor, y_hc: np.ndarray
) -> tuple[Tensor, Tensor]:
    """Return the best multiple of the genes' unit penalties, and its coefficients."""
    path = [_ridge(gram_gg, moment_gc, penalty * unit_g) for penalty in _PENALTIES]
    best = best_aligned([array(x_hg @ coef_gc) for coef_gc in path], y_hc)
    return _PENALTIES[best] * unit_g, path[best]


def _ridge(gram_gg: Tensor, moment_gc: Tensor, penalty_g: Tensor) -> Tensor:
    system_gg = gram_gg.clone()
    # With few genes and many samples, a small penalty would be lost in the rounding of the sums.
    system_gg.diagonal().add_(penalty_g.clamp(min=1e-6 * float(gram_gg.trace())))
    return solve(system_gg, moment_gc)
