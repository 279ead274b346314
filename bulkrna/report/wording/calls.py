"""Words for how often each class is called right."""

from bulkrna.findings import ClassRates, FailedThreshold, MissedClass
from bulkrna.report.wording.base import Evaluation, Wording, describe
from bulkrna.sections import Section

_MOST_NAMED = 2


@describe.register
def _rates(found: ClassRates, result: Evaluation) -> Wording:
    best = found.rates.iloc[0]
    rates = [
        f"{name} {best[name]:.2f} ({best[f'{name}_low']:.2f} to {best[f'{name}_high']:.2f})"
        for name in best[["sensitivity", "specificity"]].dropna().index
    ]
    titles = ["Method", found.study or "Samples", "Positives", "Of"]
    titles += ["Sensitivity", "95% from", "to", "Specificity", "95% from", "to"]
    text = (
        "The threshold maximises sensitivity plus specificity on training rows, never on the samples scored."
    )
    section = Section(
        f"Predictions: calling {found.positive}, method by method", text, found.rates.set_axis(titles, axis=1)
    )
    return Wording([f"It calls {found.positive} with {' and '.join(rates)}."], sections=[section])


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
