"""Words for calibration, predictive values and net benefit."""

from dataclasses import replace
from typing import Any

import pandas as pd

from bulkrna.findings import Agreement, Diagnostic, NewCohort
from bulkrna.report.wording.base import Evaluation, Gravity, Wording, describe, with_interval
from bulkrna.sections import Section

_LABELS = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "brier": "Brier score",
    "rmse": "Root mean squared error",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
}
# A whole interval must lie beyond these for a warning.
_SLOPES, _LARGEST_INTERCEPT = (0.8, 1.25), 0.3
_DONORS = "with intervals that allow for repeated donors"


@describe.register
def _diagnostic(found: Diagnostic, result: Evaluation) -> Wording:
    numbers, cells = found.numbers.set_index(["event", "measure"]), {}
    for name, share in found.shares.items():
        cells[name] = {"Share of this cohort": f"{share:.2f}"}
        for measure, row in numbers.loc[name].iterrows():
            where = (
                f" at {_percent(found.prevalence)}" if found.prevalence and measure in ("ppv", "npv") else ""
            )
            cells[name][_LABELS[measure] + where] = with_interval(*row, digits=3)
        cells[name]["Brier score of knowing only the share"] = f"{share * (1 - share):.3f}"
        cells[name]["Clear net benefit, of the thresholds drawn"] = _useful(
            found.decisions[found.decisions["event"] == name]
        )
    text = (
        "A slope of 1 and an intercept of 0 mean that the probabilities are right. A slope under 1 means too "
        "sure, and a positive intercept too low. Predictive values change with the prevalence."
    )
    if remark := result.cohort.task.events_remark:
        text += f" {remark}"
    if result.cohort.held_out:
        text += f" The held-out values of {result.cohort.held_out} are pooled."
    if found.moved:
        text += (
            " This method weighs all classes alike, so its probabilities were first moved to the classes' "
            "shares in its training samples. Its calls are unchanged."
        )
    table = pd.DataFrame(cells).reset_index(names="95% intervals", allow_duplicates=True)
    section = Section(f"Predictions: the numbers of {found.method} as a diagnostic", text, table)
    words = Wording(sections=[section], methods=_methods(found, result))
    if len(found.shares) > 1:
        return words
    (name,) = found.shares
    warnings = _miscalibrated(name, numbers.loc[name])
    weighed = [
        (warning, Gravity.SLIGHT if result.cohort.cross_validated else Gravity.REAL) for warning in warnings
    ]
    verdict = _verdict(found, name, numbers.loc[name], result)
    return replace(words, verdict=verdict, warnings=warnings, weighed=weighed)


def _verdict(found: Diagnostic, name: str, numbers: pd.DataFrame, result: Evaluation) -> list[str]:
    said = {measure: with_interval(*row) for measure, row in numbers.iterrows()}
    if found.prevalence is not None:
        return [
            f"At a prevalence of {_percent(found.prevalence)}, its positive predictive value is "
            f"{with_interval(*numbers.loc['ppv'], digits=3)} and its negative "
            f"{with_interval(*numbers.loc['npv'], digits=3)}."
        ]
    if result.cohort.task.class_of_interest is None and name in set(result.cohort.target.y.tolist()):
        return [
            f"It calls {name} with sensitivity {said['sensitivity']} and specificity {said['specificity']}."
        ]
    return []


def _miscalibrated(name: str, numbers: pd.DataFrame) -> list[str]:
    slope, intercept, faults = numbers.loc["calibration_slope"], numbers.loc["calibration_intercept"], []
    if slope["high"] < _SLOPES[0] or slope["low"] > _SLOPES[1]:
        faults.append(f"too {'sure' if slope['value'] < 1 else 'timid'} (slope {slope['value']:.2f})")
    if intercept["high"] < -_LARGEST_INTERCEPT or intercept["low"] > _LARGEST_INTERCEPT:
        faults.append(
            f"too {'low' if intercept['value'] > 0 else 'high'} (intercept {intercept['value']:+.2f})"
        )
    return [f"Its probabilities of {name} are {' and '.join(faults)}, so do not read them as risks."] * bool(
        faults
    )


def _useful(curve: pd.DataFrame) -> str:
    """Name the longest run of thresholds at which the model clearly beats acting on all and on none."""
    clear = curve["beats_all_and_none"]
    runs = [rows for _, rows in curve.loc[clear, "threshold"].groupby((~clear).cumsum())]
    return "{:.2g} to {:.2g}".format(*max(runs, key=len).iloc[[0, -1]]) if runs else "none"


def _methods(found: Diagnostic, result: Evaluation) -> list[str]:
    where = "the cohort's prevalence"
    if found.prevalence is not None:
        where = f"a prevalence of {_percent(found.prevalence)}"
    sentences = [
        f"For {found.method} we computed the Brier score and the calibration slope and intercept, {_DONORS}, "
        f"and predictive values and a decision curve at {where}."
    ]
    sentences += filter(None, [result.cohort.task.events_remark])
    new: Any = result.finding(NewCohort)
    if new and (new.card.adapted_on or {}).get("labelled_donors"):
        sentences.append("Probabilities were corrected with the labels that the model was adapted with.")
    elif found.moved:
        sentences.append(
            "Classes were weighted equally in fitting, and the most probable class was called; "
            "probabilities were then moved to the training samples' class shares by Bayes' rule."
        )
    elif hasattr(result.run_of(found.method).estimator, "positive"):
        sentences.append(
            "Probabilities were recalibrated to the training samples' class shares, which undoes any equal "
            "weighting of classes, by a slope and biases fitted to inner out-of-fold predictions."
        )
    return sentences


def _percent(share: float) -> str:
    return f"{100 * share:g}%"


@describe.register
def _agreement(found: Agreement, result: Evaluation) -> Wording:
    rows = [(_LABELS[measure], with_interval(*row, digits=3)) for measure, row in found.numbers.iterrows()]
    text = (
        "The slope is that of the actual value on the predicted: under 1, predictions are too extreme. The "
        "intercept is the mean of actual less predicted: above 0, they are too low."
    )
    table = pd.DataFrame(rows, columns=["95% intervals", result.cohort.target.name])
    return Wording(
        sections=[Section(f"Predictions: the calibration of {found.method}", text, table)],
        methods=[f"For {found.method} we computed the calibration slope and intercept, {_DONORS}."],
    )
