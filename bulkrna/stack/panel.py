"""The kernel experts, fitted together so that they share views, folds and gene statistics."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from torch import Tensor

from bulkrna.cohort.splits import Split
from bulkrna.stack.algebra import array, best_aligned, leading_eigenpairs, take_columns, tensor
from bulkrna.stack.covariates import likeness
from bulkrna.stack.evidence import gene_evidence
from bulkrna.stack.kernel import Kernel
from bulkrna.stack.kernel_ridge import KernelRidge
from bulkrna.stack.recipes import RECIPES
from bulkrna.stack.tables import TrainingSet
from bulkrna.stack.views import Views

_PENALTIES = (0.02, 0.15, 0.7, 3.0)
# Genes chosen with the target fit it too well, so those experts are shrunk further.
_SELECTION_PENALTY = 0.25
_COMPONENTS = 2


class Panel(BaseEstimator):
    """Kernel ridge experts, which share the penalty at which plain ridge predicts held-out donors best.

    Whatever reads the target, gene weights included, is learned again in each split.

    Attributes:
        experts_: Their names, in the order of the last axis of predictions.
        held_out_: Predictions (h, c, e) for the held-out part of each split in turn.
        components_: The leading components of those samples.
        z_: The training samples, which kernels compare new ones with.
    """

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, data: TrainingSet, splits: Sequence[Split]) -> Self:
        self.z_, self.covariates_, self.numeric_ = data.z_ng, data.covariates_nk, data.numeric_k
        self.experts_ = [name for name, recipe in RECIPES.items() if self.numeric_.size or not recipe.within]
        self.views_ = Views()
        views = self.views_.fit_transform(data.z_ng, data.level_g, data.spread_g)
        y_nc, donor_n = tensor(data.y_nc), tensor(data.donor_n)
        held_h = np.concatenate([test for _, test in splits])

        gram_nn = Kernel().fit_transform(views["scores"], np.ones_like(data.spread_g))
        vector_nk = leading_eigenpairs(gram_nn, _COMPONENTS, self.seed)[1]
        self.loadings_ = array(views["scores"].T @ vector_nk) / len(data.spread_g)
        self.components_ = array(views["scores"] @ tensor(self.loadings_))[held_h]
        path_phc = np.concatenate([_held_out(gram_nn, y_nc, donor_n, s, _PENALTIES) for s in splits], axis=1)
        self.penalty_ = _PENALTIES[best_aligned(list(path_phc), data.y_nc[held_h])]
        trains = [train for train, _ in splits] + [np.arange(len(y_nc))]
        evidence = gene_evidence(views["scores"], gram_nn, y_nc, donor_n, trains, self.seed)

        self.kernels_, self.duals_, self.intercepts_, held_out = [], [], [], []
        for name in self.experts_:
            recipe, kernel = RECIPES[name], Kernel(name, self.seed)
            penalty = self.penalty_ + recipe.supervised * _SELECTION_PENALTY
            parts = []
            for index, (correlation_g, effect_g) in enumerate(evidence):
                if recipe.supervised or index == 0:
                    weight_g = recipe.weights(data.spread_g, correlation_g, effect_g)
                    kernel_nn = kernel.fit_transform(views[recipe.view], weight_g)
                    kernel_nn = self._with_covariates(name, kernel_nn, self.covariates_)
                if index < len(splits):
                    parts.append(_held_out(kernel_nn, y_nc, donor_n, splits[index], [penalty])[0])
            dual_nc, intercept_c = KernelRidge(kernel_nn, donor_n).fit(y_nc, penalty)
            self.kernels_.append(kernel)
            self.duals_.append(array(dual_nc))
            self.intercepts_.append(array(intercept_c))
            held_out.append(np.concatenate(parts))
        self.held_out_ = np.stack(held_out, axis=-1)
        return self

    def predict(self, z_mg: np.ndarray, covariates_mk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each expert's predictions (m, c, e), and the leading components."""
        new, known = self.views_.transform(z_mg), self.views_.transform(self.z_)
        predictions = []
        for kernel, dual_nc, intercept_c in zip(self.kernels_, self.duals_, self.intercepts_, strict=True):
            view = RECIPES[kernel.expert].view
            kernel_mn = kernel.transform(new[view], known[view])
            kernel_mn = self._with_covariates(kernel.expert, kernel_mn, covariates_mk)
            predictions.append(array(kernel_mn @ tensor(dual_nc)) + intercept_c)
        return np.stack(predictions, axis=-1), array(new["scores"] @ tensor(self.loadings_))

    def _with_covariates(self, expert: str, kernel_mn: Tensor, covariates_mk: np.ndarray) -> Tensor:
        if not self.numeric_.size:
            return kernel_mn
        alike_mn = tensor(likeness(covariates_mk, self.covariates_, self.numeric_))
        if RECIPES[expert].within:
            kernel_mn *= (1 + 3 * alike_mn) / 4
        return kernel_mn.add_(alike_mn)


def _held_out(
    kernel_nn: Tensor, y_nc: Tensor, donor_n: Tensor, split: Split, penalties: Sequence[float]
) -> np.ndarray:
    """Predict the held-out samples at each penalty."""
    train, test = map(tensor, split)
    to_train = take_columns(kernel_nn, train)
    ridge, test_kernel = KernelRidge(to_train[train], donor_n[train]), to_train[test]
    fits = (ridge.fit(y_nc[train], penalty) for penalty in penalties)
    return np.stack([array(test_kernel @ dual_nc + intercept_c) for dual_nc, intercept_c in fits])
