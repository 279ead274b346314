"""The plain facts that a saved model carries about itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from bulkrna.tasks import Task, task_named


@dataclass(frozen=True)
class ModelCard:
    """What a model predicts, what it was fitted on, and how well it did. Older files lack the later fields.

    Attributes:
        positive: The class that is set against the rest, which is predicted from `threshold` up.
        range: The lowest and highest training value, if the target has an order.
        scores: Its row of the cross-validation's scores; `verdict` is the audit's, with its warnings.
        weights: The hash of each set of pretrained weights, by name.
        study_scores: For each metric, the score in each value of `study_column` when that was held out.
        recalls: The share of each class that the cross-validation called right.
        expected_line: The slope and intercept of prediction against truth, for age acceleration.
        floor: No prediction or interval goes below this: zero, if no training value was negative.
        adapted_study_scores: As `study_scores`, after adapting to each without its labels.
        unit_is_guess: The training unit was told from the values, so that TPM may have been CPM.
        adapted_on: For an adapted model, the cohort's `samples`, `donors`, `unit`, `data` files, `studies`
            and `labelled_donors`, whether it was `simulated`, and the `strength` of its shift.
        other_labels: The training labels that were set against `positive`.
    """

    method: str
    target: str
    task: str
    positive: str | None
    threshold: float | None
    donor_columns: Sequence[str]
    samples: int
    donors: int
    range: Sequence[float] | None
    simulated: bool
    scores: dict[str, Any]
    verdict: Sequence[str]
    weights: dict[str, str]
    versions: dict[str, str]
    task_settings: dict[str, Any] = field(default_factory=dict)
    covariates: Sequence[str] = ()
    study_column: str | None = None
    study_scores: dict[str, list[float]] = field(default_factory=dict)
    recalls: dict[str, float] = field(default_factory=dict)
    expected_line: Sequence[float] | None = None
    floor: float | None = None
    adapted_study_scores: dict[str, list[float]] = field(default_factory=dict)
    unit_is_guess: bool = True
    adapted_on: dict[str, Any] | None = None
    other_labels: Sequence[str] = field(default_factory=list)

    @property
    def adapting_needs_labels(self) -> bool:
        """A lab's shift in a number looks like a true difference. Or held-out studies scored worse for it."""
        task, before, after = self.task_of_model, self.study_scores, self.adapted_study_scores
        return task.has_residuals or any(
            metric.direction * (fmean(after[metric.key]) - fmean(before[metric.key])) < 0
            for metric in task.metrics_between_studies[-1:]  # adapting moves calls more than ranks
            if metric.key in before and metric.key in after
        )

    @property
    def task_of_model(self) -> Task:
        settings = self.task_settings | ({"positive": self.positive} if self.positive else {})
        return task_named(self.task, **settings)
