"""Sensitivity and specificity, for one class against the rest."""

import numpy as np
import pandas as pd

from bulkrna.cohort.metadata import as_labels, find_column
from bulkrna.evaluation.result import Evaluation
from bulkrna.evaluation.summary import donor_weights, with_interval
from bulkrna.sections import Section


def add_sensitivity(result: Evaluation) -> None:
    """Add both rates to the scores, and a section that gives them overall and per study."""
    design, positive = result.design, result.design.target.positive
    column = design.held_out or find_column(design.adata.obs, "study")
    rows = []
    for name in result.ranked["method"]:
        predicted = result.predictions[result.predictions["method"] == name]
        if predicted.empty:
            continue
        place = design.adata.obs_names.get_indexer(predicted["sample"])
        is_n, said_n = (predicted[key].to_numpy() == positive for key in ("truth", "prediction"))
        weight_bn = np.concatenate(list(donor_weights(design.donors.codes[place], result.config["seed"])))
        groups = [("all", np.ones(len(place), dtype=bool))]
        if column is not None and (labels := as_labels(design.adata.obs[column]).iloc[place]).nunique() > 1:
            groups += [(label, (labels == label).to_numpy()) for label in sorted(labels.dropna().unique())]
        for label, within_n in groups:
            rows.append(
                {
                    "method": name,
                    "group": label,
                    "positives": np.sum(is_n & within_n),
                    "samples": within_n.sum(),
                }
                | _rate("sensitivity", said_n, is_n & within_n, weight_bn)
                | _rate("specificity", ~said_n, ~is_n & within_n, weight_bn)
            )
    if not rows:
        return
    table = pd.DataFrame(rows)
    overall = table.drop_duplicates("method").drop(columns=["group", "positives", "samples"])
    result.scores = result.scores.merge(overall, how="left", on="method")
    titles = ["Method", column or "Samples", "Positives", "Of"]
    titles += ["Sensitivity", "95% from", "to", "Specificity", "95% from", "to"]
    text = (
        "The threshold maximises sensitivity plus specificity on training rows, never on the samples scored."
    )
    result.sections.insert(0, Section(f"{positive} against the rest", text, table.set_axis(titles, axis=1)))


def _rate(name: str, right_n: np.ndarray, among_n: np.ndarray, weight_bn: np.ndarray) -> dict[str, float]:
    with np.errstate(invalid="ignore"):
        return with_interval(name, pd.Series(weight_bn @ (right_n & among_n) / (weight_bn @ among_n)))
