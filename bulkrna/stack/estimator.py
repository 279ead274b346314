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
from bulkrna.errors import InputError, some
from bulkrna.features.depth import evened
from bulkrna.heads.base import ProbabilityClassifier
from bulkrna.stack.blend import BalancedSoftmax, blend_weights
from bulkrna.stack.inputs import Inputs
from bulkrna.stack.recipes import RECIPES
from bulkrna.stack.target import Target
from bulkrna.stack.training import Training


class Stack(BaseEstimator):
    """Ridge experts read all genes, and are blended by what they said of held-out donors.

    A sample's prediction depends neither on the samples predicted with it nor on its study's label. The
    fitted stack holds weights on genes, and no sample's expression.

    Args:
        seed: Seeds the inner splits and every other random choice.
        covariates: Columns of `obs` to use as features. Fitting also reads the study, or else the tissue.
        experts: The names of the experts to blend. By default all.

    Attributes:
        blend_: The weight of each expert that has any, by name; `experts_` holds those experts.
        fixed_: The weights (f, c) that predict from the strata and covariates alone. Experts add to that.
    """

    def __init__(
        self, seed: int = 0, covariates: Sequence[str] = (), experts: Sequence[str] | None = None
    ) -> None:
        self.seed = seed
        self.covariates = covariates
        self.experts = experts

    def _fit(self, X: Any, y: Any, target: Target, groups: Any) -> tuple[np.ndarray, np.ndarray]:
        """Fit, and return the rows that inner splits held out, with their blended predictions (h, c)."""
        adata, n_targets = as_anndata(X), len(target.y_n)
        groups = np.arange(n_targets) if groups is None else np.asarray(groups)
        if not adata.n_obs == n_targets == len(groups):
            raise InputError(
                f"There are {adata.n_obs} samples, {n_targets} targets and {len(groups)} groups: give one "
                "target and one group per sample."
            )
        if unknown := set(self.experts or ()) - set(RECIPES):
            raise InputError(
                f"stack has no expert {some(sorted(unknown))}: choose from {', '.join(RECIPES)}."
            )
        donor_n = pd.factorize(groups, use_na_sentinel=False)[0]
        self.n_features_in_, self.inputs_ = adata.n_vars, Inputs(self.covariates, self.seed)
        recipes = {name: RECIPES[name] for name in self.experts or RECIPES}
        training = Training(self.inputs_, evened(adata, y), target, donor_n, recipes)

        held, fixed_hc = training.held, training.held_out_hce[..., 0]
        gains_hce = training.held_out_hce[..., 1:] - fixed_hc[..., None]
        n_independent = len(np.unique(np.c_[donor_n, target.y_n][held], axis=0)) * target.freedom
        trust_e = np.array(list(training.trusts.values()))
        weight_e = blend_weights(gains_hce, target.y_nc[held] - fixed_hc, trust_e, n_independent)
        self.blend_ = {
            name: float(weight) for name, weight in zip(training.trusts, weight_e, strict=True) if weight
        }
        self.fixed_, self.experts_ = training.fit(self.blend_)
        return held, fixed_hc + gains_hce @ weight_e

    def _blended(self, X: Any) -> np.ndarray:
        """Predict the standardised target."""
        check_is_fitted(self)
        # An array stays one, so that the normaliser checks its width and does not match names.
        X = X if isinstance(X, AnnData | pd.DataFrame) else as_anndata(X).X
        blends = [np.empty((0, self.fixed_.shape[1]))]
        for _, view, fixed_mf in self.inputs_.read(X):
            fixed_mc = fixed_mf @ self.fixed_
            gain_mc = sum(
                weight * (self.experts_[name].predict(view.z_ng, fixed_mf) - fixed_mc)
                for name, weight in self.blend_.items()
            )
            blends.append(fixed_mc + gain_mc)
        return np.concatenate(blends)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class StackRegressor(RegressorMixin, Stack):
    """`Stack` for a numeric target."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit to a cohort as read: an AnnData, DataFrame or array. Inner splits keep `groups` whole."""
        y_n = column_or_1d(y, warn=True).astype(float)
        assert_all_finite(y_n, input_name="y")
        self.mean_, self.scale_ = float(y_n.mean()), float(y_n.std())
        self._fit(X, y_n, Target.of_numbers((y_n - self.mean_) / (self.scale_ or 1)), groups)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._blended(X)[:, 0] * self.scale_ + self.mean_


class StackClassifier(ProbabilityClassifier, Stack):
    """`Stack` for classes. Its probabilities are those for a cohort with equally common classes."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit to a cohort as read: an AnnData, DataFrame or array. Inner splits keep `groups` whole."""
        self.fit_held_out(X, y, groups)
        return self

    def fit_held_out(self, X: Any, y: Any, groups: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Fit, and return some training rows with the probabilities that they got without their donors."""
        class_n = self._encode(column_or_1d(y, warn=True))
        if len(self.classes_) < 2:
            raise InputError(f"The target has one class, {some(self.classes_)}: add samples of another.")
        held, blend_hc = self._fit(X, self.classes_[class_n], Target.of_classes(class_n), groups)
        self.softmax_ = BalancedSoftmax().fit(blend_hc, class_n[held], np.bincount(class_n) / len(class_n))
        return held, self.softmax_.predict_proba(blend_hc)

    def predict_proba(self, X: Any) -> np.ndarray:
        blend_mc = self._blended(X)
        return self.softmax_.predict_proba(blend_mc)


def stack(task: str, weights: object = None, seed: int = 0, covariates: Sequence[str] = ()) -> Stack:
    """Return the unfitted stack for "regression" or "classification".

    Args:
        weights: Not read: the stack uses no pretrained weights.

    Example:
        >>> from bulkrna.cohort.simulation import simulate
        >>> cohort = simulate(n_samples=60, n_genes=100)
        >>> model = stack("regression").fit(cohort, cohort.obs["age"], cohort.obs["donor"])
        >>> model.predict(cohort[:3]).shape
        (3,)
    """
    estimator = {"regression": StackRegressor, "classification": StackClassifier}[task]
    return estimator(seed, (covariates,) if isinstance(covariates, str) else tuple(covariates))
