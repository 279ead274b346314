"""The pipeline that every method is built on, and how donors reach the steps that want them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import pandas as pd
from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from bulkrna.features.depth import evened
from bulkrna.features.metadata import MetadataFeatures


class Method(Pipeline):
    """A scikit-learn pipeline that hands the donors to each step whose `fit` takes `groups`.

    The first step reads the cohort as it is (an AnnData, DataFrame or array); the later ones get arrays.
    Metadata routing does the handing, and nobody has to switch it on or declare a request.
    Where sequencing depth tracks the target, the steps are fitted on samples thinned until it does not.
    """

    def fit(self, X: Any, y: Any = None, groups: Any = None, **params: Any) -> Self:
        """Fit every step. Inner splits keep samples with equal `groups` together."""
        X = X if isinstance(self[0], MetadataFeatures) else evened(X, y)
        with _routing_groups(self, groups) as routed:
            return super().fit(X, y, **params, **routed)

    def get_metadata_routing(self) -> Any:
        with _groups_requested(self):
            return super().get_metadata_routing()

    @available_if(lambda method: hasattr(method[-1], "predict_table"))
    def predict_table(self, X: Any) -> pd.DataFrame:
        return self[-1].predict_table(self[:-1].transform(X) if len(self) > 1 else X)


def fit_with_groups(estimator: Any, X: Any, y: Any, groups: Any) -> Any:
    """Fit any estimator, giving the donors to it or to whichever parts of it take them.

    Like a `Method`, it gets no chance to learn the target from sequencing depth.
    """
    X = X if isinstance(estimator, Method) else evened(X, y)
    if has_fit_parameter(estimator, "groups"):
        return estimator.fit(X, y, groups=groups)
    with _routing_groups(estimator, groups) as routed:
        return estimator.fit(X, y, **routed)


@contextmanager
def _routing_groups(router: Any, groups: Any) -> Iterator[dict[str, Any]]:
    """Yield the keywords for a router's `fit`, with routing on if any part of it wants `groups`."""
    with _groups_requested(router):
        wanted = groups is not None and _wants_groups(router)
        with config_context(enable_metadata_routing=True if wanted else None):
            yield {"groups": groups} if wanted else {}


def _wants_groups(router: Any) -> bool:
    try:
        with config_context(enable_metadata_routing=True):
            return bool(get_routing_for_object(router).consumes("fit", ["groups"]))
    except NotImplementedError:  # from the few of scikit-learn's own that cannot route
        return False


@contextmanager
def _groups_requested(router: Any) -> Iterator[None]:
    """Request `groups` on behalf of the parts that have not said, and leave them as they were."""
    silent = [part for part in _takers(router) if "_metadata_request" not in vars(part)]
    with config_context(enable_metadata_routing=True):
        for part in silent:
            part.set_fit_request(groups=True)
    try:
        yield
    finally:
        for part in silent:
            vars(part).pop("_metadata_request", None)


def _takers(router: Any) -> Iterator[Any]:
    """Yield the outermost parts whose `fit` names `groups`."""
    for name, part in router.get_params(deep=True).items():
        if "__" in name or isinstance(part, type) or not hasattr(part, "fit"):
            continue
        if has_fit_parameter(part, "groups") and not isinstance(part, Pipeline):
            yield part
        elif hasattr(part, "get_params"):
            yield from _takers(part)
