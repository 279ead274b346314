"""How often intervals hold the truth: overall, by band of the target, and by study."""

import numpy as np
import pandas as pd

from bulkrna.findings import IntervalCoverage
from bulkrna.predictor.intervals import COVERAGE, Intervals

_AGE_EDGES = [35, 50, 65]
_MOST_STUDIES_SHOWN = 20


def cross_validated_coverage(
    new_donors: pd.DataFrame, new_studies: pd.DataFrame | None, target: str, clock: bool
) -> list[IntervalCoverage]:
    """Check intervals on each fold, and on each held-out study, after fitting them on the others."""
    bounded = [
        _with_bounds(rows, Intervals().fit(new_donors.drop(index=rows.index), new_studies))
        for _, rows in new_donors.groupby("fold")
    ]
    found = [IntervalCoverage("new donors", COVERAGE, coverage_table(pd.concat(bounded), target, clock))]
    if new_studies is not None and new_studies["fold"].nunique() > 1:
        bounded = [
            _with_bounds(
                rows, Intervals().fit(new_donors.drop(index=rows.index), new_studies.drop(index=rows.index))
            )
            for _, rows in new_studies.groupby("fold")
        ]
        table = coverage_table(pd.concat(bounded), target, clock)
        found.append(IntervalCoverage("held-out studies", COVERAGE, table))
    return found


def coverage_table(bounded: pd.DataFrame, target: str, clock: bool) -> pd.DataFrame:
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
    return pd.DataFrame(rows, columns=["samples", "donors", "covered", "mean width"])


def _with_bounds(errors: pd.DataFrame, intervals: Intervals) -> pd.DataFrame:
    lower_n, upper_n = intervals.bounds(errors).T
    return errors.assign(lower=lower_n, upper=upper_n)
