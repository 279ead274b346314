"""What a clinician asks beyond the ranking: are the probabilities right, and is acting on them worth it?"""

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from bulkrna.cohort.estimates import linear_fit, weighted_means
from bulkrna.evaluation.plan import CVPlan, LabelledCohort
from bulkrna.evaluation.runner import MethodRun
from bulkrna.findings import Agreement, Diagnostic
from bulkrna.methods.spec import assumes_equal_classes
from bulkrna.tasks.classification import probabilities
from bulkrna.tasks.events import Event

_FEWEST_SAMPLES = 5
_ENDS = ["value", "low", "high"]


def diagnose(cohort: LabelledCohort, run: MethodRun) -> list[Diagnostic | Agreement]:
    """Judge a method's probabilities and calls or, if it predicts a number, its calibration."""
    if len(run.scored) < _FEWEST_SAMPLES:
        return []
    if cohort.task.has_residuals:
        return [_agreement(cohort, run)]
    if not (events := _events(cohort, run)):
        return []
    numbers = {name: event.rates(cohort.prevalence) | event.calibration() for name, event in events.items()}
    acted_on = events
    if cohort.prevalence is not None:
        ((name, event),) = events.items()
        acted_on = {
            name: event.at_prevalence(cohort.prevalence, _training_shares(cohort, run)[name].to_numpy())
        }
    return [
        Diagnostic(
            run.name,
            _stacked(
                {
                    name: pd.DataFrame(each, _ENDS).T.reset_index(names="measure")
                    for name, each in numbers.items()
                }
            ),
            _stacked({name: event.bins() for name, event in events.items()}),
            _stacked({name: event.decision_curve() for name, event in acted_on.items()}),
            {name: event.prevalence for name, event in events.items()},
            cohort.prevalence,
            _needs_moving(cohort, run),
        )
    ]


def diagnostic_scores(cohort: LabelledCohort, run: MethodRun) -> dict[str, float]:
    """Return further columns of `scores.csv` for the class of interest, each with `_low` and `_high`."""
    return {
        measure + end: value
        for event in _events(cohort, run).values()
        for measure, interval in (event.rates(cohort.prevalence) | event.calibration()).items()
        for end, value in zip(("", "_low", "_high"), interval, strict=True)
    }


def _events(cohort: LabelledCohort, run: MethodRun) -> dict[str, Event]:
    scored = cohort.with_donors(run.scored)
    if _needs_moving(cohort, run):
        shares = _training_shares(cohort, run)
        p_nc = probabilities(shares.columns, scored) * shares
        scored = scored.assign(**p_nc.div(p_nc.sum(axis=1), axis=0).add_prefix("p_"))
    events = cohort.task.events(cohort.target.y[scored.index], scored)
    return {name: event for name, event in events.items() if event.weight.any() and 0 < event.prevalence < 1}


def _needs_moving(cohort: LabelledCohort, run: MethodRun) -> bool:
    """Probabilities that hold for equally common classes would look badly calibrated in any other cohort."""
    return (
        cohort.cross_validated
        and is_classifier(run.estimator)
        and assumes_equal_classes(run.spec, run.estimator)
    )


def _training_shares(cohort: LabelledCohort, run: MethodRun) -> pd.DataFrame:
    """Return, for each scored sample, how common each class was where its model was trained."""
    if not isinstance(cohort, CVPlan):
        return pd.DataFrame(
            dict(zip(run.estimator.classes_, run.estimator.class_shares_, strict=True)), run.scored.index
        )
    y, classes = cohort.target.y, np.unique(cohort.target.y)
    by_fold = {fold.name: np.mean(y[fold.train, None] == classes, axis=0) for fold in cohort.folds}
    return pd.DataFrame(
        [by_fold[name] for name in cohort.fold_names()[run.scored.index]], run.scored.index, classes
    )


def _agreement(cohort: LabelledCohort, run: MethodRun) -> Agreement:
    truth_n, guess_n = cohort.target.y[run.scored.index], run.scored["prediction"].to_numpy(float)
    ones_n, error_n, donors = np.ones(len(truth_n)), truth_n - guess_n, cohort.donors.codes[run.scored.index]
    mean_error, mean_square = np.transpose(weighted_means(np.c_[error_n, error_n**2], ones_n, donors))
    numbers = {
        "rmse": np.sqrt(mean_square.clip(min=0)),
        "calibration_slope": np.array(linear_fit(np.c_[guess_n, ones_n], truth_n, donors))[:, 0],
        "calibration_intercept": mean_error,
    }
    return Agreement(run.name, pd.DataFrame(numbers, _ENDS).T)


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["event"]).reset_index("event").reset_index(drop=True)
