"""The result of a config's experiments, as tables with the protocols side by side."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from anndata import AnnData

from bulkrna.evaluation.plan import LabelledCohort
from bulkrna.evaluation.result import Evaluation
from bulkrna.evaluation.runner import NOT_RUN, OK
from bulkrna.paper.spec import Experiment
from bulkrna.report.terminal import remarks

PROTOCOL_NAMES = {"paper": "paper's protocol", "grouped": "grouped", "both": "both protocols"}
AUTHORS = "quoted_by_authors_on_their_own_data"


@dataclass(repr=False)
class ExperimentResults:
    """What the experiments found. Printing it shows a table for each.

    Attributes:
        evaluations: One for each protocol: "paper", "grouped", or "both" if no donor has two samples.
        authors_data: The data that the quoted scores come from, which is never the data scored here.
        config: The resolved settings.
        embedding: The cohort as `--encoder` embeds it, if one was given.
    """

    experiments: list[Experiment]
    evaluations: dict[str, Evaluation]
    authors_data: str
    config: dict[str, Any]
    embedding: AnnData | None = None

    @property
    def main(self) -> Evaluation:
        """The grouped evaluation, if it was run."""
        return list(self.evaluations.values())[-1]

    @property
    def cohort(self) -> LabelledCohort:
        return self.main.cohort

    @property
    def failed(self) -> list[str]:
        return list(dict.fromkeys(name for result in self.evaluations.values() for name in result.failed))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row per experiment, method and protocol. `fitted_as` is its name in that protocol's folder."""
        by_name = {
            protocol: result.scores.set_index("method") for protocol, result in self.evaluations.items()
        }
        left_out = {"status": NOT_RUN, "note": "Left out of this run."}
        rows = [
            {"experiment": experiment.name, "method": row.name, "genes": row.genes, "protocol": protocol}
            | (left_out if row.left_out else scores.loc[row.spec.name].to_dict())
            | {"fitted_as": row.spec.name, AUTHORS: row.authors}
            for experiment in self.experiments
            for row in experiment.rows
            for protocol, scores in by_name.items()
        ]
        measured = self.main.scores.columns.drop("method")
        columns = ["experiment", "method", "genes", "protocol", *measured, "fitted_as", AUTHORS]
        return pd.DataFrame(rows, columns=columns).astype({"genes": "Int64"})

    def scores_in(self, experiment: Experiment, protocol: str) -> pd.DataFrame:
        wanted = (self.scores["experiment"] == experiment.name) & (self.scores["protocol"] == protocol)
        return self.scores[wanted].reset_index(drop=True)

    def table(self, experiment: Experiment) -> pd.DataFrame:
        """Return an experiment's scores with a column for each metric and protocol, then the authors' own."""
        scores = {protocol: self.scores_in(experiment, protocol) for protocol in self.evaluations}
        first = next(iter(scores.values()))
        table = first[["method", "genes"]].dropna(axis=1).rename(columns=str.title)
        for metric in self.cohort.task.metrics:
            for protocol, rows in scores.items():
                table[f"{metric.label}, {PROTOCOL_NAMES[protocol]}"] = rows[metric.key].astype(float)
        table["Weights"] = first["weights"].where(first["status"] != NOT_RUN, "")
        notes = [
            " ".join(dict.fromkeys(filter(None, texts)))
            for texts in zip(*map(remarks, scores.values()), strict=True)
        ]
        if any(notes):
            table["Note"] = notes
        if first[AUTHORS].any():
            table[f"The authors' score, on other data ({self.authors_data})"] = first[AUTHORS]
        return table

    def __repr__(self) -> str:
        parts = ["Simulated data."] if self.cohort.adata.uns.get("simulated") else []
        for experiment in self.experiments:
            # The authors' column and the notes would not fit a terminal.
            table = self.table(experiment).loc[:, :"Weights"]
            text = table.to_string(index=False, float_format="{:.3f}".format, na_rep="-")
            parts.append(f"{experiment.title}\n{text}")
        stopped = self.scores[self.scores["status"] != OK].drop_duplicates("method")
        parts.append("\n".join(stopped["method"] + " " + stopped["status"] + ": " + stopped["note"]))
        return "\n\n".join(parts).rstrip()
