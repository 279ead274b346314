"""The kernel experts, fitted together so that they share views, folds and gene statistics."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import torch
from sklearn.base import BaseEstimator
from torch import Tensor

from bulkrna.cohort.splits import Split
from bulkrna.stack.algebra import array, best_aligned, leading_eigenpairs, take_columns, tensor
from bulkrna.stack.covariates import likeness
from bulkrna.stack.evidence import gene_evidence
from bulkrna.stack.kernel import Kernel
from bulkrna.stack.kernel_ridge import KernelRidge
from bulkrna.stack.recipes import JOINED, JOINT, RECIPES, STEADIEST, WITHIN, YARDSTICK
from bulkrna.stack.tables import Opinions, TrainingSet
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
        self.experts_ = [*RECIPES, JOINT, *([WITHIN] if self.numeric_.size else [])]
        self.views_, self.kernels_ = Views(), {name: Kernel(name, self.seed) for name in RECIPES}
        views = self.views_.fit_transform(data.z_ng, data.level_g, data.spread_g)
        y_nc, donor_n, scores_ng = tensor(data.y_nc), tensor(data.donor_n), views["scores"]
        held_h = np.concatenate([test for _, test in splits])
        kernels = self._fit_kernels(views, data.spread_g)

        vector_nk = leading_eigenpairs(kernels["ridge"], _COMPONENTS, self.seed)[1]
        self.loadings_ = array(scores_ng.T @ vector_nk) / len(data.spread_g)
        self.components_ = array(scores_ng @ tensor(self.loadings_))[held_h]
        paths = [_held_out(kernels["ridge"], y_nc, donor_n, split, _PENALTIES) for split in splits]
        self.penalty_ = _PENALTIES[best_aligned(list(np.concatenate(paths, axis=1)), data.y_nc[held_h])]

        trains = [train for train, _ in splits] + [np.arange(len(y_nc))]
        evidence_smg = gene_evidence(scores_ng, kernels["ridge"], y_nc, donor_n, trains, self.seed)
        held_out = []
        for split, evidence_mg in zip(splits, evidence_smg, strict=False):
            kernels |= self._fit_kernels(views, data.spread_g, evidence_mg)
            experts = self._experts(kernels, self.covariates_)
            held_out.append(
                np.dstack([_held_out(k_nn, y_nc, donor_n, split, [penalty])[0] for k_nn, penalty in experts])
            )
        self.held_out_ = np.concatenate(held_out)

        kernels |= self._fit_kernels(views, data.spread_g, evidence_smg[-1])
        experts = self._experts(kernels, self.covariates_)
        fits = [KernelRidge(k_nn.clone(), donor_n).fit(y_nc, penalty) for k_nn, penalty in experts]
        self.duals_, self.intercepts_ = (array(torch.stack(part)) for part in zip(*fits, strict=True))
        return self

    def predict(self, z_mg: np.ndarray, covariates_mk: np.ndarray) -> Opinions:
        new, known = self.views_.transform(z_mg), self.views_.transform(self.z_)
        kernels, lifts = {}, {}
        for name, recipe in RECIPES.items():
            kernels[name], lifts[name] = self.kernels_[name].transform(new[recipe.view], known[recipe.view])
        experts = zip(self._experts(kernels, covariates_mk), tensor(self.duals_), strict=True)
        predictions_mce = np.dstack([array(k_mn @ dual_nc) for (k_mn, _), dual_nc in experts])
        predictions_mce += self.intercepts_.T
        steady_mc = predictions_mce[..., self.experts_.index(STEADIEST)]
        components_mk = array(new["scores"] @ tensor(self.loadings_))
        distance_m = array(lifts[YARDSTICK].log()) / RECIPES[YARDSTICK].decay
        return Opinions(predictions_mce, steady_mc, components_mk, covariates_mk, distance_m)

    def _fit_kernels(
        self, views: dict[str, Tensor], spread_g: np.ndarray, evidence_mg: np.ndarray | None = None
    ) -> dict[str, Tensor]:
        """Fit the kernels that read no target or, given the genes' evidence, those that do."""
        return {
            name: self.kernels_[name].fit_transform(views[recipe.view], recipe.weights(spread_g, evidence_mg))
            for name, recipe in RECIPES.items()
            if recipe.supervised == (evidence_mg is not None)
        }

    def _experts(
        self, kernels: dict[str, Tensor], covariates_mk: np.ndarray
    ) -> Iterator[tuple[Tensor, float]]:
        """Yield each expert's kernel and penalty, in the order of `experts_`."""
        alike_mn = None
        if self.numeric_.size:
            alike_mn = tensor(likeness(covariates_mk, self.covariates_, self.numeric_))
        for name in self.experts_:
            if name in RECIPES:
                kernel_mn, selected = kernels[name], float(RECIPES[name].supervised)
            else:
                kernel_mn, selected = torch.lerp(kernels[JOINED[0]], kernels[JOINED[1]], 0.5), 0.5
            if alike_mn is not None:
                kernel_mn = kernel_mn * (1 + 3 * alike_mn) / 4 if name == WITHIN else kernel_mn
                kernel_mn = kernel_mn + alike_mn
            yield kernel_mn, self.penalty_ + selected * _SELECTION_PENALTY


def _held_out(
    kernel_nn: Tensor, y_nc: Tensor, donor_n: Tensor, split: Split, penalties: Sequence[float]
) -> np.ndarray:
    """Predict the held-out samples at each penalty."""
    train, test = map(tensor, split)
    to_train = take_columns(kernel_nn, train)
    ridge, test_kernel = KernelRidge(to_train[train], donor_n[train]), to_train[test]
    fits = (ridge.fit(y_nc[train], penalty) for penalty in penalties)
    return np.stack([array(test_kernel @ dual_nc + intercept_c) for dual_nc, intercept_c in fits])
