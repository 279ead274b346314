"""A stack of format 1 or 2, which predicts what it did and cannot be fitted again."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, RegressorMixin

from bulkrna.cohort.matrix import as_anndata, take_rows
from bulkrna.cohort.metadata import as_labels, resolve_column
from bulkrna.errors import InputError
from bulkrna.features.normaliser import Normaliser
from bulkrna.heads.base import ProbabilityClassifier
from bulkrna.heads.in_context import in_chunks
from bulkrna.predictor.storage.released.stack_experts import ReleasedExperts
from bulkrna.weights import Weights

_CHUNK_ROWS = 2048


class ReleasedStack(BaseEstimator):
    """The mean of a blend of the experts and of TabPFN's reading of that blend.

    Attributes:
        codings_: For each covariate, its mean and standard deviation, or its levels.
        blend_: Each expert's weight.
    """

    n_features_in_: int
    normaliser_: Normaliser
    codings_: list[np.ndarray]
    experts_: ReleasedExperts
    blend_: np.ndarray

    def __init__(self, weights: Weights | str | None = None, covariates: Sequence[str] = ()) -> None:
        self.weights = weights
        self.covariates = covariates

    def fit(self, X: Any, y: Any) -> NoReturn:
        raise InputError("This stack is from an earlier release, and only predicts: fit the method 'stack'.")

    def _output(self, X: Any) -> np.ndarray:
        covariates_mk = self._coded_covariates(X)

        def of_rows(rows: np.ndarray) -> np.ndarray:
            z_mg = self.normaliser_.transform(take_rows(X, rows))
            predictions_mce, components_mk, distance_m = self.experts_.predict(z_mg, covariates_mk[rows])
            return self._combine(predictions_mce, np.hstack([components_mk, covariates_mk[rows]]), distance_m)

        return in_chunks(of_rows, np.arange(len(covariates_mk)), _CHUNK_ROWS)

    def _combine(
        self, predictions_mce: np.ndarray, beside_mk: np.ndarray, distance_m: np.ndarray
    ) -> np.ndarray:
        raise NotImplementedError

    def _coded_covariates(self, X: Any) -> np.ndarray:
        obs = as_anndata(X).obs
        coded_mk = np.empty((len(obs), len(self.codings_)), dtype=np.float32)
        for index, (name, coding) in enumerate(zip(self.covariates, self.codings_, strict=True)):
            labels = as_labels(obs[resolve_column(obs, name, "--covariates")])
            if self.experts_.numeric_k[index]:
                z_m = (pd.to_numeric(labels, errors="coerce").astype(float) - coding[0]) / coding[1]
                coded_mk[:, index] = z_m.where(np.isfinite(z_m), 0).clip(-5, 5)
            else:
                code_m = pd.Index(coding).get_indexer(labels.fillna(""))
                coded_mk[:, index] = np.where(code_m < 0, np.nan, code_m)
        return coded_mk


class ReleasedStackRegressor(RegressorMixin, ReleasedStack):
    """The further a sample lies from the training data, the more it leans on the linear expert."""

    mean_: float
    scale_: float
    steady_gain_: float
    head_: Any

    def predict(self, X: Any) -> np.ndarray:
        return self._output(X) * self.scale_ + self.mean_

    def _combine(
        self, predictions_mce: np.ndarray, beside_mk: np.ndarray, distance_m: np.ndarray
    ) -> np.ndarray:
        blend_m1 = predictions_mce @ self.blend_
        near_m = (blend_m1[:, 0] + self.head_.predict(np.hstack([blend_m1, beside_mk]))) / 2
        steady_m = self.steady_gain_ * predictions_mce[:, 0, list(self.experts_.kernels).index("logs")]
        return (near_m + distance_m * steady_m) / (1 + distance_m)


class ReleasedStackClassifier(ProbabilityClassifier, ReleasedStack):
    """Each of `heads_` tells apart one of the `blocks_` of classes. `count_` is how many of each it saw."""

    classes_: np.ndarray
    share_: np.ndarray
    sharpness_: float
    count_: np.ndarray
    blocks_: list[np.ndarray]
    heads_: list[Any]

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._output(X)

    def _combine(
        self, predictions_mce: np.ndarray, beside_mk: np.ndarray, distance_m: np.ndarray
    ) -> np.ndarray:
        blend_mc = predictions_mce @ self.blend_
        indicator_mc = blend_mc * np.sqrt(self.share_ * (1 - self.share_)) + self.share_
        from_blend_mc = softmax(self.sharpness_ * indicator_mc - np.log(self.share_), axis=1)
        p_mc = np.zeros_like(blend_mc)
        for block, head in zip(self.blocks_, self.heads_, strict=True):
            p_mc[:, block] = head.predict_proba(np.hstack([blend_mc[:, block], beside_mk]))[:, : len(block)]
        p_mc = (p_mc + 1e-12) / np.maximum(self.count_, 1)
        p_mc /= p_mc.sum(axis=1, keepdims=True)
        unseen_mc = from_blend_mc * (self.count_ == 0)
        return (from_blend_mc + p_mc * (1 - unseen_mc.sum(axis=1, keepdims=True)) + unseen_mc) / 2
