"""Classes with an order, such as stages. A prediction has the columns of classes, and an `expected` grade."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bulkrna.cohort.conditions import find_label
from bulkrna.errors import InputError, some
from bulkrna.options import LabelOptions, TargetOptions
from bulkrna.tasks import class_figures
from bulkrna.tasks.base import Drawing, Metric, Target, Task, labels_of
from bulkrna.tasks.classification import Classification, probabilities
from bulkrna.tasks.events import Event
from bulkrna.tasks.grades import recognised_order, without_unassessed
from bulkrna.tasks.regression import Regression, refuse_missing_codes

SPEARMAN = Metric("spearman", "Rank correlation", chance=0.0, bounds=(-1, 1))
KAPPA = Metric("kappa", "Weighted kappa", bounds=(-1, 1))

_MOST_GRADES = 30
_MOST_CUTS = 6


@dataclass(frozen=True)
class Ordinal(Classification):
    """Grades, which methods learn as the numbers 0, 1, 2...

    Attributes:
        order: The labels, from lowest to highest.
    """

    name = "ordinal"
    metrics = (SPEARMAN, KAPPA, *Classification.metrics)
    precedence = 2

    order: Sequence[str] = ()

    @classmethod
    def claims(cls, obs: pd.DataFrame, column: str, options: TargetOptions) -> bool:
        if options.order:
            return True
        return options.positive is None and bool(
            recognised_order(without_unassessed(labels_of(obs, column, options)).dropna(), column)
        )

    @classmethod
    def read(cls, obs: pd.DataFrame, column: str, options: TargetOptions) -> Target:
        labels = without_unassessed(labels_of(obs, column, options))
        task = cls(
            order=tuple(_given_order(labels, options) if options.order else _own_order(labels, options))
        )
        return Target((column,), task, labels.notna().to_numpy(), labels.dropna().to_numpy(dtype=str))

    def read_truth(self, obs: pd.DataFrame, column: str, options: LabelOptions, estimator: Any) -> Target:
        return self._among(without_unassessed(labels_of(obs, column, options)), self.order)

    @np.errstate(divide="ignore", invalid="ignore")
    def weighted_scores(
        self, truth: np.ndarray, predicted: pd.DataFrame, weight_bn: np.ndarray
    ) -> dict[str, np.ndarray]:
        grade_n, called_n = self.grades(truth), self.grades(predicted["prediction"])
        true_bn, guess_bn = (_weighted_ranks(x_n, weight_bn) for x_n in (grade_n, self._expected(predicted)))
        spearman_b = (weight_bn * true_bn * guess_bn).sum(axis=1) / np.sqrt(
            (weight_bn * true_bn**2).sum(axis=1) * (weight_bn * guess_bn**2).sum(axis=1)
        )
        share_bn = weight_bn / weight_bn.sum(axis=1, keepdims=True)
        by_chance_b = share_bn @ (grade_n**2 + called_n**2) - 2 * (share_bn @ grade_n) * (share_bn @ called_n)
        kappa_b = 1 - share_bn @ (grade_n - called_n) ** 2 / by_chance_b
        varies_b = (weight_bn * true_bn**2).sum(axis=1) > 1e-9
        # A constant prediction follows the grades not at all, which is a score and not a lack of one.
        own = {SPEARMAN.key: np.nan_to_num(spearman_b), KAPPA.key: kappa_b}
        own = {key: np.where(varies_b, value_b, np.nan) for key, value_b in own.items()}
        return own | super().weighted_scores(truth, predicted, weight_bn)

    @property
    def metrics_between_studies(self) -> tuple[Metric, ...]:
        return SPEARMAN, KAPPA

    @property
    def learned_as(self) -> Task:
        return Regression()

    def grades(self, labels: Any) -> np.ndarray:
        return pd.Index(self.order).get_indexer(np.asarray(labels, dtype=str)).astype(float)

    def check_folds(self, target: Target, donors: np.ndarray, n_folds: int) -> None:
        """A rare grade borrows from its neighbours, so none is too rare."""

    def as_numbers(self, y: np.ndarray) -> np.ndarray:
        return self.grades(y)[:, None]

    def label_numbers(self, y: np.ndarray, estimator: Any) -> np.ndarray:
        return self.as_numbers(y)

    def fit_adjustment(
        self, truth: np.ndarray, predicted: pd.DataFrame, weight_n: np.ndarray, estimator: Any
    ) -> None:
        """Labels have moved the genes along the grades already, which keeps the grades in their order."""

    def predicted_numbers(self, y: np.ndarray, predicted: pd.DataFrame) -> np.ndarray:
        return self._expected(predicted)[:, None]

    def additive_columns(self, predicted: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({"": np.asarray(self._expected(predicted))})

    def predicted_name(self, target: str) -> str:
        return f"the grade of {target}"

    def predictions_from(self, y: np.ndarray, number_nk: np.ndarray) -> pd.DataFrame:
        nearest_n = number_nk[:, 0].round().clip(0, len(self.order) - 1).astype(int)
        return pd.DataFrame({"prediction": np.take(self.order, nearest_n), "expected": number_nk[:, 0]})

    def prediction_columns(self, predicted: pd.DataFrame, y: np.ndarray | None = None) -> pd.DataFrame:
        return super().prediction_columns(predicted, y).assign(expected=self._expected(predicted))

    def colouring(self, y: np.ndarray) -> np.ndarray:
        return self.grades(y)

    def figures(self, name: str, truth: np.ndarray, predicted: pd.DataFrame) -> dict[str, Drawing]:
        call = predicted["prediction"].to_numpy(str)
        return {
            "expected grade": partial(_expected_by_grade, name, self.order, truth, self._expected(predicted)),
            "confusion": partial(class_figures.confusion, truth, call, order=self.order),
        }

    def events(self, truth: np.ndarray, predicted: pd.DataFrame) -> dict[str, Event]:
        grade_n, called_n = self.grades(truth), self.grades(predicted["prediction"])
        p_nc = probabilities(self.order, predicted)
        cuts = np.unique(np.linspace(1, len(self.order) - 1, _MOST_CUTS).round().astype(int))
        return {
            f"{self.order[cut]} or more": Event.among(
                predicted, grade_n >= cut, p_nc[:, cut:].sum(axis=1), called_n >= cut
            )
            for cut in cuts
        }

    def _expected(self, predicted: pd.DataFrame) -> np.ndarray:
        if "expected" in predicted:
            return predicted["expected"].to_numpy(float)
        return probabilities(self.order, predicted) @ np.arange(len(self.order))


def _given_order(labels: pd.Series, options: TargetOptions) -> list[str]:
    order = [find_label(labels, name, "--order") for name in options.order]
    if left_out := sorted(set(labels.dropna()) - set(order)):
        raise InputError(
            f"--order lacks {some(left_out)} of {labels.name!r}: name every value, lowest first."
        )
    return order


def _own_order(labels: pd.Series, options: TargetOptions) -> list[str]:
    levels, column = labels.dropna().unique(), str(labels.name)
    if len(levels) > _MOST_GRADES:
        raise InputError(
            f"Target {column!r} has {len(levels)} values, too many for grades: pass --task regression."
        )
    numbers = pd.to_numeric(pd.Series(levels, levels), errors="coerce")
    if numbers.notna().all():
        refuse_missing_codes(numbers.to_numpy(), column, options)
        return list(numbers.sort_values().index)
    if (order := recognised_order(levels, f"{column} grade")) is None:
        raise InputError(f"The order of {some(sorted(levels))} is unknown: give it as --order, lowest first.")
    return order


def _weighted_ranks(x_n: np.ndarray, weight_bn: np.ndarray) -> np.ndarray:
    """Return centred ranks (b, n), as if each sample were repeated as often as its weight."""
    order = np.argsort(x_n, kind="stable")
    values, starts = np.unique(x_n[order], return_index=True)
    tied_bv = np.add.reduceat(weight_bn[:, order], starts, axis=1)
    rank_bv = np.cumsum(tied_bv, axis=1) - tied_bv / 2 - weight_bn.sum(axis=1, keepdims=True) / 2
    return rank_bv[:, np.searchsorted(values, x_n)]


def _expected_by_grade(
    name: str, order: Sequence[str], truth: np.ndarray, expected: np.ndarray, axes: Any
) -> pd.DataFrame:
    places = range(len(order))
    axes.boxplot(
        [expected[truth == label] for label in order], positions=places, flierprops={"markersize": 3}
    )
    axes.set_xticks(places, order, rotation=40, ha="right")
    axes.set_yticks(places, order)
    axes.set(xlabel=f"Actual {name}", ylabel=f"Expected {name}")
    return pd.DataFrame({"actual": truth, "expected": expected})
