"""The stack as a scikit-learn regressor and classifier."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.base import RegressorMixin
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.validation import check_is_fitted, column_or_1d

from bulkrna.cohort.matrix import as_anndata
from bulkrna.cohort.tags import CohortReader
from bulkrna.cores import only_lanes_if_small
from bulkrna.errors import InputError, some
from bulkrna.features.depth import evened
from bulkrna.heads.base import ProbabilityClassifier
from bulkrna.stack.blend import BalancedSoftmax, Link, blend_weights
from bulkrna.stack.inputs import Inputs
from bulkrna.stack.recipes import RECIPES
from bulkrna.stack.target import Target
from bulkrna.stack.training import Training


class Stack(CohortReader):
    """Ridge experts read all genes, and are blended by what they said of held-out donors.

    A sample's prediction depends neither on the samples predicted with it nor on its study's label. The
    fitted stack holds weights on genes, and no sample's expression.

    Args:
        seed: Seeds the inner splits and every other random choice.
        covariates: Columns of `obs` to use as features. Fitting also reads the study, or else the tissue.
        experts: The names of the experts to blend. By default all.

    Attributes:
        blend_: By name, each expert's weight for a familiar sample and for another lab's. `experts_` holds
            the experts that have any.
        fixed_: The weights (f, c) that predict from the strata and covariates alone. Experts add to that.
        luck_: What is taken off again (s, c), since sampling alone would make the strata differ by so much.
    """

    # How much of the blend goes to the steady experts for another lab's sample.
    caution: ClassVar[float]

    def __init__(
        self, seed: int = 0, covariates: Sequence[str] = (), experts: Sequence[str] | None = None
    ) -> None:
        self.seed = seed
        self.covariates = covariates
        self.experts = experts

    def _fit(self, X: Any, y: Any, target: Target, groups: Any) -> tuple[np.ndarray, np.ndarray, int]:
        """Fit. Return the held-out rows, their blended predictions (h, c), and how many are independent."""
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
        self.n_features_in_, self.inputs_ = adata.n_vars, Inputs(self.covariates)
        recipes = {name: RECIPES[name] for name in self.experts or RECIPES}
        training = Training(self.inputs_, evened(adata, y), target, donor_n, recipes, self.seed)

        held, fixed_hc = training.held, training.held_out_hce[..., 0]
        gains_hce = training.held_out_hce[..., 1:] - fixed_hc[..., None]
        left_hc = target.y_nc[held] - fixed_hc
        n_independent = len(np.unique(np.c_[donor_n, target.y_n][held], axis=0)) * target.freedom
        near_e = blend_weights(gains_hce, left_hc, np.array([*training.trusts.values()]), n_independent)
        steady_e = np.array([name in recipes and recipes[name].steady for name in training.trusts])
        far_e = near_e + self.caution * (steady_e / steady_e.sum() - near_e) if steady_e.any() else near_e
        weights = zip(training.trusts, near_e.tolist(), far_e.tolist(), strict=True)
        self.blend_ = {name: (near, far) for name, near, far in weights if near or far}
        self.fixed_, self.experts_ = training.fit(self.blend_)
        # Where a stratum's mean target is luck, new samples share only the part that the genes explain.
        unexplained = np.sum((left_hc - gains_hce @ near_e) ** 2) / (np.sum(left_hc**2) + 1e-12)
        self.luck_ = training.chance_sc * min(unexplained, 1)
        return held, fixed_hc + gains_hce @ near_e - training.member_hs @ self.luck_, n_independent

    def _blended(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Predict the standardised target (m, c), and say how foreign each sample is."""
        check_is_fitted(self)
        # An array stays one, so that the normaliser checks its width and does not match names.
        X = X if isinstance(X, AnnData | pd.DataFrame) else as_anndata(X).X
        blend_mc, foreign_m = np.empty((X.shape[0], self.fixed_.shape[1])), np.empty(X.shape[0])
        for rows, view, fixed_mf in self.inputs_.read(X):
            fixed_mc = fixed_mf @ self.fixed_
            blend_mc[rows], foreign_m[rows] = fixed_mc - view.member_ns @ self.luck_, view.foreign_n
            for name, (near, far) in self.blend_.items():
                gain_mc = self.experts_[name].predict(view.z_ng, fixed_mf) - fixed_mc
                blend_mc[rows] += (near + (far - near) * view.foreign_n[:, None]) * gain_mc
        return blend_mc, foreign_m

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class StackRegressor(RegressorMixin, Stack):
    """`Stack` for a numeric target."""

    # The steady experts predict too near the mean, which spoils a number but not a class.
    caution = 0

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit to a cohort as read: an AnnData, DataFrame or array. Inner splits keep `groups` whole."""
        y_n = column_or_1d(y, warn=True).astype(float)
        assert_all_finite(y_n, input_name="y")
        self.mean_, self.scale_ = float(y_n.mean()), float(y_n.std())
        z_n = (y_n - self.mean_) / (self.scale_ or 1)
        with only_lanes_if_small(len(y_n)):
            held, blend_hc, n_independent = self._fit(X, y_n, Target.of_numbers(z_n), groups)
        self.link_ = Link().fit(blend_hc[:, 0], z_n[held], n_independent)
        return self

    def predict(self, X: Any) -> np.ndarray:
        blend_mc, _ = self._blended(X)
        return self.link_.predict(blend_mc[:, 0]) * self.scale_ + self.mean_


class StackClassifier(ProbabilityClassifier, Stack):
    """`Stack` for classes. Its probabilities are those for a cohort with equally common classes."""

    caution = 0.7

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit to a cohort as read: an AnnData, DataFrame or array. Inner splits keep `groups` whole."""
        self.fit_held_out(X, y, groups)
        return self

    def fit_held_out(self, X: Any, y: Any, groups: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Fit, and return some training rows with the probabilities that they got without their donors."""
        class_n = self._encode(column_or_1d(y, warn=True))
        if len(self.classes_) < 2:
            raise InputError(f"The target has one class, {some(self.classes_)}: add samples of another.")
        with only_lanes_if_small(len(class_n)):
            held, blend_hc, _ = self._fit(X, self.classes_[class_n], Target.of_classes(class_n), groups)
        self.softmax_ = BalancedSoftmax().fit(blend_hc, class_n[held], np.bincount(class_n) / len(class_n))
        return held, self.softmax_.predict_proba(blend_hc)

    def predict_proba(self, X: Any) -> np.ndarray:
        blend_mc, foreign_m = self._blended(X)
        return self.softmax_.predict_proba(blend_mc, foreign_m)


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
