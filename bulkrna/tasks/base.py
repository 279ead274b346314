"""What every kind of target must say about itself.

Axes: n samples, k columns that stand for a target, b weightings of the samples.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from bulkrna.cohort.metadata import as_labels, resolve_column
from bulkrna.cohort.splits import target_strata
from bulkrna.errors import InputError, some
from bulkrna.keywords import Options, flag_of
from bulkrna.options import LabelOptions, TargetOptions
from bulkrna.tasks.events import Event

logger = logging.getLogger(__name__)

# Draws on matplotlib axes, which the report makes and styles, and returns the numbers drawn.
Drawing = Callable[[Any], pd.DataFrame | None]
TASKS: dict[str, type["Task"]] = {}

# Two samples in different folds each help to predict the other, so a chance likeness counts twice.
CROSS_VALIDATION_VARIANCE = 2


@dataclass(frozen=True)
class Metric:
    """One score.

    Attributes:
        key: Its column in `scores.csv`; `label` is its name for readers.
        direction: 1 if more is better, -1 if less is.
        chance: What a method that knows nothing scores, if that is one number.
        bounds: The values that it can take. From 0 to 1 makes it a share, whose interval allows for luck
            even when no sample was wrong.
    """

    key: str
    label: str
    direction: int = 1
    chance: float | None = None
    bounds: tuple[float, float] = (-np.inf, np.inf)


@dataclass(frozen=True)
class Target:
    """The phenotype to predict.

    Attributes:
        columns: The columns of the sample sheet that hold it, all hidden from methods. The first names it.
        labelled: For each sample of the sheet, whether it has a value.
        y: The values of the labelled samples, in the form that the task's estimators take.
    """

    columns: tuple[str, ...]
    task: "Task"
    labelled: np.ndarray
    y: np.ndarray

    @property
    def name(self) -> str:
        return self.columns[0]


@dataclass(frozen=True)
class Task:
    """A kind of target. A subclass with a `name` is registered, and its fields are saved with a model.

    Heads that serve a task also serve its subclasses. The defaults here suit a single number.

    Attributes:
        metrics: The first ranks methods, and needs a level of chance.
        precedence: Without `--task`, the kind with the highest that `claims` a target reads it.
        own_options: Options that mean nothing for other kinds, which refuse them.
        scored_within_folds: Predictions of different folds are not comparable, so scores are their mean.
        has_intervals: A saved model gives `lower` and `upper`, from its out-of-fold errors.
        has_residuals: A prediction less the truth means something, so groups can be compared by it.
        events_remark: What a reader must know of how its `events` are made.
    """

    name: ClassVar[str]
    metrics: ClassVar[tuple[Metric, ...]]
    precedence: ClassVar[int] = 0
    own_options: ClassVar[tuple[str, ...]] = ()
    scored_within_folds: ClassVar[bool] = False
    has_intervals: ClassVar[bool] = False
    has_residuals: ClassVar[bool] = False
    events_remark: ClassVar[str] = ""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            TASKS[cls.name] = cls

    @classmethod
    def claims(cls, obs: pd.DataFrame, column: str, options: TargetOptions) -> bool:
        """Say whether a target is plainly of this kind, or raise `InputError` if it might be."""
        return False

    @classmethod
    def read(cls, obs: pd.DataFrame, column: str, options: TargetOptions) -> Target:
        """Read and check a target."""
        raise NotImplementedError

    def read_truth(self, obs: pd.DataFrame, column: str, options: LabelOptions, estimator: Any) -> Target:
        """Read a new cohort's target in the terms of a fitted estimator of this task."""
        return self.read(obs, column, TargetOptions(**options.values_of(LabelOptions)))

    @classmethod
    def check_options(cls, options: Options) -> None:
        """Refuse an option that is for another kind of target."""
        for kind in TASKS.values():
            for name in set(kind.own_options) - set(cls.own_options):
                if getattr(options, name, None):
                    raise InputError(f"{flag_of(name)} is for {kind.name}, and this is {cls.name}: drop it.")

    def at(self, horizons: Sequence[float]) -> "Task":
        """Return the task with the times that predictions are wanted for, if it has any."""
        return self

    def prepare(self, estimator: Any, for_scores: bool) -> Any:
        """Return an estimator, fitted or not, set to give the columns for users, or those for scores."""
        return estimator

    def weighted_scores(
        self, truth: np.ndarray, predicted: pd.DataFrame, weight_bn: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return each metric once for each row of sample weights. A score that is undefined is NaN."""
        raise NotImplementedError

    def score(self, truth: np.ndarray, predicted: pd.DataFrame) -> dict[str, float]:
        """Score a `predict_table`."""
        scores = self.weighted_scores(truth, predicted, np.ones((1, len(truth))))
        return {key: float(value_b[0]) for key, value_b in scores.items()}

    def further_scores(self, truth: np.ndarray, predicted: pd.DataFrame) -> dict[str, float]:
        """Return more columns for `scores.csv`, from all predictions with their `donor` and `fold`."""
        return {}

    def summary(self, y: np.ndarray) -> str:
        """Say in a few words how the target was read."""
        return self.name

    @property
    def metrics_between_studies(self) -> tuple[Metric, ...]:
        """The scores that mean the same in every study. The first ranks methods when studies are held out."""
        return self.metrics[:1]

    @property
    def learned_as(self) -> "Task":
        """The task whose heads fit this one, where they can."""
        return self

    @property
    def metric_labels(self) -> dict[str, str]:
        return {metric.key: metric.label for metric in self.metrics}

    def settings(self) -> dict[str, Any]:
        """Return the plain values that `task_named` makes this task from."""
        return asdict(self)

    def strata(self, y: np.ndarray) -> np.ndarray:
        """Return labels that folds should balance."""
        return target_strata(y)

    def check_folds(self, target: Target, donors: np.ndarray, n_folds: int) -> None:
        """Refuse a target that is too thin for so many folds."""

    def can_learn_from(self, y: np.ndarray) -> bool:
        return len(np.unique(y)) > 1

    def suits(self, estimator: Any) -> bool:
        """Say whether a user's own estimator could be one for this task."""
        return not is_classifier(estimator)

    def is_finite(self, predicted: pd.DataFrame) -> bool:
        given = predicted.filter(items=self.prediction_columns(predicted).columns)
        return bool(np.isfinite(given.select_dtypes("number")).all(axis=None))

    def as_numbers(self, y: np.ndarray) -> np.ndarray:
        """Return numbers (n, k) that good predictions rise with, for whatever needs a target as numbers."""
        return np.asarray(y, dtype=float)[:, None]

    def predicted_numbers(self, y: np.ndarray, predicted: pd.DataFrame) -> np.ndarray:
        """Return the columns (n, k) of a `predict_table` that go with those of `as_numbers(y)`."""
        return predicted[["prediction"]].to_numpy(float)

    def additive_columns(self, predicted: pd.DataFrame) -> pd.DataFrame:
        """Return a `predict_table` on the scale where effects add up: a column "", or one a class."""
        return pd.DataFrame({"": predicted["prediction"].to_numpy(float)})

    def predicted_name(self, target: str) -> str:
        """Name what `as_numbers` and `additive_columns` rise with."""
        return target

    def predictions_from(self, y: np.ndarray, number_nk: np.ndarray) -> pd.DataFrame:
        """Turn estimates of `as_numbers(y)` into a table that the first metric can be scored on."""
        return pd.DataFrame({"prediction": number_nk[:, 0]})

    def label_numbers(self, y: np.ndarray, estimator: Any) -> np.ndarray:
        """Return `as_numbers` of a few new labels in a fitted estimator's terms. A row of NaN is unused."""
        return self.as_numbers(y)

    def fit_adjustment(
        self, truth: np.ndarray, predicted: pd.DataFrame, weight_n: np.ndarray, estimator: Any
    ) -> np.ndarray | None:
        """Learn from a new lab's few labelled samples how to correct its `predict_table`s, if at all."""
        return None

    def adjusted(self, predicted: pd.DataFrame, adjustment: np.ndarray, estimator: Any) -> pd.DataFrame:
        """Correct each row of a `predict_table` by what `fit_adjustment` returned."""
        raise NotImplementedError

    def truth_columns(self, y: np.ndarray) -> dict[str, np.ndarray]:
        """Return the target as `predictions.csv` has it."""
        return {"truth": y}

    def prediction_columns(self, predicted: pd.DataFrame, y: np.ndarray | None = None) -> pd.DataFrame:
        """Return those columns of a `predict_table` that are the prediction, and not a method's details.

        Given the cohort's `y`, they are the same columns for every method.
        """
        return predicted[["prediction"]]

    def calls(self, truth: np.ndarray, predicted: pd.DataFrame) -> pd.DataFrame | None:
        """If a prediction names a class, return each sample's `truth` and `call`."""
        return None

    @property
    def class_of_interest(self) -> str | None:
        """The class whose sensitivity and specificity are reported, if the user has named one."""
        return None

    @property
    def required_rates(self) -> dict[str, float]:
        """The sensitivity or specificity that the threshold of that class must reach, if either."""
        return {}

    def events(self, truth: np.ndarray, predicted: pd.DataFrame) -> dict[str, Event]:
        """Return, by name, the yes-or-no questions that a `predict_table` with `donor` gives chances of."""
        return {}

    def value_range(self, y: np.ndarray) -> list[float] | None:
        """Return the lowest and highest value, if the target has an order."""
        return None

    def colouring(self, y: np.ndarray) -> np.ndarray:
        """Return floats or labels to colour a plot of the samples by."""
        return y

    def figures(self, name: str, truth: np.ndarray, predicted: pd.DataFrame) -> dict[str, Drawing]:
        """Return one method's figures by their captions, the main one first.

        Args:
            name: The target's.
            predicted: A `predict_table`, which may have each sample's `donor` and `fold` too.
        """
        return {}


def task_named(name: "str | Task", **settings: Any) -> Task:
    return name if isinstance(name, Task) else _kind_named(name)(**settings)


def read_target(obs: pd.DataFrame, column: str, options: TargetOptions | None = None) -> Target:
    """Read a target column as the kind that `options.task` names, or that it is. Blanks are left out.

    Raises:
        InputError: If the column is missing or constant, or could be read in two ways.
    """
    options, column = options or TargetOptions(), resolve_column(obs, column, "--target")
    if (labels := labels_of(obs, column, options).dropna()).nunique() < 2:
        held = f"only the value {labels.iloc[0]!r}" if len(labels) else "no values"
        raise InputError(f"Target {column!r} holds {held}: choose a --target that varies between samples.")
    if options.task is None:
        kinds = sorted(TASKS.values(), key=lambda kind: -kind.precedence)
        kind = next(kind for kind in kinds if kind.claims(obs, column, options))
    else:
        kind = _kind_named(options.task)
    kind.check_options(options)
    target = kind.read(obs, column, options)
    if options.positive is not None and target.task.class_of_interest is None:
        raise InputError(f"--positive names a class, and a target for {kind.name} has none: drop one.")
    asked = [flag_of(name) for name in ("sensitivity", "specificity") if getattr(options, name)]
    if len(asked) > 1:
        raise InputError("One threshold cannot promise both --sensitivity and --specificity: drop one.")
    if asked and target.task.class_of_interest is None:
        raise InputError(f"{asked[0]} sets the threshold of one class: name that class with --positive.")
    if options.order and "order" not in target.task.settings():
        raise InputError(f"--order is for ordered classes, and cannot go with {kind.name}: drop one.")
    if not target.labelled.all():
        logger.info("Left out %d of %d samples that have no %r.", (~target.labelled).sum(), len(obs), column)
    return target


def labels_of(obs: pd.DataFrame, column: str, options: LabelOptions) -> pd.Series:
    """Return a target column as text, with NaN for blanks and for the user's codes for missing."""
    labels = as_labels(obs[column])
    codes = pd.Series([code for code in options.missing_codes if code.lower() != "none"], dtype=object)
    coded_numbers = pd.to_numeric(codes, errors="coerce").dropna()
    return labels.mask(labels.isin(codes) | pd.to_numeric(labels, errors="coerce").isin(coded_numbers))


def predict_table(estimator: Any, X: Any) -> pd.DataFrame:
    """Return a fitted estimator's `prediction` and, for a classifier, a `p_<class>` column per class.

    An estimator with more to say about each sample gives its own `predict_table`, with further columns.
    """
    if hasattr(estimator, "predict_table"):
        return estimator.predict_table(X)
    if not is_classifier(estimator):
        return pd.DataFrame({"prediction": np.asarray(estimator.predict(X), dtype=float).ravel()})
    return class_table(estimator.classes_, estimator.predict_proba(X))


def class_table(classes: np.ndarray, p_nc: np.ndarray) -> pd.DataFrame:
    """Lay out class probabilities as a `predict_table`."""
    classes, p_nc = np.asarray(classes).astype(str), np.asarray(p_nc, dtype=float)
    table = pd.DataFrame(p_nc, columns=[f"p_{name}" for name in classes])
    table.insert(0, "prediction", classes[p_nc.argmax(axis=1)])
    return table


def _kind_named(name: str) -> type[Task]:
    if name not in TASKS:
        raise InputError(f"Unknown --task {name!r}: choose from {some(sorted(TASKS), len(TASKS))}.")
    return TASKS[name]
