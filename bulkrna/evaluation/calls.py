"""How often each class is called right, which a good AUROC does not promise in another lab."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bulkrna.cohort.shares import independent_samples, wilson_interval
from bulkrna.evaluation.plan import LabelledCohort
from bulkrna.evaluation.runner import MethodRun
from bulkrna.findings import ClassRates, FailedThreshold, MissedClass

_FEWEST_OF_A_CLASS = 3
# A smaller fall in the share called right is not worth a warning, however sure.
_LEAST_FALL = 0.15


def sensitivity_and_specificity(cohort: LabelledCohort, scored: pd.DataFrame) -> dict[str, float]:
    """Return both rates for the task's class of interest, each with `_low` and `_high`."""
    calls = _calls(cohort, scored)
    positive_n = calls["truth"] == cohort.task.class_of_interest
    rates: dict[str, float] = {}
    for name, among in {"sensitivity": calls[positive_n], "specificity": calls[~positive_n]}.items():
        rates |= dict(zip((name, f"{name}_low", f"{name}_high"), _share_right(among), strict=True))
    return rates


def class_rates(cohort: LabelledCohort, runs: Sequence[MethodRun], positive: str) -> ClassRates:
    studies = pd.Series(cohort.fold_names(), name=cohort.held_out) if cohort.held_out else cohort.studies
    rows = []
    for run in runs:
        parts = [] if studies is None else list(run.scored.groupby(studies.to_numpy()[run.scored.index]))
        rows += [
            {"method": run.name, "group": label, "positives": np.sum(cohort.target.y[part.index] == positive)}
            | {"samples": len(part)}
            | sensitivity_and_specificity(cohort, part)
            for label, part in [("all", run.scored), *parts]
        ]
    return ClassRates(positive, None if studies is None else str(studies.name), pd.DataFrame(rows))


def recalls(cohort: LabelledCohort, scored: pd.DataFrame) -> dict[str, float]:
    """Return the share of each class that is called right; nothing if the task makes no calls."""
    return _calls(cohort, scored).groupby("truth")["right"].mean().to_dict()


def failed_threshold(
    cohort: LabelledCohort, run: MethodRun, studies: np.ndarray | None, usual: Mapping[str, float] | None
) -> list[FailedThreshold]:
    """Find classes that are missed in a study, or in the whole cohort, that the method was not fitted on.

    Args:
        usual: The `recalls` among samples like the training data. Without them, each study is set beside
            the method's mean over all classes and studies.
    """
    calls, missed = _calls(cohort, run.scored), []
    mean_recall = calls.groupby("truth")["right"].mean().mean()
    parts = [(None, calls)] if studies is None else calls.groupby(np.asarray(studies)[calls.index])
    for study, part in parts:
        only_call = part["call"].iloc[0] if part["call"].nunique() == 1 else None
        for label, among in part.groupby("truth"):
            expected, (share, _, highest) = (usual or {}).get(label, mean_recall), _share_right(among)
            # Wilson's interval is too narrow for a single miss, which among five is common at any rate.
            fell = highest < expected and share < expected - _LEAST_FALL and (~among["right"]).sum() > 1
            if len(among) >= _FEWEST_OF_A_CLASS and (fell or only_call not in (None, label)):
                missed.append(
                    MissedClass(study, label, among["right"].sum(), len(among), expected, only_call)
                )
    missed.sort(key=lambda each: each.right - each.usual * each.samples)
    return [FailedThreshold(run.name, missed)] if missed else []


def _calls(cohort: LabelledCohort, scored: pd.DataFrame) -> pd.DataFrame:
    calls = cohort.task.calls(cohort.target.y[scored.index], scored)
    if calls is None:
        calls = pd.DataFrame({"truth": [], "call": []}, index=scored.index[:0])
    return calls.assign(right=calls["truth"] == calls["call"], donor=cohort.donors.codes[calls.index])


def _share_right(calls: pd.DataFrame) -> tuple[float, float, float]:
    if calls.empty:
        return np.nan, np.nan, np.nan
    share = calls["right"].mean()
    return share, *wilson_interval(share, independent_samples(calls["donor"].to_numpy()))
