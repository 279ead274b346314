"""Did pretraining help? The controls that go with `--encoder`, and whom the encoder has seen."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from bulkrna.encoders import Encoder
from bulkrna.encoders.loading import Seen
from bulkrna.evaluation.plan import CVPlan
from bulkrna.evaluation.runner import MethodRun
from bulkrna.evaluation.summary import plain_scores
from bulkrna.findings import EncoderOverlap
from bulkrna.methods.context import MethodContext
from bulkrna.methods.spec import MethodSpec, weights_in
from bulkrna.methods.table import METHODS
from bulkrna.weights import Weights

_FEWEST_UNSEEN = 20


def with_controls(specs: Sequence[MethodSpec], context: MethodContext) -> list[MethodSpec]:
    """Score each `encoder_<head>` beside the same head on an untrained encoder, on PCA and on genes.

    If no method uses the encoder, it is scored with TabPFN and with ridge.
    """
    encoder, names = context.loaded_encoder, [spec.name for spec in specs]
    is_used = any(_relies_on(MethodRun.of(spec, context), encoder) for spec in specs)
    wanted = [] if is_used else ["encoder_tabpfn", "encoder_ridge"]
    controls = ["untrained_", "pca_", ""] if encoder.untrained() else ["pca_", ""]
    for name in [*wanted, *names]:
        if name.startswith("encoder_") and name in METHODS:
            # TabPFN cannot read all genes, so ridge always stands for them.
            wanted += [*(control + name.removeprefix("encoder_") for control in controls), "ridge"]
    return [*specs, *(MethodSpec(name) for name in dict.fromkeys(wanted) if name not in names)]


def noting_overlap(runs: Sequence[MethodRun], encoder: Encoder, seen: Seen) -> list[MethodRun]:
    """Note beside each score of the encoder, or of its untrained twin, that it may know these donors."""
    if not _is_doubtful(seen):
        return list(runs)
    known = f"saw {seen.donors} of {seen.n_donors} donors" if seen.donors else "may have seen these donors"
    return [
        replace(run, note=f"encoder {known}") if run.finished and _weights_of(run, encoder) else run
        for run in runs
    ]


def continued_weights_overlap(
    plan: CVPlan, runs: Sequence[MethodRun], group: str | None
) -> tuple[list[MethodRun], list[EncoderOverlap]]:
    """Note beside each score of in-context weights that they were continued on these donors, if they were."""
    runs, findings = list(runs), []
    for weights in dict.fromkeys(weights for run in runs for weights in weights_in(run.estimator)):
        if not (provenance := weights.provenance()).samples:
            continue
        seen = Seen.of(provenance, True, plan.adata, group, plan.donors)
        if seen.donors:
            findings.append(encoder_overlap(plan, runs, replace(seen, subject=f"The model {weights.name!r}")))
            note = f"weights saw {seen.donors} of {seen.n_donors} donors"
            runs = [
                replace(run, note=run.note or note)
                if run.finished and weights in weights_in(run.estimator)
                else run
                for run in runs
            ]
    return runs, findings


def encoder_overlap(plan: CVPlan, runs: Sequence[MethodRun], seen: Seen) -> EncoderOverlap:
    """Score every method again on the donors that the encoder has not seen, if only some were."""
    if not seen.donors or (~seen.rows).sum() < _FEWEST_UNSEEN:
        return EncoderOverlap(seen, _is_doubtful(seen), None)
    rows = [
        {"method": run.name, "samples": len(unseen)} | plain_scores(plan, unseen)
        for run in runs
        if run.finished and not run.spec.curve and len(unseen := run.scored[~seen.rows[run.scored.index]])
    ]
    return EncoderOverlap(seen, True, pd.DataFrame(rows))


def _is_doubtful(seen: Seen) -> bool:
    return bool(seen.donors) or not seen.complete


def _relies_on(run: MethodRun, encoder: Encoder) -> bool:
    """Say whether a method uses what the encoder learned, frozen or fine-tuned."""
    return any(not weights.name.startswith("untrained") for weights in _weights_of(run, encoder))


def _weights_of(run: MethodRun, encoder: Encoder) -> list[Weights]:
    return [weights for weights in weights_in(run.estimator) if weights.sha256 == encoder.weights.sha256]
