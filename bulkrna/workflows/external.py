"""External validation: a saved model's predictions, scored and audited as a cross-validation's are."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.metadata import find_donors, role_labels
from bulkrna.cohort.targets import Target, against_rest, read_target
from bulkrna.errors import InputError, some
from bulkrna.evaluation.acceleration import is_clock
from bulkrna.evaluation.audit.run import add_audit
from bulkrna.evaluation.design import Design, describe, without_target
from bulkrna.evaluation.entries import Choice, Entry
from bulkrna.evaluation.folds import Fold
from bulkrna.evaluation.result import Evaluation
from bulkrna.evaluation.runner import Outcome
from bulkrna.predictor.coverage import coverage_section
from bulkrna.predictor.model import Model
from bulkrna.workflows.cross_validation import add_what_reviewers_ask, column_to_compare


def score_externally(
    model: Model,
    adata: AnnData,
    predicted: pd.DataFrame,
    target: str,
    group: str | None,
    compare: str | None,
    permutations: int,
    unrelated: bool,
) -> Evaluation:
    """Score the labelled samples of donors who are new to the model or, if none is, all with a warning."""
    labels = _in_the_models_terms(read_target(adata.obs, target, model.about["task"], fewest_values=1), model)
    group = group or model.donor_column_in(adata)
    seen_n = model.provenance.seen_donors(adata, group)[labels.labelled] & (not unrelated)
    all_seen = seen_n.all()
    scored_n = ~seen_n | all_seen
    rows, labels = np.flatnonzero(labels.labelled)[scored_n], replace(labels, y=labels.y[scored_n])
    donors, cohort = find_donors(adata, group), without_target(adata, rows, labels.column)
    notes = [describe(cohort, labels), f"The model: {model}"]
    fold = Fold("external", np.array([], dtype=int), np.arange(len(rows)))
    design = Design(
        cohort, labels, replace(donors, codes=donors.codes[rows]), [fold], None, notes, external=True
    )

    table = predicted.iloc[rows].drop(columns="sample").reset_index(drop=True)
    table.attrs["seconds"] = np.nan
    note = "training donors" if all_seen else ""
    outcome = Outcome(Entry(Choice(model.about["method"]), model.estimator), note=note, folds={0: table})
    result = Evaluation.of(design, [outcome], {"seed": 0, "model": model.about})
    result.scores["scoring"] = "training donors" if note else "external"
    if note:
        result.warnings.append(
            f"{seen_n.sum()} of these {len(seen_n)} samples are from training donors, so these scores "
            "are optimistic and validate nothing. If only the names coincide, pass --unrelated."
        )
    elif seen_n.any():
        result.warnings.append(
            f"{seen_n.sum()} samples share a name or a donor with the training data, and are left out of "
            "the scores. If only the names coincide, pass --unrelated."
        )
    elif unrelated:
        result.notes.append(
            "The cohort was declared unrelated to the training data, so names were not compared."
        )
    else:
        result.notes.append("No sample or donor is shared with the training data, going by their names.")
    if len(set(labels.y)) < 2:
        result.warnings.append(f"Every sample scored is {labels.y[0]}, so most scores are undefined.")
    if table["unusual"].any():
        result.warnings.append(
            f"{table['unusual'].sum()} of the {len(table)} samples scored are unlike the training data."
        )
    if model.intervals is not None:
        bounded = table.assign(
            truth=labels.y,
            donor=design.donors.codes,
            study=role_labels(cohort.obs, "study").to_numpy(),
        )
        text = "The model was trained on values from {:g} to {:g}.".format(*model.about["range"])
        result.sections.append(
            coverage_section(bounded, labels.column, is_clock(design), "this cohort", text)
        )
    add_what_reviewers_ask(result, column_to_compare(design, compare))
    add_audit(result, permutations)
    if note:
        result.verdict = [
            "The model was trained on these donors, so only its cross-validated score can be trusted."
        ]
    return result


def _in_the_models_terms(labels: Target, model: Model) -> Target:
    if labels.task == "regression":
        return labels
    if model.about["positive"] is not None:
        positive = model.about["positive"]
        is_n = np.char.lower(labels.y) == positive.lower()
        return against_rest(labels, is_n, positive)
    classes = {str(name).casefold(): str(name) for name in model.estimator.classes_}
    if unknown := sorted({label for label in labels.y if label.casefold() not in classes}):
        raise InputError(
            f"{labels.column!r} holds {some(unknown)}, but the model knows {some(classes.values(), 12)}: "
            "rename or blank those labels."
        )
    exact = set(map(str, model.estimator.classes_))
    return replace(
        labels, y=np.array([label if label in exact else classes[label.casefold()] for label in labels.y])
    )
