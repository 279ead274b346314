"""The scikit-learn tag by which an estimator says that it reads a cohort as it is, and not plain numbers."""

from dataclasses import dataclass, fields
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags


@dataclass
class CohortTags(Tags):
    reads_cohort: bool = True


class CohortReader(BaseEstimator):
    """An estimator that takes an AnnData, DataFrame or array as it was read, so it needs no normaliser."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        return CohortTags(**{each.name: getattr(tags, each.name) for each in fields(tags)})


def first_step(estimator: Any) -> Any:
    return first_step(estimator[0]) if isinstance(estimator, Pipeline) else estimator


def reads_cohort(estimator: Any) -> bool:
    """Look for the tag on whatever gets the input, inside any pipelines and wrappers."""
    first = first_step(estimator)
    if getattr(first, "estimator", None) is not None:
        return reads_cohort(first.estimator)
    return hasattr(first, "__sklearn_tags__") and getattr(get_tags(first), "reads_cohort", False)
