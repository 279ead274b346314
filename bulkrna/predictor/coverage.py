"""How often intervals hold the truth: overall, by band of the target, and by study."""

import numpy as np
import pandas as pd

from bulkrna.predictor.intervals import COVERAGE, Intervals
from bulkrna.sections import Section

_AGE_EDGES = [35, 50, 65]
_MOST_STUDIES_SHOWN = 20


def cross_validated_coverage(
    new_donors: pd.DataFrame, new_studies: pd.DataFrame | None, target: str, clock: bool
) -> list[Section]:
    """Check intervals on each fold, and on each held-out study, after fitting them on the others."""
    bounded = [
        _with_bounds(rows, Intervals().fit(new_donors.drop(index=rows.index), new_studies))
        for _, rows in new_donors.groupby("fold")
    ]
    text = "Each fold's intervals come from the other folds' errors."
    sections = [coverage_section(pd.concat(bounded), target, clock, "new donors", text)]
    if new_studies is not None and new_studies["fold"].nunique() > 1:
        bounded = [
            _with_bounds(
                rows, Intervals().fit(new_donors.drop(index=rows.index), new_studies.drop(index=rows.index))
            )
            for _, rows in new_studies.groupby("fold")
        ]
        text = "Each study is predicted without it, with intervals from the other studies' errors."
        sections.append(coverage_section(pd.concat(bounded), target, clock, "held-out studies", text))
    return sections


def coverage_section(bounded: pd.DataFrame, target: str, clock: bool, whom: str, text: str) -> Section:
    """Tabulate rows with `truth`, `lower`, `upper`, `donor` and `study`, counting each donor once."""
    truth = bounded["truth"]
    edges = (
        _AGE_EDGES if clock and truth.max() > _AGE_EDGES[1] else np.unique(truth.quantile([0.25, 0.5, 0.75]))
    )
    names = [f"{target} up to {edges[0]:.3g}"]
    names += [
        f"{target} over {edge:.3g}" + (f" to {top:.3g}" if top else "")
        for edge, top in zip(edges, [*edges[1:], None], strict=True)
    ]
    bounded = bounded.assign(
        covered=truth.between(bounded["lower"], bounded["upper"]), width=bounded["upper"] - bounded["lower"]
    )
    groups = [
        ("All", bounded),
        *bounded.groupby(
            pd.cut(truth, [-np.inf, *edges, np.inf], labels=names, ordered=False), observed=True
        ),
    ]
    if bounded["study"].nunique() > 1:
        largest = bounded["study"].value_counts().index[:_MOST_STUDIES_SHOWN]
        groups += [(study, bounded[bounded["study"] == study]) for study in largest]
    rows = [
        (name, part["donor"].nunique(), *part.groupby("donor")[["covered", "width"]].mean().mean())
        for name, part in groups
    ]
    text += " Predictions lean towards the middle, so the highest and lowest values are covered less often."
    table = pd.DataFrame(rows, columns=["Samples", "Donors", "Covered", "Mean width"])
    return Section(f"Coverage of the {COVERAGE:.0%} intervals: {whom}", text, table)


def _with_bounds(errors: pd.DataFrame, intervals: Intervals) -> pd.DataFrame:
    lower_n, upper_n = intervals.bounds(errors).T
    return errors.assign(lower=lower_n, upper=upper_n)
