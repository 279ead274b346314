"""Words for how often each class is called right."""

from bulkrna.findings import ClassRates, FailedThreshold, MissedClass
from bulkrna.report.wording.base import Evaluation, Wording, describe, with_interval
from bulkrna.sections import INTERVAL, Section

_MOST_NAMED = 2
_YOUDEN = "to maximise sensitivity plus specificity"


@describe.register
def _rates(found: ClassRates, result: Evaluation) -> Wording:
    best = found.rates.iloc[0]
    rates = [
        f"{name} {with_interval(*best[[name, f'{name}_low', f'{name}_high']])}"
        for name in best[["sensitivity", "specificity"]].dropna().index
    ]
    titles = ["Method", found.study or "Samples", "Positives", "Of", "Sensitivity", *INTERVAL]
    table = found.rates.set_axis([*titles, "Specificity", *INTERVAL], axis=1)
    sentence, aim, warnings = f"It calls {found.positive} with {' and '.join(rates)}", _YOUDEN, []
    for name, least in result.cohort.task.required_rates.items():
        aim = f"for a {name} of at least {least:g}"
        sentence += f", at a threshold set {aim}"
        if best[f"{name}_high"] < least:
            warnings.append(
                f"The required {name} of {least:g} is clearly missed: it is {best[name]:.2f} here."
            )
    text = f"The threshold was set {aim} on held-out training samples, never on the samples scored."
    section = Section(f"Predictions: calling {found.positive}, by method and study", text, table)
    return Wording([f"{sentence}."], warnings, sections=[section], methods=[text])


@describe.register
def _failed_threshold(found: FailedThreshold, result: Evaluation) -> Wording:
    cases = [_case(each, result.cohort.task.class_of_interest) for each in found.missed[:_MOST_NAMED]]
    if more := len(found.missed) - len(cases):
        cases.append(f"and {more} more like these")
    return Wording(
        warnings=[
            f"The calls of {found.method} do not carry over to other samples, whatever its ranking of them: "
            f"{'; '.join(cases)}."
        ]
    )


def _case(missed: MissedClass, positive: str | None) -> str:
    where = "in this cohort" if missed.study is None else f"in {missed.study}"
    if missed.only_call is not None:
        where += f" every sample is called {missed.only_call}, so"
    share = missed.right / missed.samples
    if positive is not None:
        rate = "sensitivity" if missed.label == positive else "specificity"
        return (
            f"{where} {rate} is {share:.2f} ({missed.right} of {missed.samples}), against {missed.usual:.2f}"
        )
    return (
        f"{where} {missed.right} of {missed.samples} {missed.label} samples are called right ({share:.2f}, "
        f"against {missed.usual:.2f})"
    )
