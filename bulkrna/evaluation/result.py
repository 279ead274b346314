"""The result of an evaluation, as tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bulkrna.cohort.scores import METRIC_NAMES, METRICS
from bulkrna.evaluation.design import Design
from bulkrna.evaluation.runner import FAILED, NOT_RUN, OK, Outcome
from bulkrna.evaluation.summary import lead_metric, scores_by_group, scores_table
from bulkrna.sections import Curve, Section


@dataclass(repr=False)
class Evaluation:
    """Everything that an evaluation found. Printing it shows the leaderboard.

    Attributes:
        scores: A row per method, best first.
        predictions: A row per method and sample: `sample, method, fold, truth, prediction, p_<class>`.
        details: Further columns that some methods give for each sample.
        by_group: With whole groups held out, a row per method and group.
        notes: What must be known to read the scores.
        warnings: Reasons to doubt them.
        sections: Curves, and tables that methods add.
        config: The resolved settings, with versions and hashes under `record`.
        verdict: Two or three sentences on what can be trusted, from the audit.
        acceleration: For a clock, each sample's age acceleration under each method.
    """

    design: Design
    outcomes: Sequence[Outcome]
    scores: pd.DataFrame
    predictions: pd.DataFrame
    details: pd.DataFrame
    by_group: pd.DataFrame | None
    notes: list[str]
    warnings: list[str]
    sections: list[Section]
    config: dict[str, Any]
    verdict: list[str] = field(default_factory=list)
    acceleration: pd.DataFrame | None = None

    @classmethod
    def of(cls, design: Design, outcomes: Sequence[Outcome], config: dict[str, Any]) -> "Evaluation":
        scores = scores_table(design, outcomes, config["seed"])
        finished = [outcome for outcome in outcomes if outcome.status == OK]
        sections = _curves(design, finished, scores)
        for outcome in finished:
            if hasattr(estimator := outcome.entry.estimator, "sections") and not design.external:
                table = outcome.table()
                sections += estimator.sections(outcome.entry.name, design.target.y[table.index], table)
        warnings = (
            [f"--group lets {design.split_donors} donors span folds, which inflates the scores."]
            if design.split_donors
            else []
        )
        by_group = scores_by_group(design, outcomes) if design.held_out else None
        return cls(
            design,
            outcomes,
            scores,
            *_per_sample(design, finished),
            by_group,
            [*design.notes],
            warnings,
            sections,
            config,
        )

    @property
    def failed(self) -> list[str]:
        """The methods that broke, or that could not run although they were not optional."""
        return [
            outcome.entry.name
            for outcome in self.outcomes
            if outcome.status == FAILED or (outcome.status == NOT_RUN and not outcome.entry.choice.optional)
        ]

    @property
    def ranked(self) -> pd.DataFrame:
        """The rows of `scores` that belong on the leaderboard, which leaves out points of curves."""
        points = [o.entry.name for o in self.outcomes if o.entry.choice.curve and o.status == OK]
        return self.scores[~self.scores["method"].isin(points)]

    @property
    def best(self) -> Outcome | None:
        """The highest-ranked method that reads genes, which the audit examines."""
        finished = {
            outcome.entry.name: outcome
            for outcome in self.outcomes
            if outcome.status == OK
            and "metadata_only" not in (outcome.entry.name, outcome.entry.choice.method)
        }
        return next((finished[name] for name in self.ranked["method"] if name in finished), None)

    def leaderboard(self) -> pd.DataFrame:
        """Return the scores as text, each with its 95% interval."""
        scores = self.ranked
        board = pd.DataFrame({"Method": scores["method"]})
        for metric in METRICS[self.design.target.task]:
            cells = scores[[metric, f"{metric}_low", f"{metric}_high"]].to_numpy(float)
            board[METRIC_NAMES[metric]] = [
                "" if np.isnan(value) else f"{value:.3f} ({low:.3f} to {high:.3f})"
                for value, low, high in cells
            ]
        board["Seconds"] = [f"{seconds:.1f}" if pd.notna(seconds) else "" for seconds in scores["seconds"]]
        board["Weights"] = scores["weights"]
        remarks = (scores["status"] + ": ").where(scores["status"] != OK, "") + scores["note"]
        return board.assign(Note=remarks) if remarks.any() else board

    def group_table(self) -> pd.DataFrame:
        """Return the lead metric with a row per held-out group and a column per method, then the mean."""
        assert self.by_group is not None
        lead, folds = lead_metric(self.design), self.design.folds
        table = self.by_group.pivot(index="group", columns="method", values=lead)
        methods = [name for name in self.ranked["method"] if name in table]
        table = table.reindex(index=[fold.name for fold in folds], columns=methods)
        table = pd.concat([table, table.mean().to_frame("Mean").T]).rename_axis(columns=None)
        sizes = [len(fold.test) for fold in folds]
        table.insert(0, "samples", [*sizes, sum(sizes)], allow_duplicates=True)
        return table.rename_axis(self.design.held_out).reset_index(allow_duplicates=True)

    def __repr__(self) -> str:
        text = self.leaderboard().to_string(index=False)
        if self.by_group is not None:
            held_out, lead = self.design.held_out, METRIC_NAMES[lead_metric(self.design)]
            groups = self.group_table().to_string(index=False, float_format="{:.3f}".format, na_rep="-")
            text = f"{lead} with each {held_out} held out:\n{groups}\n\nMeans over {held_out}:\n{text}"
        text = "\n".join([text, "", *self.verdict, *self.warnings]).rstrip()
        return f"Simulated data.\n{text}" if self.design.adata.uns.get("simulated") else text


def _per_sample(design: Design, outcomes: Sequence[Outcome]) -> tuple[pd.DataFrame, pd.DataFrame]:
    y, fold_n = design.target.y, np.empty(design.adata.n_obs, dtype=object)
    for fold in design.folds:
        fold_n[fold.test] = fold.name
    classes = [f"p_{name}" for name in np.unique(y)] if design.target.task == "classification" else []
    predictions, details = [], []
    for outcome in outcomes:
        table = outcome.table()
        rows = table.index
        who = pd.DataFrame({"sample": design.adata.obs_names[rows], "method": outcome.entry.name}, index=rows)
        # A class that the training rows lacked was given no probability.
        predicted = table.reindex(columns=["prediction", *classes]).fillna(0.0)
        predictions.append(who.assign(fold=fold_n[rows], truth=y[rows]).join(predicted))
        if extra := [column for column in table if column not in predicted]:
            details.append(who.join(table[extra]))
    none = pd.DataFrame(columns=["sample", "method", "fold", "truth", "prediction", *classes])
    return pd.concat(predictions or [none], ignore_index=True), pd.concat(
        details or [none], ignore_index=True
    )


def _curves(design: Design, outcomes: Sequence[Outcome], scores: pd.DataFrame) -> list[Section]:
    lead = lead_metric(design)
    points = [{"method": o.entry.name, **o.entry.choice.curve} for o in outcomes if o.entry.choice.curve]
    if not points:
        return []
    table = pd.DataFrame(points).merge(scores, on="method")
    return [
        Section(
            f"{METRIC_NAMES[lead]} against the number of {axis}",
            "Each point is a whole cross-validation on the same folds.",
            rows[["series", "at", lead, "weights"]].set_axis(
                ["Method", axis, METRIC_NAMES[lead], "Weights"], axis=1
            ),
            Curve(axis, METRIC_NAMES[lead], "Method", log_x=True),
        )
        for axis, rows in table.groupby("axis", sort=False)
    ]
