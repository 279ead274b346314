"""Do genes add anything to what the clinic knows? The rows that go with `--covariates`."""

from collections.abc import Sequence
from dataclasses import replace

from bulkrna.evaluation.plan import CVPlan
from bulkrna.evaluation.runner import MethodRun
from bulkrna.evaluation.summary import paired_gain, plain_scores
from bulkrna.findings import ClinicalGain
from bulkrna.methods.spec import MethodSpec
from bulkrna.methods.table import CLINICAL_ONLY


def single_sources(specs: Sequence[MethodSpec]) -> list[MethodSpec]:
    """Return the covariates alone, and each method without them."""
    genes_only = [
        replace(spec, name=_genes_only(spec.name), method=spec.estimator_or_name, covariates=False)
        for spec in specs
        if spec.reads_genes and spec.covariates and not spec.curve
    ]
    taken = {spec.name for spec in specs}
    return [spec for spec in [MethodSpec(CLINICAL_ONLY), *genes_only] if spec.name not in taken]


def clinical_gain(
    plan: CVPlan, best: MethodRun, runs: Sequence[MethodRun], covariates: Sequence[str], seed: int
) -> list[ClinicalGain]:
    finished, lead = {run.name: run for run in runs if run.finished}, plan.lead_metric.key
    clinical, genes = finished.get(CLINICAL_ONLY), finished.get(_genes_only(best.name))
    if clinical is None or genes is None:
        return []
    alone = [plain_scores(plan, run.scored)[lead] for run in (clinical, genes)]
    gain = paired_gain(plan, best.scored, clinical.scored, seed)
    return [ClinicalGain(best.name, covariates, alone[0], alone[1], **gain)]


def _genes_only(name: str) -> str:
    return f"{name}_genes_only"
