"""Two more experts for cohorts with too many samples for a kernel: ridge from sums over all of them."""

import numpy as np

from bulkrna.stack.algebra import add_column_gram, cholesky, product, solve
from bulkrna.stack.expert import Expert

_MOST_GENES, _MOST_REWEIGHTED = 10_000, 3000
# Against the trust of the kernel experts, which see only some of the samples.
ALL_ROWS_TRUSTS = {"all_rows": 4.0, "all_rows_reweighted": 4.0}


class GeneRidge:
    """Running sums of products of the genes, the fixed effects and the target. It is not kept.

    Args:
        weight_g: How much each gene counts. Only the heaviest are read.
        penalty: The ratio of noise to signal.
    """

    def __init__(self, weight_g: np.ndarray, penalty: float, n_fixed: int, n_columns: int) -> None:
        self._genes = np.sort(np.argsort(-weight_g)[:_MOST_GENES])
        self._weight_g, self._penalty, width = weight_g, penalty, len(self._genes) + n_fixed
        self._gram_dd = np.zeros((width, width), dtype=np.float32)
        self._moment_dc = np.zeros((width, n_columns), dtype=np.float32)

    def add(self, z_ng: np.ndarray, fixed_nf: np.ndarray, y_nc: np.ndarray) -> None:
        x_nd = np.hstack([np.take(z_ng, self._genes, axis=1), fixed_nf])
        add_column_gram(self._gram_dd, x_nd)
        self._moment_dc += product(x_nd.T, y_nc)

    def experts(self) -> dict[str, Expert]:
        """Fit the samples added so far: plainly, then with each gene weighted by its first coefficient."""
        plain = self._fit(np.arange(len(self._genes)), self._weight_g[self._genes])
        effect_g = np.square(plain.coef_gsc[self._genes], dtype=float).sum(axis=(1, 2)) + 1e-20
        chosen = np.sort(np.argsort(-effect_g)[:_MOST_REWEIGHTED])
        return dict(zip(ALL_ROWS_TRUSTS, (plain, self._fit(chosen, effect_g[chosen])), strict=True))

    def _fit(self, chosen: np.ndarray, weight_g: np.ndarray) -> Expert:
        columns = np.r_[chosen, len(self._genes) : len(self._gram_dd)]
        system_dd = self._gram_dd[np.ix_(columns, columns)]
        penalty_d = self._penalty / np.r_[weight_g / weight_g.sum(), np.ones(len(columns) - len(chosen))]
        # With many samples, a small penalty would be lost in the rounding of the sums.
        system_dd[np.diag_indices(len(columns))] += np.maximum(penalty_d, 1e-4 * system_dd.diagonal())
        coef_dc = solve(cholesky(system_dd), self._moment_dc[columns])
        coef_gsc = np.zeros((len(self._weight_g), 1, coef_dc.shape[1]), dtype=np.float32)
        coef_gsc[self._genes[chosen], 0] = coef_dc[: len(chosen)]
        return Expert(coef_gsc, coef_dc[len(chosen) :].copy())
