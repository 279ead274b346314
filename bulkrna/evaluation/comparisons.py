"""Setting methods beside what exists already, and panels beside the model of all genes."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bulkrna.cohort.metadata import squash
from bulkrna.errors import InputError, some
from bulkrna.evaluation.plan import CVPlan
from bulkrna.evaluation.runner import MethodRun
from bulkrna.evaluation.summary import paired_gain
from bulkrna.features.covariates import ClinicalFeatures
from bulkrna.findings import BASELINE, AgainstBaseline, PanelSizes
from bulkrna.methods.spec import MethodSpec
from bulkrna.methods.table import METHODS, PANEL_NAME, SIGNATURE
from bulkrna.options import ComparisonOptions


def compared_specs(
    plan: CVPlan, specs: Sequence[MethodSpec], asked: ComparisonOptions, signature: str | Path | None
) -> tuple[list[MethodSpec], str]:
    """Return the methods that the comparisons need beyond `specs`, and the baseline's name."""
    wanted = [MethodSpec(f"panel_{size}") for size in sorted(set(asked.panel))]
    if wanted and not any(map(_reads_all_genes, specs)):
        wanted.append(MethodSpec(BASELINE))
    if signature is not None:
        wanted.append(MethodSpec(SIGNATURE, covariates=False))
    baseline = MethodSpec(BASELINE)
    if asked.baseline is not None:
        wanted.append(baseline := _baseline(plan, [*specs, *wanted], asked.baseline, signature))
    have = {spec.name for spec in specs}
    return list({spec.name: spec for spec in wanted if spec.name not in have}.values()), baseline.name


def comparisons(
    plan: CVPlan, ranked: Sequence[MethodRun], asked: ComparisonOptions, baseline: str, seed: int
) -> list[object]:
    """Return the findings about the baseline and the panels' sizes, as far as their runs finished."""
    findings, by_name = list[object](), {run.name: run for run in ranked}
    rival = next((run for run in ranked if run.name != baseline), None)
    if asked.baseline is not None and rival is not None:
        gain = paired_gain(plan, rival.scored, by_name[baseline].scored, seed) if baseline in by_name else {}
        findings.append(AgainstBaseline(rival.name, baseline, **gain))
    whole = next((run for run in ranked if _reads_all_genes(run.spec)), None)
    sizes = [size for size in sorted(set(asked.panel)) if f"panel_{size}" in by_name]
    if sizes and whole is not None:
        gains = [paired_gain(plan, by_name[f"panel_{size}"].scored, whole.scored, seed) for size in sizes]
        findings.append(PanelSizes(whole.name, pd.DataFrame(gains, index=sizes)))
    return findings


def _reads_all_genes(spec: MethodSpec) -> bool:
    few = re.fullmatch(f"{PANEL_NAME}|{SIGNATURE}|listed_.*", str(spec.estimator_or_name))
    return spec.reads_genes and not few


def _baseline(
    plan: CVPlan, specs: Sequence[MethodSpec], name: str, signature: str | Path | None
) -> MethodSpec:
    if signature is not None and name in (str(signature), Path(signature).name, Path(signature).stem):
        name = SIGNATURE
    if spec := next((spec for spec in specs if spec.name == name), None):
        return spec
    if name == SIGNATURE:
        raise InputError("--baseline signature needs its genes: pass --signature FILE.")
    if name in METHODS or re.fullmatch(PANEL_NAME, name):
        return MethodSpec(name)
    if squash(name) in map(squash, plan.hidden):
        raise InputError(f"The target {name!r} would give itself away: choose another --baseline.")
    columns = list(plan.adata.obs.columns)
    if alike := [column for column in columns if squash(column) == squash(name)]:
        column = name if name in alike else alike[0]
        return MethodSpec(column, "metadata_only", {"metadata": ClinicalFeatures((column,))})
    choices = some([*(spec.name for spec in specs), *columns], 15)
    raise InputError(f"--baseline {name!r} is no method, signature or column: choose from {choices}.")
