"""The second level of the stack: a blend of the experts, averaged with TabPFN's reading of it."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from bulkrna.heads.tabpfn import TabPFNHeadClassifier, TabPFNHeadRegressor
from bulkrna.stack.blend import BalancedSoftmax, Blend
from bulkrna.stack.tables import Opinions, Target
from bulkrna.weights import Weights

_MOST_CLASSES = 10
_MOST_ROWS = 2000


class Combiner(BaseEstimator):
    """TabPFN reads a narrow table: the blended predictions, leading components and covariates.

    It always counts as much as the blend, so a score that names its weights owes them that much.
    """

    def __init__(self, weights: Weights | str | None = None, seed: int = 0) -> None:
        self.weights = weights
        self.seed = seed

    def fit(self, held_out: Opinions, target: Target) -> Self:
        """Learn from the experts' opinions of samples that they had not seen."""
        self.blend_ = Blend().fit(held_out.predictions_mce, target.y_nc)
        self._fit(self.blend_.predict(held_out.predictions_mce), held_out, target)
        return self

    def predict(self, opinions: Opinions) -> np.ndarray:
        """Return standardised numbers (m), or class-balanced probabilities (m, c)."""
        return (self.from_blend(opinions) + self.from_tabpfn(opinions)) / 2

    def from_blend(self, opinions: Opinions) -> np.ndarray:
        raise NotImplementedError

    def from_tabpfn(self, opinions: Opinions) -> np.ndarray:
        raise NotImplementedError

    def _fit(self, blend_hc: np.ndarray, held_out: Opinions, target: Target) -> None:
        raise NotImplementedError


class NumberCombiner(Combiner):
    """The further a sample lies from the training data, the more its answer leans on the steadiest expert.

    That one is linear in all genes, so shifts in a few of them average out, and it can predict beyond the
    training range, where TabPFN and the radial experts level off.
    """

    def predict(self, opinions: Opinions) -> np.ndarray:
        steady_m, distance_m = self.steady_gain_ * opinions.steady_mc[:, 0], opinions.distance_m
        return (super().predict(opinions) + distance_m * steady_m) / (1 + distance_m)

    def _fit(self, blend_hc: np.ndarray, held_out: Opinions, target: Target) -> None:
        self.steady_gain_ = float(Blend().fit(held_out.steady_mc[..., None], target.y_nc).weights_[0])
        head = TabPFNHeadRegressor(self.weights, self.seed, _MOST_ROWS)
        self.head_ = head.fit(_narrow_table(blend_hc, held_out), target.y_n)

    def from_blend(self, opinions: Opinions) -> np.ndarray:
        return self.blend_.predict(opinions.predictions_mce)[:, 0]

    def from_tabpfn(self, opinions: Opinions) -> np.ndarray:
        return self.head_.predict(_narrow_table(self.blend_.predict(opinions.predictions_mce), opinions))


class ClassCombiner(Combiner):
    """With more classes than TabPFN takes, it reads them in blocks, each against all the rest."""

    def _fit(self, blend_hc: np.ndarray, held_out: Opinions, target: Target) -> None:
        assert target.share_c is not None
        self.softmax_ = BalancedSoftmax().fit(blend_hc, target.y_n, target.share_c)
        self.count_ = np.bincount(target.y_n, minlength=len(target.share_c))
        present = np.flatnonzero(self.count_)
        n_blocks = 1 if len(present) <= _MOST_CLASSES else -(-len(present) // (_MOST_CLASSES - 1))
        self.blocks_ = np.array_split(present, n_blocks)
        self.heads_ = [
            TabPFNHeadClassifier(self.weights, self.seed, _MOST_ROWS).fit(
                _narrow_table(blend_hc[:, block], held_out),
                np.where(np.isin(target.y_n, block), target.y_n, len(self.count_)),
            )
            for block in self.blocks_
        ]

    def from_blend(self, opinions: Opinions) -> np.ndarray:
        return self.softmax_.predict_proba(self.blend_.predict(opinions.predictions_mce))

    def from_tabpfn(self, opinions: Opinions) -> np.ndarray:
        blend_mc = self.blend_.predict(opinions.predictions_mce)
        p_mc = np.zeros_like(blend_mc)
        for block, head in zip(self.blocks_, self.heads_, strict=True):
            p_mc[:, block] = head.predict_proba(_narrow_table(blend_mc[:, block], opinions))[:, : len(block)]
        p_mc = (p_mc + 1e-12) / np.maximum(self.count_, 1)
        p_mc /= p_mc.sum(axis=1, keepdims=True)
        # A class that was never held out is unknown to TabPFN, and keeps the blend's probability.
        unknown_mc = self.from_blend(opinions) * (self.count_ == 0)
        return p_mc * (1 - unknown_mc.sum(axis=1, keepdims=True)) + unknown_mc


def _narrow_table(blend_mc: np.ndarray, opinions: Opinions) -> np.ndarray:
    return np.hstack([blend_mc, opinions.components_mk, opinions.covariates_mk])
