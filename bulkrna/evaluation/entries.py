"""Turning the methods that a user asks for into estimators ready to be cloned."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline

from bulkrna.errors import InputError, UnavailableError, some
from bulkrna.features.normaliser import Normaliser
from bulkrna.methods.calibrated import Calibrated
from bulkrna.methods.pipeline import Method
from bulkrna.methods.setup import Setup
from bulkrna.methods.subsampled import Subsampled
from bulkrna.methods.table import build_method
from bulkrna.weights import Weights

_COHORT_READERS = ("bulkrna.encoders", "bulkrna.features", "bulkrna.methods", "bulkrna.stack")
_LIBRARIES = ("sklearn.", "xgboost.", "lightgbm.", "tabpfn.")


@dataclass(frozen=True)
class Choice:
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

    def spelled(self) -> str | dict[str, Any]:
        """Return the form that `read_choices` reads back."""
        given = {
            key: value for key, value in vars(self).items() if value is not None and value not in (False, {})
        }
        if not isinstance(self.method, str | None):
            given["method"] = " ".join(repr(self.method).split())
        return given if len(given) > 1 else self.name


@dataclass(frozen=True)
class Entry:
    """A choice with its estimator or, if that cannot be had here, the reason."""

    choice: Choice
    estimator: Any = None
    unavailable: str = ""

    @property
    def name(self) -> str:
        return self.choice.name

    @property
    def weights(self) -> list[Weights]:
        """All pretrained weights inside the estimator, which every score of it names."""
        params = {} if self.estimator is None else self.estimator.get_params(deep=True)
        return list(dict.fromkeys(value for value in params.values() if isinstance(value, Weights)))


def read_choices(methods: Any) -> list[Choice]:
    """Read "a,b", a list of names or of mappings with the fields of `Choice`, or {name: estimator}."""
    if isinstance(methods, str):
        methods = [name.strip() for name in methods.split(",") if name.strip()]
    elif isinstance(methods, Mapping):
        methods = [Choice(name, method) for name, method in methods.items()]
    choices = [_read_choice(method) for method in methods]
    names = [choice.name for choice in choices]
    if not names:
        raise InputError("No method was named: pass --methods a,b or leave it out for the defaults.")
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(f"Method {some(sorted(repeated))} is named twice: give each its own name.")
    return choices


def along_labelled_samples(choices: Iterable[Choice], sizes: Iterable[int]) -> list[Choice]:
    """Return each choice again for each number of labelled training samples."""
    return [
        replace(
            choice,
            name=f"{choice.name}@{size}",
            method=choice.name if choice.method is None else choice.method,
            max_rows=size,
            curve={"axis": "labelled samples", "series": choice.name, "at": size},
        )
        for choice in choices
        for size in sizes
    ]


def build_entry(choice: Choice, setup: Setup, calibrate: bool = False, positive: str | None = None) -> Entry:
    """Build a choice. A classifier is calibrated if asked, or if it needs a threshold for `positive`."""
    method = choice.name if choice.method is None else choice.method
    try:
        estimator = (
            build_method(method, setup) if isinstance(method, str) else _reading_cohorts(clone(method))
        )
    except UnavailableError as error:
        return Entry(choice, unavailable=str(error))
    if unknown := set(choice.params) - set(known := estimator.get_params(deep=True)):
        options = [key for key in known if "__" in key] or known
        raise InputError(
            f"Method {choice.name!r} has no option {some(unknown)}: choose from {some(options, 30)}."
        )
    estimator.set_params(**choice.params)
    if choice.max_rows is not None:
        estimator = Subsampled(estimator, choice.max_rows, setup.seed)
    if is_classifier(estimator) and (calibrate or positive is not None):
        estimator = Calibrated(estimator, positive, setup.seed)
    return Entry(choice, estimator)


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


def _read_choice(method: Any) -> Choice:
    if isinstance(method, Choice):
        return method
    if isinstance(method, str):
        return Choice(method)
    keys = Choice.__dataclass_fields__.keys()
    if isinstance(method, Mapping) and "name" in method and method.keys() <= keys:
        return Choice(**method)
    raise InputError(f"Cannot read method {method!r}: give a name, or a mapping with {', '.join(keys)}.")
