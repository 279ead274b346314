"""Classes without an order, such as diagnoses. Scores are means over the classes that are present."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.base import is_classifier

from bulkrna.cohort.conditions import find_label
from bulkrna.errors import InputError, some
from bulkrna.options import LabelOptions, TargetOptions
from bulkrna.tasks import class_figures
from bulkrna.tasks.base import Drawing, Metric, Target, Task, class_table, labels_of
from bulkrna.tasks.class_odds import adjusted_odds, fit_odds
from bulkrna.tasks.events import Event

logger = logging.getLogger(__name__)

AUROC = Metric("auroc", "AUROC", chance=0.5, bounds=(0, 1))
BALANCED_ACCURACY = Metric("balanced_accuracy", "Balanced accuracy", bounds=(0, 1))
F1 = Metric("f1", "Macro F1", bounds=(0, 1))

_RATES = ("sensitivity", "specificity")
CONTROL = re.compile(
    r"(?i)(no|not|non|neg|negative|false|healthy|normal|control|ctrl|hc|benign|wt|wild)s?(\b|_)"
)


@dataclass(frozen=True)
class Classification(Task):
    """Classes, named by text.

    Attributes:
        positive: The class that is set against the rest, which are then called "not <class>".
        sensitivity: The least that its threshold must reach in training; or else `specificity`.
    """

    name = "classification"
    metrics: ClassVar[tuple[Metric, ...]] = (AUROC, BALANCED_ACCURACY, F1)

    positive: str | None = None
    sensitivity: float | None = None
    specificity: float | None = None

    @classmethod
    def claims(cls, obs: pd.DataFrame, column: str, options: TargetOptions) -> bool:
        return True

    @classmethod
    def read(cls, obs: pd.DataFrame, column: str, options: TargetOptions) -> Target:
        labels = labels_of(obs, column, options)
        y, positive = labels.dropna().to_numpy(dtype=str), options.positive
        if positive is not None:
            positive = find_label(labels, positive, "--positive")
            y = _against_rest(y == positive, positive)
        return Target(
            (column,), cls(positive, options.sensitivity, options.specificity), labels.notna().to_numpy(), y
        )

    def read_truth(self, obs: pd.DataFrame, column: str, options: LabelOptions, estimator: Any) -> Target:
        labels = labels_of(obs, column, options)
        if self.positive is None:
            return self._among(labels, [str(name) for name in estimator.classes_])
        positive_n = (labels.dropna().map(str.casefold) == self.positive.casefold()).to_numpy()
        if len(rest := labels.dropna()[~positive_n].unique()):
            logger.warning("Every other label counts as not %s: %s.", self.positive, some(sorted(rest), 20))
        return Target((column,), self, labels.notna().to_numpy(), _against_rest(positive_n, self.positive))

    def _among(self, labels: pd.Series, classes: Sequence[str]) -> Target:
        """Read labels as a model's classes, whatever their case."""
        column, labelled, labels = str(labels.name), labels.notna().to_numpy(), labels.dropna()
        by_case = labels.map(str.casefold).map({name.casefold(): name for name in classes})
        known = labels.where(labels.isin(classes), by_case)
        if known.isna().any():
            raise InputError(
                f"{column!r} holds {some(sorted(set(labels[known.isna()])))}, but the model knows "
                f"{some(classes, 12)}: rename or blank those labels."
            )
        return Target((column,), self, labelled, known.to_numpy(dtype=str))

    @np.errstate(divide="ignore", invalid="ignore")
    def weighted_scores(
        self, truth: np.ndarray, predicted: pd.DataFrame, weight_bn: np.ndarray
    ) -> dict[str, np.ndarray]:
        truth = np.asarray(truth).astype(str)
        is_nc = truth[:, None] == np.unique(truth)
        said_nc = predicted["prediction"].to_numpy(str)[:, None] == np.unique(truth)
        true_bc, said_bc, hit_bc = weight_bn @ is_nc, weight_bn @ said_nc, weight_bn @ (is_nc & said_nc)
        pairs = zip(is_nc.T, probabilities(np.unique(truth), predicted).T, strict=True)
        by_class = {
            AUROC: np.stack([weighted_auroc(is_n, p_n, weight_bn) for is_n, p_n in pairs], axis=1),
            BALANCED_ACCURACY: hit_bc / true_bc,
            F1: 2 * hit_bc / (true_bc + said_bc),
        }
        present_bc = true_bc > 0
        # With one class there is nothing to balance, and always naming that class would be perfect.
        n_present_b = np.where(present_bc.sum(axis=1) > 1, present_bc.sum(axis=1), np.nan)
        return {
            metric.key: np.where(present_bc, value_bc, 0).sum(axis=1) / n_present_b
            for metric, value_bc in by_class.items()
        }

    @property
    def metrics_between_studies(self) -> tuple[Metric, ...]:
        return AUROC, BALANCED_ACCURACY

    @property
    def class_of_interest(self) -> str | None:
        return self.positive

    @property
    def required_rates(self) -> dict[str, float]:
        return {name: least for name in _RATES if (least := getattr(self, name)) is not None}

    def settings(self) -> dict[str, Any]:
        others = {name: value for name, value in super().settings().items() if name not in _RATES}
        return others | self.required_rates

    def check_folds(self, target: Target, donors: np.ndarray, n_folds: int) -> None:
        per_class = pd.Series(donors).groupby(target.y).nunique()
        if len(small := per_class[per_class < n_folds]):
            fewer = f"pass --folds {small.min()}, or " if small.min() > 1 else ""
            raise InputError(
                f"Too few donors for {n_folds} folds in class {some(small.index)} of {target.name!r} "
                f"(as few as {small.min()}): {fewer}merge or blank those labels in the sample sheet."
            )

    def suits(self, estimator: Any) -> bool:
        return is_classifier(estimator)

    def as_numbers(self, y: np.ndarray) -> np.ndarray:
        return (np.asarray(y)[:, None] == np.unique(y)).astype(float)

    def predicted_numbers(self, y: np.ndarray, predicted: pd.DataFrame) -> np.ndarray:
        return probabilities(np.unique(y), predicted)

    def additive_columns(self, predicted: pd.DataFrame) -> pd.DataFrame:
        p = predicted.filter(regex="^p_").rename(columns=lambda name: name.removeprefix("p_"))
        shown = p if self.positive is None else p[[self.positive]]
        return logit(shown.clip(1e-6, 1 - 1e-6)).reset_index(drop=True)

    def predictions_from(self, y: np.ndarray, number_nk: np.ndarray) -> pd.DataFrame:
        return class_table(np.unique(y), number_nk)

    def label_numbers(self, y: np.ndarray, estimator: Any) -> np.ndarray:
        is_nc = np.asarray(y)[:, None] == estimator.classes_.astype(str)
        return np.where(is_nc.any(axis=1, keepdims=True), is_nc, np.nan)

    def fit_adjustment(
        self, truth: np.ndarray, predicted: pd.DataFrame, weight_n: np.ndarray, estimator: Any
    ) -> np.ndarray | None:
        is_nc = np.nan_to_num(self.label_numbers(truth, estimator)) * weight_n[:, None]
        p_nc = probabilities(estimator.classes_, predicted)
        return fit_odds(p_nc, is_nc, getattr(estimator, "class_shares_", None))

    def adjusted(self, predicted: pd.DataFrame, adjustment: np.ndarray, estimator: Any) -> pd.DataFrame:
        p_nc = adjusted_odds(probabilities(estimator.classes_, predicted), adjustment)
        table = class_table(estimator.classes_, p_nc).set_axis(predicted.index)
        if (threshold := getattr(estimator, "threshold_", None)) is not None and self.positive is not None:
            table["prediction"] = _against_rest(table[f"p_{self.positive}"] >= threshold, self.positive)
        return predicted.assign(**table)

    def prediction_columns(self, predicted: pd.DataFrame, y: np.ndarray | None = None) -> pd.DataFrame:
        if y is None:
            return predicted.filter(regex="^prediction$|^p_")
        return predicted.reindex(columns=["prediction", *(f"p_{name}" for name in np.unique(y))]).fillna(0.0)

    def calls(self, truth: np.ndarray, predicted: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({"truth": truth, "call": predicted["prediction"].to_numpy()}, predicted.index)

    def figures(self, name: str, truth: np.ndarray, predicted: pd.DataFrame) -> dict[str, Drawing]:
        classes = np.unique(truth)
        call = predicted["prediction"].to_numpy(str)
        confusion = {"confusion": partial(class_figures.confusion, truth, call)}
        if len(classes) < 2:
            return dict(confusion)
        shown = self._shown(classes)
        p_by_class = dict(zip(shown, probabilities(shown, predicted).T, strict=True))
        return {"ROC": partial(class_figures.roc, truth, call, p_by_class), **confusion}

    def events(self, truth: np.ndarray, predicted: pd.DataFrame) -> dict[str, Event]:
        shown, call = self._shown(np.unique(truth)), predicted["prediction"].to_numpy(str)
        return {
            name: Event.among(predicted, truth == name, p_n, call == name)
            for name, p_n in zip(shown, probabilities(shown, predicted).T, strict=True)
        }

    def _shown(self, classes: np.ndarray) -> list[str]:
        """Of two classes, each one's numbers mirror the other's, so only the cases' are given."""
        if len(classes) > 2:
            return classes.tolist()
        return [self.positive or max(classes.tolist(), key=lambda name: (not CONTROL.match(name), name))]


def probabilities(classes: Any, predicted: pd.DataFrame) -> np.ndarray:
    """Return a column for each class. One that the training rows lacked was given no probability."""
    return predicted.reindex(columns=[f"p_{name}" for name in classes]).fillna(0).to_numpy(float)


def weighted_auroc(positive_n: np.ndarray, p_n: np.ndarray, weight_bn: np.ndarray) -> np.ndarray:
    """The chance that a positive outranks a negative, with ties counting half."""
    order = np.argsort(p_n)
    _, tie_starts = np.unique(p_n[order], return_index=True)
    weight_bn, positive_n = weight_bn[:, order], positive_n[order]
    positives = np.add.reduceat(weight_bn * positive_n, tie_starts, axis=1)
    negatives = np.add.reduceat(weight_bn * ~positive_n, tie_starts, axis=1)
    outranked = np.cumsum(negatives, axis=1) - negatives / 2
    return (positives * outranked).sum(axis=1) / (positives.sum(axis=1) * negatives.sum(axis=1))


def _against_rest(positive_n: np.ndarray, positive: str) -> np.ndarray:
    return np.where(positive_n, positive, f"not {positive}")
