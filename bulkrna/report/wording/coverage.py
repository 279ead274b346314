"""Words for how often a model's intervals hold the truth."""

from bulkrna.cohort.shares import wilson_interval
from bulkrna.findings import IntervalCoverage
from bulkrna.report.wording.base import Evaluation, Wording, describe
from bulkrna.sections import Section

_SOURCES = {
    "new donors": "Each fold's intervals come from the other folds' errors.",
    "held-out studies": "Each study is predicted without it, with intervals from the other studies' errors.",
    "this cohort": "The model was trained on values from {:g} to {:g}.",
}
_TOLERATED_SHORTFALL = 0.05


@describe.register
def _coverage(found: IntervalCoverage, result: Evaluation) -> Wording:
    text = _SOURCES[found.whom].format(*found.trained_range or ())
    text += " Predictions lean towards the middle, so the highest and lowest values are covered less often."
    title = f"Coverage of the {found.level:.0%} intervals: {found.whom}"
    covered, n_donors = found.table.iloc[0][["covered", "donors"]]
    warnings = []
    if (
        found.whom == "this cohort"
        and wilson_interval(covered, n_donors)[1] < found.level - _TOLERATED_SHORTFALL
    ):
        warnings.append(
            f"The {found.level:.0%} intervals hold the truth for only {covered:.0%} of these donors. "
            "Adapting with a few of their labels (`bulkrna adapt` with a target) corrects that."
        )
    return Wording(
        warnings=warnings, sections=[Section(title, text, found.table.rename(columns=str.capitalize))]
    )
