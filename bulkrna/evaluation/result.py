"""The result of an evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd

from bulkrna.evaluation.analyses import ranked_runs
from bulkrna.evaluation.audit.studies import StudyRefit
from bulkrna.evaluation.plan import LabelledCohort
from bulkrna.evaluation.runner import FAILED, MethodRun
from bulkrna.evaluation.summary import scores_within
from bulkrna.findings import BASELINE
from bulkrna.report.terminal import as_html, as_text, leaderboard
from bulkrna.report.wording import Wording, put_into_words
from bulkrna.sections import Section

Finding = TypeVar("Finding")


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Everything that an evaluation found. Printing it, or showing it in a notebook, gives the leaderboard.

    Attributes:
        scores: A row per method, best first.
        config: The resolved options, with versions and hashes under `record`.
        findings: What the checks found, as the dataclasses of `bulkrna.findings`.
        acceleration: For a clock, each sample's age acceleration under each method.
        cohort: The samples that were scored, with their target, donors and folds.
        runs: Each method's estimator and predictions.
        study_refit: The best method's predictions with whole studies held out, from the audit.
        baseline: The method that the `gain` in `scores` is over.
    """

    cohort: LabelledCohort
    runs: Sequence[MethodRun]
    scores: pd.DataFrame
    config: dict[str, Any]
    findings: Sequence[object] = ()
    acceleration: pd.DataFrame | None = None
    study_refit: StudyRefit | None = None
    baseline: str = BASELINE

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row per method and sample: `sample, method, fold, truth, prediction`, `p_<class>`."""
        task, y, fold_n = self.cohort.task, self.cohort.target.y, self.cohort.fold_names()
        tables = [
            self._who(run)
            .assign(fold=fold_n[run.scored.index], **task.truth_columns(y[run.scored.index]))
            .join(task.prediction_columns(run.scored, y))
            for run in self.runs
            if run.finished
        ]
        none = pd.DataFrame(columns=["sample", "method", "fold", "truth", "prediction"])
        return self._marked(pd.concat(tables or [none], ignore_index=True))

    @cached_property
    def details(self) -> pd.DataFrame:
        """Further columns that some methods give for each sample."""
        tables = []
        for run in (run for run in self.runs if run.finished):
            if extra := [column for column in run.scored if column not in self.predictions]:
                tables.append(self._who(run).join(run.scored[extra]))
        return pd.concat(tables or [pd.DataFrame(columns=["sample", "method"])], ignore_index=True)

    @cached_property
    def by_group(self) -> pd.DataFrame | None:
        """With whole groups held out, a row per method and group."""
        if not self.cohort.held_out or not any(run.finished for run in self.runs):
            return None
        tables = {
            run.name: scores_within(self.cohort, run.scored, self.cohort.fold_names(), fewest=1)
            for run in self.runs
            if run.finished
        }
        return self._marked(pd.concat(tables, names=["method"]).reset_index("method").reset_index(drop=True))

    @property
    def verdict(self) -> list[str]:
        """A few sentences on what can be trusted."""
        return list(self.wording.verdict)

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the scores."""
        return list(self.wording.warnings)

    @property
    def notes(self) -> list[str]:
        """What must be known to read the scores."""
        return list(self.wording.notes)

    @property
    def sections(self) -> list[Section]:
        """The report's further tables: curves, the audit, and what methods add."""
        return list(self.wording.sections)

    @property
    def failed(self) -> list[str]:
        """The methods that broke, or that could not run although they were not optional."""
        return [
            run.name for run in self.runs if run.status == FAILED or not (run.finished or run.spec.optional)
        ]

    @property
    def ranked(self) -> pd.DataFrame:
        """The rows of `scores` that belong on the leaderboard, which leaves out points of curves."""
        points = [run.name for run in self.runs if run.spec.curve and run.finished]
        return self.scores[~self.scores["method"].isin(points)]

    @property
    def best(self) -> str | None:
        """The method that the verdict and the audit are about, if any finished."""
        return next((run.name for run in ranked_runs(self.runs, self.scores)), None)

    def finding(self, kind: type[Finding]) -> Finding | None:
        """Return the first finding of a kind, if there is one."""
        return next((each for each in self.findings if isinstance(each, kind)), None)

    def run_of(self, method: str) -> MethodRun:
        return next(run for run in self.runs if run.name == method)

    def leaderboard(self) -> pd.DataFrame:
        """Return the scores as text, each with its 95% interval."""
        return leaderboard(self)

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)

    @cached_property
    def wording(self) -> Wording:
        """All sentences, which also sorts them into the `answer`, `doubts`, and checks that `passed`."""
        return put_into_words(self)

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(adapted=True) if self.cohort.adapts else table

    def _who(self, run: MethodRun) -> pd.DataFrame:
        rows = run.scored.index
        return pd.DataFrame({"sample": self.cohort.adata.obs_names[rows], "method": run.name}, index=rows)
