"""Turning the methods that a user asks for into estimators ready to be cloned."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from sklearn.base import clone, is_classifier

from bulkrna.cohort.tags import first_step, reads_cohort
from bulkrna.errors import InputError, UnavailableError, some
from bulkrna.features.covariates import ClinicalFeatures
from bulkrna.features.normaliser import Normaliser
from bulkrna.heads.in_context import InContextHead
from bulkrna.keywords import takes
from bulkrna.methods.by_task import ByTask
from bulkrna.methods.calibrated import Calibrated
from bulkrna.methods.context import MethodContext
from bulkrna.methods.ordered import Ordered
from bulkrna.methods.pipeline import Method
from bulkrna.methods.subsampled import Subsampled
from bulkrna.methods.table import CLINICAL_ONLY, HEADS, build_method
from bulkrna.methods.with_covariates import WithCovariates
from bulkrna.options import MakeMethodOptions
from bulkrna.tasks import task_named
from bulkrna.weights import Weights

# For a task that is `learned_as` another: what turns that one's estimator into its own.
_FROM_LEARNED_AS = ByTask(ordinal=lambda s: partial(Ordered, order=s.task.order, seed=s.seed))
# Their estimators never read an AnnData, even as the first step of a `Method`.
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
        covariates: Use the run's covariates beside the genes.
        curve: Draws the score as a point of a line, and not on the leaderboard: `axis`, `series`, `at`.
    """

    name: str
    method: Any = None
    params: Mapping[str, Any] = field(default_factory=dict)
    max_rows: int | None = None
    optional: bool = False
    covariates: bool = True
    curve: Mapping[str, Any] | None = None

    @property
    def estimator_or_name(self) -> Any:
        return self.name if self.method is None else self.method

    @property
    def reads_genes(self) -> bool:
        return self.estimator_or_name not in ("metadata_only", CLINICAL_ONLY)

    def spelled(self) -> str | dict[str, Any]:
        """Return the form that `read_specs` reads back."""
        default = vars(MethodSpec(""))
        given = {key: value for key, value in vars(self).items() if value != default[key]}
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
            method=spec.estimator_or_name,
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
    estimator, learning = _built(spec.estimator_or_name, context)
    if unknown := set(spec.params) - set(known := estimator.get_params(deep=True)):
        options = [key for key in known if "__" in key] or known
        raise InputError(
            f"Method {spec.name!r} has no option {some(unknown)}: choose from {some(options, 30)}."
        )
    estimator.set_params(**spec.params)
    if not isinstance(spec.estimator_or_name, str) and _lacks_probabilities(estimator):
        raise InputError(
            f"Method {spec.name!r} has no predict_proba, and classes are scored by their probabilities: "
            "wrap it in scikit-learn's CalibratedClassifierCV."
        )
    if spec.covariates and spec.reads_genes and context.covariates:
        covariates, head = ClinicalFeatures(context.covariates), HEADS["ridge"](learning)
        estimator = WithCovariates(estimator, covariates, head, learning.task.name, context.seed)
    if learning.task != context.task:
        estimator = _FROM_LEARNED_AS(context)(estimator)
    estimator = context.task.prepare(estimator, for_scores=True)
    if spec.max_rows is not None:
        estimator = Subsampled(estimator, spec.max_rows, context.seed)
    positive = context.task.class_of_interest
    if is_classifier(estimator) and (for_model or positive is not None):
        estimator = Calibrated(estimator, positive, context.seed).set_params(**context.task.required_rates)
    return estimator


@takes(MakeMethodOptions)
def make_method(options: MakeMethodOptions) -> Any:
    """Return a method as an unfitted scikit-learn estimator.

    Example:
        >>> [name for name, _ in make_method("pca_ridge", "regression").steps]
        ['genes', 'pca', 'head']
    """
    return build_estimator(MethodSpec(options.name), MethodContext(task_named(options.task), options))


def _built(method: Any, context: MethodContext) -> tuple[Any, MethodContext]:
    """Return the estimator, and the context of the task that it is for: the one learned as, if it can."""
    learning = context
    if context.task.learned_as != context.task:
        learning = replace(context, task=context.task.learned_as)
    if not isinstance(method, str):
        return _reading_cohorts(clone(method)), learning if learning.task.suits(method) else context
    try:
        return build_method(method, learning), learning
    except UnavailableError:
        if learning is context:
            raise
        return build_method(method, context), context


def assumes_equal_classes(spec: MethodSpec, estimator: Any) -> bool:
    """Say whether a built classifier's probabilities are those for a cohort with equally common classes.

    In-context models follow the shares of their context, and a user's own estimator is taken at its word.
    """
    parts = [estimator, *estimator.get_params(deep=True).values()]
    if any(isinstance(part, Calibrated) for part in parts):
        return False
    if any(isinstance(part, Ordered | WithCovariates) for part in parts):
        return True
    return isinstance(spec.estimator_or_name, str) and not any(
        isinstance(part, InContextHead) for part in parts
    )


def weights_in(estimator: Any) -> list[Weights]:
    """List all pretrained weights inside an estimator, which every score of it names."""
    params = {} if estimator is None else estimator.get_params(deep=True)
    return list(dict.fromkeys(value for value in params.values() if isinstance(value, Weights)))


def _lacks_probabilities(estimator: Any) -> bool:
    if (
        not is_classifier(estimator)
        or hasattr(estimator, "predict_proba")
        or hasattr(estimator, "predict_table")
    ):
        return False
    # A StackingClassifier gets its default last step, and with it `predict_proba`, only when it is fitted.
    params = estimator.get_params(deep=True)
    return not any(key.endswith("final_estimator") and value is None for key, value in params.items())


def _reading_cohorts(estimator: Any) -> Any:
    """Put the normaliser before an estimator that expects numbers, and not a cohort as it was read."""
    first = first_step(estimator)
    # A `Method`, or a `predict_table`, is how users say that a class of their own reads cohorts.
    declared = isinstance(estimator, Method) or hasattr(first, "predict_table")
    is_own = not type(first).__module__.startswith((*_LIBRARIES, "bulkrna."))
    if reads_cohort(first) or (declared and is_own):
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
