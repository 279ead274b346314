"""Words for age acceleration between groups."""

from bulkrna.findings import AccelerationContrasts
from bulkrna.report.wording.base import Evaluation, Wording, describe, listed
from bulkrna.sections import INTERVAL, Section


@describe.register
def _contrasts(found: AccelerationContrasts, result: Evaluation) -> Wording:
    others = found.contrasts[found.contrasts["group"] != found.reference]
    unknown, adjusted = others.loc[others["difference"].isna(), "group"], listed(found.adjusted_for)
    differences = [
        f"{row.group} {row.difference:+.1f} ({row.low:+.1f} to {row.high:+.1f})"
        for row in others.dropna().itertuples()
    ]
    verdict = []
    if differences:
        verdict.append(
            f"Against {found.reference}, and adjusted for {adjusted}, predicted {result.cohort.target.name} "
            f"differs by: {listed(differences)}."
        )
    if len(unknown):
        verdict.append(
            f"The difference of {listed(unknown)} from {found.reference} "
            f"cannot be estimated, since it cannot be "
            f"told apart from {adjusted}."
        )
    text = (
        f"The predictions of {found.method}, averaged within each donor and regressed on {found.column} with "
        f"{adjusted}. A group has no difference if nothing sets it "
        f"apart from those, as when it is its own study."
    )
    headings = ["Group", "Donors", f"Difference from {found.reference}", *INTERVAL]
    section = Section(f"Age acceleration by {found.column}", text, found.contrasts.set_axis(headings, axis=1))
    return Wording(verdict, sections=[section])
