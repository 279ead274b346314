"""Turning the methods that a user asks for into estimators ready to be cloned."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline

from bulkrna.errors import InputError, some
from bulkrna.features.normaliser import Normaliser
from bulkrna.methods.calibrated import Calibrated
from bulkrna.methods.context import MethodContext
from bulkrna.methods.pipeline import Method
from bulkrna.methods.subsampled import Subsampled
from bulkrna.methods.table import build_method
from bulkrna.weights import Weights

_COHORT_READERS = ("bulkrna.encoders", "bulkrna.features", "bulkrna.methods", "bulkrna.stack")
_LIBRARIES = ("sklearn.", "xgboost.", "lightgbm.", "tabpfn.")


@dataclass(frozen=True)
class MethodSpec:
    """One row of the leaderboard, as a config file spells it.

    Attributes:
        name: The label of its scores.
        method: A name from the method table (by default `name`), or a scikit-learn estimator.
        params: Passed to the estimator's `set_params`, such as `genes__n_genes: 100`.
        max_rows: Train on at most this many rows.
        optional: Missing weights leave the method "not run" without failing the run.
        curve: Draws the score as a point of a line, and not on the leaderboard: `axis`, `series`, `at`.
    """

    name: str
    method: Any = None
    params: Mapping[str, Any] = field(default_factory=dict)
    max_rows: int | None = None
    optional: bool = False
    curve: Mapping[str, Any] | None = None

    @property
    def reads_genes(self) -> bool:
        return "metadata_only" not in (self.name, self.method)

    def spelled(self) -> str | dict[str, Any]:
        """Return the form that `read_specs` reads back."""
        given = {
            key: value for key, value in vars(self).items() if value is not None and value not in (False, {})
        }
        if not isinstance(self.method, str | None):
            given["method"] = " ".join(repr(self.method).split())
        return given if len(given) > 1 else self.name


def read_specs(methods: Any) -> list[MethodSpec]:
    """Read "a,b", a list of names or of mappings with the fields of `MethodSpec`, or {name: estimator}."""
    if isinstance(methods, str):
        methods = [name.strip() for name in methods.split(",") if name.strip()]
    elif isinstance(methods, Mapping):
        methods = [MethodSpec(name, method) for name, method in methods.items()]
    specs = [_read_spec(method) for method in methods]
    names = [spec.name for spec in specs]
    if not names:
        raise InputError("No method was named: pass --methods a,b or leave it out for the defaults.")
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(f"Method {some(sorted(repeated))} is named twice: give each its own name.")
    return specs


def along_labelled_samples(specs: Iterable[MethodSpec], sizes: Iterable[int]) -> list[MethodSpec]:
    """Return each spec again for each number of labelled training samples."""
    return [
        replace(
            spec,
            name=f"{spec.name}@{size}",
            method=spec.name if spec.method is None else spec.method,
            max_rows=size,
            curve={"axis": "labelled samples", "series": spec.name, "at": size},
        )
        for spec in specs
        for size in sizes
    ]


def build_estimator(spec: MethodSpec, context: MethodContext, for_model: bool = False) -> Any:
    """Build a method. A classifier is calibrated for a saved model, or if it needs a threshold.

    Raises:
        UnavailableError: If it does not serve the task, or needs something that cannot be had here.
    """
    method = spec.name if spec.method is None else spec.method
    estimator = build_method(method, context) if isinstance(method, str) else _reading_cohorts(clone(method))
    if unknown := set(spec.params) - set(known := estimator.get_params(deep=True)):
        options = [key for key in known if "__" in key] or known
        raise InputError(
            f"Method {spec.name!r} has no option {some(unknown)}: choose from {some(options, 30)}."
        )
    estimator.set_params(**spec.params)
    if spec.max_rows is not None:
        estimator = Subsampled(estimator, spec.max_rows, context.seed)
    positive = context.task.class_of_interest
    if is_classifier(estimator) and (for_model or positive is not None):
        estimator = Calibrated(estimator, positive, context.seed)
    return estimator


def weights_in(estimator: Any) -> list[Weights]:
    """List all pretrained weights inside an estimator, which every score of it names."""
    params = {} if estimator is None else estimator.get_params(deep=True)
    return list(dict.fromkeys(value for value in params.values() if isinstance(value, Weights)))


def _reading_cohorts(estimator: Any) -> Any:
    """Put the normaliser before an estimator that expects numbers, and not a cohort as it was read."""
    first = estimator
    while isinstance(first, Pipeline):
        first = first[0]
    homes = [base.__module__ for base in type(first).__mro__]
    # A `Method`, or a `predict_table`, is how users say that a class of their own reads cohorts.
    declared = isinstance(estimator, Method) and not homes[0].startswith(_LIBRARIES)
    if declared or hasattr(first, "predict_table") or any(home.startswith(_COHORT_READERS) for home in homes):
        return estimator
    return Method([("genes", Normaliser()), ("head", estimator)])


def _read_spec(method: Any) -> MethodSpec:
    if isinstance(method, MethodSpec):
        return method
    if isinstance(method, str):
        return MethodSpec(method)
    keys = MethodSpec.__dataclass_fields__.keys()
    if isinstance(method, Mapping) and "name" in method and method.keys() <= keys:
        return MethodSpec(**method)
    raise InputError(f"Cannot read method {method!r}: give a name, or a mapping with {', '.join(keys)}.")
