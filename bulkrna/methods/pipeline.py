"""The pipeline that every method is built on."""

from typing import Any, Self

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter


class Method(Pipeline):
    """A scikit-learn pipeline that hands the donors to each step whose `fit` takes `groups`.

    The first step reads the cohort as it is (an AnnData, DataFrame or array); the later ones get arrays.
    """

    def fit(self, X: Any, y: Any = None, groups: Any = None, **params: Any) -> Self:
        """Fit every step. Inner splits keep samples with equal `groups` together."""
        if groups is not None:
            takers = [name for name, step in self.steps if has_fit_parameter(step, "groups")]
            params |= {f"{name}__groups": groups for name in takers}
        return super().fit(X, y, **params)


def fit_with_groups(estimator: Any, X: Any, y: Any, groups: Any) -> Any:
    """Fit any estimator, giving it the donors if it takes them."""
    takes_groups = has_fit_parameter(estimator, "groups")
    return estimator.fit(X, y, groups=groups) if takes_groups else estimator.fit(X, y)
