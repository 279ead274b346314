"""What is asked of every set of predictions, whether cross-validated or from a saved model."""

from collections.abc import Mapping, Sequence

import pandas as pd

from bulkrna.evaluation.acceleration import accelerations, column_to_compare, contrasts, is_clock
from bulkrna.evaluation.calls import class_rates
from bulkrna.evaluation.diagnostic import diagnose
from bulkrna.evaluation.plan import LabelledCohort
from bulkrna.evaluation.runner import MethodRun
from bulkrna.evaluation.signal import find_signal
from bulkrna.options import AnalysisOptions


def ranked_runs(runs: Sequence[MethodRun], scores: pd.DataFrame) -> list[MethodRun]:
    """Return the leaderboard's finished methods, best first, with those that leave out a source last."""
    finished = {run.name: run for run in runs if run.finished and not run.spec.curve}
    ranked = [finished[name] for name in scores["method"] if name in finished]
    return sorted(ranked, key=lambda run: (not run.spec.reads_genes, not run.spec.covariates))


def analyse(
    cohort: LabelledCohort,
    ranked: Sequence[MethodRun],
    scores: pd.DataFrame,
    options: AnalysisOptions,
    lines: Mapping[str, Sequence[float] | None],
    seed: int,
) -> tuple[list[object], pd.DataFrame | None]:
    """Return the findings about the best method and, for a clock, every sample's acceleration.

    Args:
        lines: For each method of a task with residuals, the line that acceleration is measured from.
    """
    if not ranked:
        return [], None
    best, findings = ranked[0], list[object]()
    if best.spec.reads_genes:
        lowest = scores.set_index("method").at[best.name, f"{cohort.lead_metric.key}_low"]
        findings.append(
            find_signal(cohort, best, [run for run in ranked if run.spec.reads_genes], lowest, seed)
        )
    if (positive := cohort.task.class_of_interest) is not None:
        findings.append(class_rates(cohort, ranked, positive))
    findings += diagnose(cohort, best)
    compare = column_to_compare(cohort, options)
    if compare is None and not is_clock(cohort):
        return findings, None
    tables = [accelerations(cohort, run, lines[run.name], compare) for run in ranked]
    if compare is not None:
        findings += contrasts(cohort, tables[0], compare, options.reference)
    return findings, pd.concat(tables, ignore_index=True).drop(columns="donor")
