"""Fitting the experts together, so that they share kernels, folds and gene statistics."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from scipy import sparse
from scipy.special import softmax

from bulkrna.cohort.matrix import CACHED_VALUES, row_runs
from bulkrna.cohort.sharing import once
from bulkrna.cohort.splits import Split
from bulkrna.cores import side_by_side
from bulkrna.stack.algebra import (
    add_column_gram,
    cholesky,
    gram,
    leading_eigenpairs,
    mean_squares,
    product,
    solve,
    solve_half,
)
from bulkrna.stack.expert import Expert
from bulkrna.stack.kernel import ExpertKernel, GeneKernel
from bulkrna.stack.recipes import DENSE, FLAT, PLAIN, Recipe, Weighting
from bulkrna.stack.target import Target

# Samples of one donor repeat its label and its quirks, so they are not independent evidence.
_SHARED_ERROR = 0.5
_PENALTIES = np.array([0.03, 0.1, 0.3, 1, 3])
_LIKELIEST_PENALTY = 0.2
_PENALTY_ROWS = 1000
_COMMON_COMPONENTS, _GENES_FOR_COMPONENTS = 10, 2500
_PROBES = 128
# Samples times genes in one kernel. The genes beyond are the lightest.
_MOST_VALUES = 3 * 10**7


class Panel:
    """One training set, ready for any expert to be tried or fitted on it. It is not kept.

    Every expert is a Gaussian process in which the strata and the covariates are nearly free effects.

    Args:
        z_ng: The `Harmoniser`'s view of the samples; `spread_g` is its `spread_`.
        fixed_nf: The memberships of `n_strata` strata, then the coded covariates.
        donor_n: Integers that are equal for samples of one donor.

    Attributes:
        penalty: The ratio of noise to signal that the experts share.
    """

    def __init__(
        self,
        z_ng: np.ndarray,
        spread_g: np.ndarray,
        fixed_nf: np.ndarray,
        n_strata: int,
        target: Target,
        donor_n: np.ndarray,
        seed: int,
    ) -> None:
        self._z_ng, self._log_spread_g, self._fixed_nf = z_ng, np.log(spread_g), fixed_nf
        self._member_ns, self._y_nc, self._seed = fixed_nf[:, :n_strata], target.y_nc, seed
        self._donor_n = donor_n
        common_g = once([z_ng], ("common", seed), lambda: _common_share(z_ng, seed))
        self._log_independence_g = np.log(np.maximum(1 - common_g, 0.03))
        self._kernels: dict[Weighting, GeneKernel] = {}
        self.penalty = self._averaged_penalty(target)

        # A coefficient's variance is its mean square for random targets, so one estimate serves every split.
        self._whole = _Rows(np.arange(len(z_ng)), fixed_nf, donor_n)
        factor_nn = self._whole.factor(self._kernel(DENSE).matrix_nn, self.penalty)
        noise_np = np.random.default_rng(seed).standard_normal((len(z_ng), _PROBES), dtype=np.float32)
        self._chance_g = mean_squares(product(solve_half(factor_nn, noise_np, True).T, z_ng), axis=0) + 1e-6

    def weights(self, weighting: Weighting) -> np.ndarray:
        """Return how much each gene counts, as far as that does not depend on the target."""
        return np.exp(
            weighting.spread * self._log_spread_g + weighting.independence * self._log_independence_g
        ).astype(float)

    def held_out(self, recipes: Mapping[str, Recipe], splits: Sequence[Split]) -> np.ndarray:
        """Predict the splits' held-out samples (h, c, 1 + e), first from the fixed effects alone.

        Whatever reads the target, gene weights included, is learned from each split's training samples.
        """
        for weighting in (each for recipe in recipes.values() for each in recipe.weightings):
            if not weighting.effect:  # made here, or each split might make its own
                self._kernel(weighting)
        return np.concatenate([*side_by_side(partial(self._held_out, recipes), splits)])

    def _held_out(self, recipes: Mapping[str, Recipe], split: Split) -> np.ndarray:
        train, held = split
        rows = _Rows(train, self._fixed_nf, self._donor_n)
        to_fixed_hn = product(self._fixed_nf[held], self._fixed_nf[train].T)
        predictions = [self._fixed_nf[held] @ rows.fixed_alone(self._y_nc)]
        for kernel, dual_nc in self._fits(recipes.values(), rows):
            predictions.append(product(kernel.matrix_nn[held].take(train, axis=1) + to_fixed_hn, dual_nc))
        return np.dstack(predictions)

    def fit(self, recipes: Mapping[str, Recipe]) -> tuple[np.ndarray, dict[str, Expert]]:
        """Return, from all samples, the weights (f, c) of the fixed effects alone, and the experts."""
        fixed_fc = self._whole.fixed_alone(self._y_nc)
        fits = zip(recipes, self._fits(recipes.values(), self._whole), strict=True)
        return fixed_fc, {name: kernel.expert(dual_nc, self._fixed_nf) for name, (kernel, dual_nc) in fits}

    def _fits(self, recipes: Iterable[Recipe], rows: "_Rows") -> Iterator[tuple[ExpertKernel, np.ndarray]]:
        dense_nc = np.zeros_like(self._y_nc)
        dense_nc[rows.index] = rows.dual(self._kernel(DENSE).matrix_nn, self.penalty, self._y_nc)
        effect_g = np.square(product(dense_nc.T, self._z_ng), dtype=float).sum(axis=0) / self._chance_g
        # Experts that share a weighting by effect are neighbours, so only the last such kernel is kept.
        by_effect = lru_cache(1)(partial(self._new_kernel, effect_g=effect_g))
        for recipe in recipes:
            parts = [by_effect(each) if each.effect else self._kernel(each) for each in recipe.weightings]
            kernel = ExpertKernel(recipe, parts, self._member_ns, self._seed)
            if recipe == PLAIN:
                yield kernel, dense_nc[rows.index]
            else:
                yield kernel, rows.dual(kernel.matrix_nn, self.penalty + recipe.extra_penalty, self._y_nc)

    def _kernel(self, weighting: Weighting) -> GeneKernel:
        """Return a kernel that does not depend on the target."""
        if weighting not in self._kernels:
            key = ("kernel", weighting, self._seed)
            self._kernels[weighting] = once([self._z_ng], key, partial(self._new_kernel, weighting))
        return self._kernels[weighting]

    def _new_kernel(self, weighting: Weighting, effect_g: np.ndarray | float = 1) -> GeneKernel:
        if weighting.flatten:
            whole = replace(weighting, flatten=False)
            kernel = self._new_kernel(whole, effect_g) if whole.effect else self._kernel(whole)
            return kernel.flattened(self._seed)
        weight_g = self.weights(weighting) * effect_g**weighting.effect
        return GeneKernel(self._z_ng, weight_g, weighting.most_genes or _MOST_VALUES // len(self._z_ng))

    def _averaged_penalty(self, target: Target) -> float:
        """Average the log penalty over its posterior. A donor's samples with one label count as one."""
        _, cell_n = np.unique(np.c_[self._donor_n, target.y_n], axis=0, return_inverse=True)
        mean_rn = sparse.csr_array(
            (1 / np.bincount(cell_n)[cell_n], (cell_n, np.arange(len(cell_n)))), dtype=np.float32
        )
        mean_rn = mean_rn[np.random.default_rng(self._seed).permutation(mean_rn.shape[0])[:_PENALTY_ROWS]]
        kernel_rr, y_rc = mean_rn @ (mean_rn @ self._kernel(FLAT).matrix_nn).T, mean_rn @ target.y_nc
        each_r = np.arange(len(y_rc))
        rows, log_evidence = _Rows(each_r, mean_rn @ self._fixed_nf, each_r), []
        for penalty in _PENALTIES:
            factor_rr = rows.factor(kernel_rr, penalty)
            misfit_c = mean_squares(solve_half(factor_rr, y_rc), axis=0) + 1e-12
            log_evidence.append(-len(y_rc) / 2 * np.log(misfit_c).mean() - np.log(factor_rr.diagonal()).sum())
        log_prior = -(np.log(_PENALTIES / _LIKELIEST_PENALTY) ** 2) / 2
        return float(
            np.exp(softmax(target.freedom * np.array(log_evidence) + log_prior) @ np.log(_PENALTIES))
        )


