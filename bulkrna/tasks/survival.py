"""A time to an event, such as death or relapse, which some samples were not followed long enough to have."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bulkrna.cohort.shares import donor_shares
from bulkrna.cohort.survival.horizons import column_at, follow_up_limit, round_times, times_in, with_horizons
from bulkrna.cohort.survival.risk_sets import log_rank_scores
from bulkrna.cohort.survival.risks import hazard_factor, risk_groups
from bulkrna.cohort.survival.scores import Scorer
from bulkrna.cohort.survival.sheet import likely_event_column, marks_censoring
from bulkrna.errors import InputError
from bulkrna.options import LabelOptions, TargetOptions
from bulkrna.tasks import survival_figures
from bulkrna.tasks.base import Drawing, Metric, Target, Task, labels_of
from bulkrna.tasks.classification import AUROC
from bulkrna.tasks.events import Event
from bulkrna.tasks.hazard_ratios import between_groups
from bulkrna.tasks.survival_reading import read_outcomes

logger = logging.getLogger(__name__)

HARRELL_C = Metric("harrell_c", "Harrell's C", chance=0.5, bounds=(0, 1))
UNO_C = Metric("uno_c", "Uno's C", chance=0.5, bounds=(0, 1))
BRIER = Metric("brier", "Integrated Brier", direction=-1, bounds=(0, np.inf))

_FEWEST_EVENTS = 10
_FEWEST_EVENTS_TO_VALIDATE = 5
_EVENTS_A_FOLD = 2
# Months are 12 times years, and days 30 times months.
_OTHER_UNIT_FACTOR = 7


@dataclass(frozen=True)
class Survival(Task):
    """Times and events, as `outcomes` joins them. A prediction is a risk, higher for worse.

    Attributes:
        event: The column of events, if there is one; `rule` says what was taken as the event.
        grid: Round times that span the follow-up, over which the Brier score is integrated.
        middle: The one of them that is nearest to the median time.
        longest: The end of the follow-up.
        horizons: The times that the user asked about.
    """

    name = "survival"
    metrics = (HARRELL_C, UNO_C, AUROC, BRIER)
    precedence = 10
    own_options = ("event", "event_value", "horizons")
    scored_within_folds = True
    events_remark = (
        "The high-risk group counts as a positive call, and samples are weighted by the inverse of their "
        "chance of not being censored."
    )

    event: str | None = None
    rule: str = ""
    grid: Sequence[float] = ()
    middle: float = 0.0
    longest: float = 0.0
    horizons: Sequence[float] = ()

    @classmethod
    def claims(cls, obs: pd.DataFrame, column: str, options: TargetOptions) -> bool:
        if options.event is not None or marks_censoring(labels_of(obs, column, options)):
            return True
        if other := likely_event_column(obs, column):
            raise InputError(
                f"Target {column!r} looks like a time to an event, and as a plain number it would count the "
                f"end of follow-up as the event: give --event as {other!r}, or else --task as regression."
            )
        return False

    @classmethod
    def read(cls, obs: pd.DataFrame, column: str, options: TargetOptions) -> Target:
        found = read_outcomes(obs, column, options, _FEWEST_EVENTS)
        time_n, grid = found.y["time"], round_times(found.y)
        middle = min(grid, key=lambda time: abs(time - np.median(time_n)))
        task = cls(found.event, found.rule, grid, middle, longest=float(time_n.max()))
        return found.as_target(task.at(options.horizons))

    def read_truth(self, obs: pd.DataFrame, column: str, options: LabelOptions, estimator: Any) -> Target:
        if options.event is None and self.event in obs:
            options = replace(options, event=self.event)
        found = read_outcomes(obs, column, options, _FEWEST_EVENTS_TO_VALIDATE)
        task = replace(self.at(options.horizons), event=found.event, rule=found.rule)
        longest = found.y["time"].max()
        if not 1 / _OTHER_UNIT_FACTOR < longest / self.longest < _OTHER_UNIT_FACTOR:
            logger.warning(
                "Times here reach %g and the model's %g, as if in another unit, so its chances are "
                "neither scored nor adapted. Convert %r to the model's unit.",
                longest,
                self.longest,
                column,
            )
            task = replace(task, grid=(), middle=np.nan, horizons=())
        return found.as_target(task)

    def at(self, horizons: Sequence[float]) -> "Survival":
        if beyond := [time for time in horizons if not 0 < time <= self.longest]:
            raise InputError(
                f"--horizons holds {beyond[0]:g}, but the follow-up in training runs from 0 to "
                f"{self.longest:g}: give times within it, in the unit of the target."
            )
        return replace(self, horizons=tuple(horizons or self.horizons))

    @property
    def horizon(self) -> float:
        """The time of the AUROC and of the calibration figure."""
        return self.horizons[0] if self.horizons else self.middle

    def prepare(self, estimator: Any, for_scores: bool) -> Any:
        times = tuple(sorted({*self.grid, *self.horizons}) if for_scores else self.horizons or self.grid)
        if not times:  # the task was only named, so each estimator keeps its own
            return estimator
        return with_horizons(estimator, times)

    def label_numbers(self, y: np.ndarray, estimator: Any) -> np.ndarray:
        # Log-rank scores only compare a few samples with each other, and say nothing of where they lie.
        return np.full((len(y), 1), np.nan)

    def fit_adjustment(
        self, truth: np.ndarray, predicted: pd.DataFrame, weight_n: np.ndarray, estimator: Any
    ) -> np.ndarray | None:
        chances = self._chances(predicted)
        return None if chances.empty else np.array([hazard_factor(truth, chances, weight_n)])

    def adjusted(self, predicted: pd.DataFrame, adjustment: np.ndarray, estimator: Any) -> pd.DataFrame:
        (factor,) = adjustment
        risk_n, chances = (
            predicted["prediction"] + np.log(factor),
            predicted[map(column_at, times_in(predicted))],
        )
        return predicted.assign(prediction=risk_n, risk_group=risk_groups(risk_n), **chances**factor)

    def _chances(self, predicted: pd.DataFrame) -> pd.DataFrame:
        """Return the chances at those times of the grid that the method's training samples reached."""
        return predicted.filter(map(column_at, self.grid)).dropna(axis=1)

    def weighted_scores(
        self, truth: np.ndarray, predicted: pd.DataFrame, weight_bn: np.ndarray
    ) -> dict[str, np.ndarray]:
        scorer, risk_n = Scorer(truth, weight_bn), predicted["prediction"].to_numpy(float)
        chances = self._chances(predicted)
        return {
            HARRELL_C.key: scorer.harrell_c(risk_n),
            UNO_C.key: scorer.uno_c(risk_n, self.grid[-1] if self.grid else follow_up_limit(truth)),
            AUROC.key: scorer.auroc(risk_n, self.horizon),
            BRIER.key: scorer.integrated_brier(chances.to_numpy(float), np.array(times_in(chances))),
        }

    def further_scores(self, truth: np.ndarray, predicted: pd.DataFrame) -> dict[str, float]:
        if "risk_group" not in predicted:
            return {}
        keys = ("hazard_ratio", "hazard_ratio_low", "hazard_ratio_high")
        return dict(zip(keys, between_groups(truth, predicted), strict=True))

    @property
    def metric_labels(self) -> dict[str, str]:
        return super().metric_labels | ({AUROC.key: f"AUROC at {self.horizon:g}"} if self.grid else {})

    def summary(self, y: np.ndarray) -> str:
        return f"{self.name}, with {y['event'].sum()} events, taken as {self.rule}"

    def check_folds(self, target: Target, donors: np.ndarray, n_folds: int) -> None:
        n_events = len(np.unique(donors[target.y["event"]]))
        if n_events < max(_FEWEST_EVENTS, _EVENTS_A_FOLD * n_folds):
            fix = (
                f"lower --folds to {n_events // _EVENTS_A_FOLD}"
                if n_events >= _FEWEST_EVENTS
                else "add donors"
            )
            raise InputError(
                f"Only {n_events} donors had the event, too few to score {n_folds} folds: {fix}."
            )

    def can_learn_from(self, y: np.ndarray) -> bool:
        return bool(y["event"].any()) and super().can_learn_from(y)

    def is_finite(self, predicted: pd.DataFrame) -> bool:
        # A chance beyond the training samples' follow-up is rightly blank.
        return bool(np.isfinite(predicted["prediction"]).all())

    def as_numbers(self, y: np.ndarray) -> np.ndarray:
        return log_rank_scores(y)[:, None]

    def predicted_name(self, target: str) -> str:
        return "the log hazard ratio"

    def truth_columns(self, y: np.ndarray) -> dict[str, np.ndarray]:
        return {"truth": y["time"], "event": y["event"].astype(int)}

    def prediction_columns(self, predicted: pd.DataFrame, y: np.ndarray | None = None) -> pd.DataFrame:
        return predicted.filter(["prediction", "risk_group", *map(column_at, times_in(predicted))])

    def colouring(self, y: np.ndarray) -> np.ndarray:
        return np.where(y["event"], "event", "censored")

    def figures(self, name: str, truth: np.ndarray, predicted: pd.DataFrame) -> dict[str, Drawing]:
        drawings: dict[str, Drawing] = {}
        if "risk_group" in predicted:
            drawings["risk groups"] = partial(survival_figures.curves, name, truth, predicted)
        drawings["hazard ratios"] = partial(survival_figures.hazard_ratios, truth, predicted)
        return drawings

    def events(self, truth: np.ndarray, predicted: pd.DataFrame) -> dict[str, Event]:
        if not {column_at(self.horizon), "risk_group"} <= set(predicted):
            return {}
        known_n = predicted[column_at(self.horizon)].notna().to_numpy()
        if not known_n.any():
            return {}
        y, predicted = truth[known_n], predicted[known_n]
        donors = predicted["donor"].to_numpy()
        (weight_n,) = Scorer(y, donor_shares(donors, len(y))[None]).known_at(self.horizon)
        happened_n, p_n = y["event"] & (y["time"] <= self.horizon), 1 - predicted[column_at(self.horizon)]
        called_n = (predicted["risk_group"] == "high").to_numpy()
        return {
            f"the event by {self.horizon:g}": Event(
                happened_n, p_n.to_numpy(float), called_n, donors, weight_n
            )
        }
