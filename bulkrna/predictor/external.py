"""External validation: a saved model's predictions, scored and audited as a cross-validation's are."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.donors import infer_donors
from bulkrna.cohort.metadata import columns_named, resolve_column, role_labels, squash
from bulkrna.errors import InputError, some
from bulkrna.evaluation.acceleration import is_clock
from bulkrna.evaluation.analyses import analyse
from bulkrna.evaluation.audit.run import audit_run
from bulkrna.evaluation.calls import failed_threshold
from bulkrna.evaluation.plan import LabelledCohort, labelled_cohort
from bulkrna.evaluation.record import installed_versions
from bulkrna.evaluation.result import Evaluation
from bulkrna.evaluation.runner import MethodRun
from bulkrna.evaluation.summary import scores_table
from bulkrna.findings import IntervalCoverage, NewCohort
from bulkrna.methods.spec import MethodSpec
from bulkrna.options import ValidateOptions
from bulkrna.predictor.coverage import coverage_table
from bulkrna.predictor.intervals import COVERAGE
from bulkrna.predictor.model import Model
from bulkrna.predictor.truth import new_labels

_SEED = 0
_TRAINING_DONORS = "training donors"


def truth_columns(models: Sequence[Model], obs: pd.DataFrame, options: ValidateOptions) -> dict[str, str]:
    """Pair the models' targets with the columns of `--target`: by their names or, failing that, in order."""
    columns, targets = columns_named(obs, options.target, "--target"), [each.card.target for each in models]
    named = {target: column for target in targets for column in columns if squash(column) == squash(target)}
    unnamed = [column for column in columns if column not in named.values()]
    if unnamed and len(columns) != len(targets):
        raise InputError(
            f"The model predicts {some(targets, 12)}, and it is not plain which is {unnamed[0]!r}: give "
            "--target one column for each, in that order."
        )
    return named | dict(zip((target for target in targets if target not in named), unnamed, strict=False))


def score_externally(
    model: Model, adata: AnnData, predicted: pd.DataFrame, options: ValidateOptions
) -> Evaluation:
    """Score the labelled samples of donors who are new to the model or, if none is, all with a warning."""
    card, column = model.card, resolve_column(adata.obs, str(options.target), "--target")
    unknown = new_labels(card, adata.obs, column, options)
    labels = card.task_of_model.read_truth(adata.obs, column, options, model.estimator)
    if not labels.labelled.any():
        raise InputError(f"Target {column!r} holds no values: choose another --target.")
    group = options.group or model.donor_column_in(adata)
    donors = infer_donors(adata, labels.columns, group)
    seen_n = model.provenance.seen_donors(adata, group, donors)[labels.labelled] & (not options.unrelated)
    revealed_n = model.labelled_for_adapting.seen_donors(adata, group, donors)[labels.labelled]
    if revealed_n.all():
        raise InputError(
            "The model was adapted with the labels of all these donors, so none is left to score it on: "
            "adapt it with only some of the labels, or with none."
        )
    seen_n = seen_n[~revealed_n]
    scored_n = ~revealed_n
    scored_n[scored_n] = ~seen_n | seen_n.all()
    rows = np.flatnonzero(labels.labelled)[scored_n]
    cohort = labelled_cohort(adata, rows, replace(labels, y=labels.y[scored_n]), donors, options)

    table = predicted.iloc[rows].drop(columns="sample").reset_index(drop=True)
    note = _TRAINING_DONORS if seen_n.all() else ""
    run = MethodRun(MethodSpec(card.method), model.estimator, note=note, scored=table)
    scores = scores_table(cohort, [run], _SEED, note or "external")
    analysed, acceleration = analyse(cohort, [run], scores, options, {run.name: card.expected_line}, _SEED)
    studies = None if cohort.studies is None else cohort.studies.fillna("no study").to_numpy()
    findings = [
        *analysed,
        NewCohort(
            card,
            len(seen_n),
            int(seen_n.sum()),
            options.unrelated,
            int(table["unusual"].sum()),
            int(revealed_n.sum()),
            unknown,
        ),
        *failed_threshold(cohort, run, studies, card.recalls or _recalls_of_older_card(model)),
        *_coverage(model, cohort, table),
        *audit_run(cohort, run, not note, options.permutations, _SEED)[0],
    ]
    record = {"versions": installed_versions(), "weights": dict(card.weights)}
    config = {"seed": _SEED, "model": asdict(card), "record": record}
    return Evaluation(cohort, [run], scores, config, findings, acceleration)


def _recalls_of_older_card(model: Model) -> dict[str, float]:
    card = model.card
    if card.positive is None:
        return {}
    return {card.positive: card.scores["sensitivity"], f"not {card.positive}": card.scores["specificity"]}


def _coverage(model: Model, cohort: LabelledCohort, table: pd.DataFrame) -> list[object]:
    if model.intervals is None or model.card.range is None:
        return []
    studies = role_labels(cohort.adata.obs, "study").to_numpy()
    bounded = table.assign(truth=cohort.target.y, donor=cohort.donors.codes, study=studies)
    covered = coverage_table(bounded, cohort.target.name, is_clock(cohort))
    return [IntervalCoverage("this cohort", COVERAGE, covered, model.card.range)]