def _common_share(z_ng: np.ndarray, seed: int) -> np.ndarray:
    """Return the share of each gene's variance that the leading components hold."""
    some_ng = np.ascontiguousarray(z_ng[:, :: max(1, z_ng.shape[1] // _GENES_FOR_COMPONENTS)])
    _, common_nk = leading_eigenpairs(
        lambda basis_nk: product(some_ng, product(basis_nk.T, some_ng).T),
        len(z_ng),
        int(np.clip(min(z_ng.shape) // 5, 1, _COMMON_COMPONENTS)),
        seed,
    )
    return np.square(product(common_nk.T, z_ng)).sum(axis=0) / len(z_ng)


class _Rows:
    """Some training samples, with the parts of their covariance that no expert changes."""

    def __init__(self, index: np.ndarray, fixed_nf: np.ndarray, donor_n: np.ndarray) -> None:
        self.index, self._fixed_nf = index, fixed_nf[index]
        first, second = np.nonzero(donor_n[index, None] == donor_n[index])
        self._pairs, self._error = (first, second), np.where(first == second, 1, _SHARED_ERROR)

    def factor(self, kernel_nn: np.ndarray, penalty: float) -> np.ndarray:
        if len(kernel_nn) == len(self.index):
            system_nn = np.array(kernel_nn, np.float32, order="C")
        else:
            system_nn = np.empty((len(self.index),) * 2, np.float32)
            for rows in row_runs(system_nn, CACHED_VALUES):
                kernel_nn[self.index[rows]].take(self.index, axis=1, out=system_nn[rows], mode="clip")
        add_column_gram(system_nn, self._fixed_nf.T)
        system_nn[self._pairs] += penalty * self._error
        return cholesky(system_nn)

    def fixed_alone(self, y_nc: np.ndarray) -> np.ndarray:
        """Return the weights (f, c) of a fit to the fixed effects and no genes."""
        system_ff = gram(self._fixed_nf.T) + np.eye(self._fixed_nf.shape[1], dtype=np.float32)
        return solve(cholesky(system_ff), product(self._fixed_nf.T, y_nc[self.index]))

    def dual(self, kernel_nn: np.ndarray, penalty: float, y_nc: np.ndarray) -> np.ndarray:
        return solve(self.factor(kernel_nn, penalty), y_nc[self.index])
