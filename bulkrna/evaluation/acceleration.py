"""Age acceleration: how much older a sample looks than others of its age."""

import re

import numpy as np
import pandas as pd

from bulkrna.cohort.metadata import as_labels
from bulkrna.evaluation.design import Design
from bulkrna.evaluation.result import Evaluation
from bulkrna.evaluation.runner import OK, Outcome
from bulkrna.evaluation.summary import donor_weights, with_interval
from bulkrna.sections import Section


def is_clock(design: Design) -> bool:
    names_age = re.search(r"(?i:(?<![a-z])age(?![a-z]))|Age|(?i:^age(at|in|y))", design.target.column)
    return design.target.task == "regression" and names_age is not None and np.ptp(design.target.y) > 0


def add_acceleration(result: Evaluation, compare: str | None) -> None:
    """Give a result each method's accelerations, and the best method's comparison between groups."""
    design = result.design
    tables = {
        outcome.entry.name: _accelerations(design, outcome, compare)
        for outcome in result.outcomes
        if outcome.status == OK and not outcome.entry.choice.curve
    }
    if tables:
        result.acceleration = pd.concat(tables.values(), ignore_index=True).drop(columns="donor")
    if compare is not None and result.best is not None:
        name = result.best.entry.name
        if len(table := tables[name].dropna(subset="group")):
            result.sections.append(_comparison(table, name, compare, result.config["seed"]))


def _accelerations(design: Design, outcome: Outcome, compare: str | None) -> pd.DataFrame:
    parts = [(design.adata, design.target.y, design.donors.codes, outcome.table())]
    if design.others is not None:
        parts.append((design.others.adata, design.others.y, design.others.donors, outcome.others()))
    table = pd.concat(
        pd.DataFrame(
            {
                "sample": adata.obs_names[predicted.index],
                "method": outcome.entry.name,
                "donor": donors[predicted.index],
                "scored": adata is design.adata,
                "truth": y[predicted.index],
                "prediction": predicted["prediction"].to_numpy(),
            }
            | ({"group": as_labels(adata.obs[compare]).to_numpy()[predicted.index]} if compare else {})
        )
        for adata, y, donors, predicted in parts
    )
    # Every clock makes the young look older and the old younger; the residual from this line does not.
    reference = table[table["scored"]]
    line = np.polynomial.Polynomial.fit(reference["truth"], reference["prediction"], 1)
    return table.assign(acceleration=table["prediction"] - line(table["truth"].to_numpy()))


def _comparison(table: pd.DataFrame, method: str, column: str, seed: int) -> Section:
    # Each donor counts once in a group, however many samples they gave.
    donors = table.groupby(["group", "donor"], as_index=False)[["acceleration", "scored"]].mean()
    reference = donors.groupby("group")["scored"].sum().idxmax()
    weight_bn = np.concatenate(list(donor_weights(donors["donor"].to_numpy(), seed)))
    with np.errstate(invalid="ignore"):
        means = {
            group: weight_bn[:, rows.index]
            @ rows["acceleration"].to_numpy()
            / weight_bn[:, rows.index].sum(axis=1)
            for group, rows in donors.groupby("group")
        }
    rows = [
        [group, (donors["group"] == group).sum(), mean_b[0]]
        + (
            [np.nan] * 3
            if group == reference
            else [*with_interval("", pd.Series(mean_b - means[reference])).values()]
        )
        for group, mean_b in means.items()
    ]
    return Section(
        f"Age acceleration by {column}",
        f"The prediction of {method} less what is expected at that age, averaged within each donor. Groups "
        "that also differ in study or batch will differ here for that reason alone.",
        pd.DataFrame(
            rows, columns=["Group", "Donors", "Mean", f"Difference from {reference}", "95% from", "to"]
        ),
    )
