"""The stack as a scikit-learn regressor and classifier."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.validation import check_is_fitted, column_or_1d

from bulkrna.cohort.matrix import as_anndata
from bulkrna.errors import InputError
from bulkrna.heads.base import ProbabilityClassifier
from bulkrna.stack.combiner import ClassCombiner, Combiner, NumberCombiner
from bulkrna.stack.tables import Target
from bulkrna.weights import Weights, resolve_weights


class Stack(BaseEstimator):
    """Experts read all genes, and TabPFN and a blend read what they said of held-out donors.

    A sample's prediction does not depend on the samples predicted with it.

    Args:
        weights: TabPFN's weights, as `resolve_weights` takes or returns them.
        seed: Seeds the inner splits and every other random choice.
        covariates: Columns of `obs` to use as features. No other column is read.

    Attributes:
        experts_: The first level. It holds the normalised genes of up to 5,000 training samples.
        combiner_: The second level.
    """

    combiner: type[Combiner]

    def __init__(
        self, weights: Weights | str | None = None, seed: int = 0, covariates: Sequence[str] = ()
    ) -> None:
        self.weights = weights
        self.seed = seed
        self.covariates = covariates

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit to a cohort as read: an AnnData, DataFrame or array. Inner splits keep `groups` whole."""
        from bulkrna.stack.experts import experts_for  # imports torch

        adata, y = as_anndata(X), column_or_1d(y, warn=True)
        groups = np.arange(len(y)) if groups is None else np.asarray(groups)
        if not adata.n_obs == len(y) == len(groups):
            raise InputError(
                f"There are {adata.n_obs} samples, {len(y)} targets and {len(groups)} groups: give one "
                "target and one group per sample."
            )
        target, donor_n = self.target(y), pd.factorize(groups, use_na_sentinel=False)[0]
        self.n_features_in_ = adata.n_vars
        self.experts_ = experts_for(len(y), self.seed, self.covariates).fit(adata, target, donor_n)
        self.combiner_ = self.combiner(self.weights, self.seed)
        self.combiner_.fit(self.experts_.held_out(), target.take(self.experts_.rows_))
        return self

    def target(self, y_n: np.ndarray) -> Target:
        """Encode the training target, and keep what is needed to decode predictions."""
        raise NotImplementedError

    def _combined(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        # An array stays one, so that the normaliser checks its width and does not match names.
        X = X if isinstance(X, AnnData | pd.DataFrame) else as_anndata(X).X
        return self.combiner_.predict(self.experts_.opinions(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class StackRegressor(RegressorMixin, Stack):
    """`Stack` for a numeric target."""

    combiner = NumberCombiner

    def predict(self, X: Any) -> np.ndarray:
        return self._combined(X) * self.scale_ + self.mean_

    def target(self, y_n: np.ndarray) -> Target:
        y_n = y_n.astype(float)
        assert_all_finite(y_n, input_name="y")
        self.mean_, self.scale_ = float(y_n.mean()), float(y_n.std())
        return Target.of_numbers((y_n - self.mean_) / (self.scale_ or 1))


class StackClassifier(ProbabilityClassifier, Stack):
    """`Stack` for classes. Its probabilities are those for a cohort with equally common classes."""

    combiner = ClassCombiner

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._combined(X)

    def target(self, y_n: np.ndarray) -> Target:
        class_n = self._encode(y_n)
        if len(self.classes_) < 2:
            raise InputError(f"The target has one class, {self.classes_[0]}: add samples of another.")
        return Target.of_classes(class_n)


def stack(
    task: str, weights: Weights | str | None = None, seed: int = 0, covariates: Sequence[str] = ()
) -> Stack:
    """Return the unfitted stack for "regression" or "classification", with its weights resolved.

    Example:
        >>> from bulkrna.cohort.simulation import simulate
        >>> cohort = simulate(n_samples=60, n_genes=100)
        >>> model = stack("regression", "bundled").fit(cohort, cohort.obs["age"], cohort.obs["donor"])
        >>> model.predict(cohort[:3]).shape
        (3,)
    """
    estimator = {"regression": StackRegressor, "classification": StackClassifier}[task]
    columns = (covariates,) if isinstance(covariates, str) else tuple(covariates)
    return estimator(resolve_weights(weights), seed, columns)
