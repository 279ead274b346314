"""Running every check on an evaluation's best method."""

import pandas as pd

from bulkrna.cohort.metadata import find_column
from bulkrna.evaluation.audit import verdict
from bulkrna.evaluation.audit.confounders import confounder_sections, examine_confounders
from bulkrna.evaluation.audit.duplicates import near_duplicates
from bulkrna.evaluation.audit.permutation import permutation_section
from bulkrna.evaluation.audit.sex import sex_mismatches
from bulkrna.evaluation.audit.studies import (
    HeldOutStudies,
    hold_out_studies,
    keeps_studies_whole,
    study_labels,
)
from bulkrna.evaluation.result import Evaluation
from bulkrna.evaluation.store import RunStore
from bulkrna.sections import Section

_MOST_SAMPLES_SHOWN = 100


def add_audit(
    result: Evaluation, permutations: int = 0, store: RunStore | None = None, jobs: int = 1
) -> HeldOutStudies | None:
    """Give a result its verdict, warnings and audit sections. Returns the refit on held-out studies."""
    design, seed, best = result.design, result.config["seed"], result.best
    if best is None:
        return None
    name = best.entry.name
    confounders = examine_confounders(design, best, seed)
    result.sections += confounder_sections(confounders, name, design.target.task)

    studies = None if design.external else study_labels(design)
    kept_whole = studies is not None and keeps_studies_whole(design, studies)
    held_out = None if studies is None or kept_whole else hold_out_studies(design, best, studies, store, jobs)
    if held_out is not None:
        result.sections.append(held_out.section(name))
    if permutations:
        result.sections.append(permutation_section(design, best, permutations, seed, store, jobs))
    _add_sample_checks(result)
    result.verdict = [
        verdict.headline(result, name),
        verdict.on_confounding(result, name, confounders),
        *verdict.on_new_studies(result, held_out, kept_whole),
    ]
    return held_out


def _add_sample_checks(result: Evaluation) -> None:
    design = result.design
    twins = near_duplicates(design)
    if len(twins):
        result.warnings.append(
            f"Nearly identical samples that count as different donors inflate scores (pairs: {len(twins)}). "
            "The audit lists them: give each pair one donor."
        )
    text = "Pairs under different donors and folds that are far closer to each other than to other samples."
    result.sections.append(_listing("Audit: near-duplicate samples", text, twins))

    target_is_sex = find_column(pd.DataFrame(columns=[design.target.column]), "sex")
    mismatches = sex_mismatches(design.adata, pd.Series(design.target.y) if target_is_sex else None)
    title = "Audit: recorded sex against expression"
    if mismatches is None:
        result.sections.append(
            Section(
                title, "Not checked: it needs both sexes recorded, and human Y genes that tell them apart."
            )
        )
        return
    if len(mismatches):
        result.warnings.append(
            f"Recorded sex contradicts expression in {len(mismatches)} of {design.adata.n_obs} samples, "
            "which may be swapped or mislabelled. The audit lists them."
        )
    result.sections.append(
        _listing(title, "Samples whose XIST and Y genes look like the other sex's.", mismatches)
    )


def _listing(title: str, text: str, table: pd.DataFrame) -> Section:
    if table.empty:
        return Section(title, f"{text} None was found.")
    cut = f" The first {_MOST_SAMPLES_SHOWN} are shown." if len(table) > _MOST_SAMPLES_SHOWN else ""
    return Section(title, text + cut, table.head(_MOST_SAMPLES_SHOWN))
