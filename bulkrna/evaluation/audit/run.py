"""Running every check on an evaluation's best method."""

import pandas as pd

from bulkrna.cohort.metadata import find_column, spells_role
from bulkrna.evaluation.audit.confounders import screen_confounders
from bulkrna.evaluation.audit.duplicates import near_duplicates
from bulkrna.evaluation.audit.permutation import permutation_test
from bulkrna.evaluation.audit.sex import sex_mismatches
from bulkrna.evaluation.audit.studies import StudyRefit, held_out_studies
from bulkrna.evaluation.plan import CVPlan, LabelledCohort
from bulkrna.evaluation.runner import MethodRun
from bulkrna.evaluation.store import RunStore
from bulkrna.findings import NearDuplicates, SexMismatches


def audit_run(
    cohort: LabelledCohort,
    run: MethodRun,
    checks: bool,
    permutations: int,
    seed: int,
    store: RunStore | None = None,
    jobs: int | None = None,
    refit: StudyRefit | None = None,
) -> tuple[list[object], StudyRefit | None]:
    """Return the audit's findings, and `refit` if that was of use. Permutations need no other `checks`."""
    findings = list[object]()
    if checks:
        findings.append(screen_confounders(cohort, run, seed))
        if isinstance(cohort, CVPlan):
            on_studies, refit = held_out_studies(cohort, run, refit)
            findings += on_studies
    if permutations:
        findings.append(permutation_test(cohort, run, permutations, seed, store, jobs))
    if checks:
        sheet = cohort.sheet
        target_is_sex = spells_role(cohort.target.name, "sex")
        recorded = pd.Series(cohort.target.y) if target_is_sex else sheet.get(find_column(sheet, "sex"))
        findings += [
            NearDuplicates(near_duplicates(cohort)),
            SexMismatches(sex_mismatches(cohort.adata, recorded)),
        ]
    return findings, refit
