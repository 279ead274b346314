"""Adapt a saved model to a new cohort's lab, unit or platform."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.conditions import meets
from bulkrna.cohort.donors import infer_donors
from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.metadata import resolve_column, squash
from bulkrna.cohort.provenance import Provenance
from bulkrna.cohort.units import UNIT_IS_GUESS, may_be_cycles
from bulkrna.errors import InputError, some
from bulkrna.evaluation.plan import labelled_cohort
from bulkrna.evaluation.record import plain
from bulkrna.files import check_output
from bulkrna.keywords import as_tuple, takes
from bulkrna.methods.adaptation.adaptation import Adaptation, Labels
from bulkrna.methods.adaptation.batch import Batch
from bulkrna.methods.adaptation.reference import FEWEST_DONORS, Reference
from bulkrna.options import AdaptOptions, ReadOptions
from bulkrna.predictor.conversion import as_linear_if_established
from bulkrna.predictor.labs import Lab
from bulkrna.predictor.model import Model, models_in
from bulkrna.predictor.novelty import limits_within_lab
from bulkrna.predictor.overlap import locate_genes
from bulkrna.predictor.several import Models, one_or_several, options_for
from bulkrna.predictor.stand_in import labelled_stand_in
from bulkrna.predictor.storage import holds_model_of, read_about
from bulkrna.predictor.truth import check_direction, new_labels
from bulkrna.reading import read_cohort
from bulkrna.tasks import Target, Task

logger = logging.getLogger(__name__)

_MOST_ROWS = 500
# Sequenced libraries of one tissue correlate above 0.75 in any lab, and those of two tissues below 0.65.
_LEAST_LIKENESS = 0.68


@takes(AdaptOptions)
def adapt(options: AdaptOptions) -> Model | Models:
    """Return a model that corrects the shift of a cohort's lab, unit or platform, learnt from its samples.

    The new model still answers each sample alone. Adapting it again starts afresh.
    """
    models = models_in(options.model)
    # Of several targets, the labels are for the one that has their column's name.
    labelled = [
        each for each in models if len(models) == 1 or squash(each.card.target) == squash(options.target)
    ]
    if options.target is not None and not labelled:
        targets = some([each.card.target for each in models], 12)
        raise InputError(f"--target must bear the name of one of the model's targets: {targets}.")
    if options.out is not None:
        _check_output(models, Path(options.out), options)
    adata, adapted = read_cohort(options.data, **options.values_of(ReadOptions)), []
    for model in models:
        own = replace(options, target=options.target if labelled and model is labelled[0] else None)
        adapted.append(_adapted(model, adata, options_for(model, models, own)))
    result = one_or_several(adapted)
    if options.out is not None:
        result.save(options.out, overwrite=True)  # it was checked before the work
        logger.info("Wrote %s.", options.out)
    return result


def _adapted(model: Model, adata: AnnData, options: AdaptOptions) -> Model:
    task = model.card.task_of_model.at(options.horizons)
    task.check_options(options)
    card = replace(model.card, adapted_on=None, task_settings=plain(task.settings()))
    model = replace(model, labs=(), card=card, estimator=task.prepare(model.estimator, for_scores=True))
    adata = as_linear_if_established(take_rows(adata, np.flatnonzero(meets(adata.obs, options.where))))
    if may_be_cycles(adata):
        raise InputError(
            f"The values of {adata.n_vars} genes do not show which way they run, and a wrong guess reverses "
            "every prediction: pass --unit ct if higher means less RNA, as with Ct and delta Ct, and "
            "otherwise --unit log2, or zscore or tpm if they are that."
        )
    group = options.group or model.donor_column_in(adata)
    target = _target_in(adata, model, options)
    donors = infer_donors(adata, target.columns, group)
    cohort = labelled_cohort(adata, np.arange(adata.n_obs), target, donors, options)
    reference = model.reference or labelled_stand_in(model.expression, model.answer, cohort.adata.obs)

    labs, study_n = [], _studies(cohort.studies, donors.codes)
    for study in study_n.unique():
        rows = np.flatnonzero(study_n == study)
        samples, labelled_n = take_rows(cohort.adata, rows), target.labelled[rows]
        source_g = locate_genes(reference.genes_, samples)
        model.check_genes(reference, samples, source_g >= 0)
        y = target.y[(study_n == study)[target.labelled]]
        labels = Labels(np.flatnonzero(labelled_n), y, donors.codes[rows][labelled_n]) if len(y) else None
        labs.append(
            _learn(model, _batch(reference, samples, source_g, donors.codes[rows]), labels, target.task)
        )
    adapted_on = {
        "samples": adata.n_obs,
        "donors": donors.count,
        "unit": adata.uns["unit"],
        "data": _file_names(options),
        "studies": [str(name) for name in study_n.unique()] if len(labs) > 1 else [],
        "labelled_donors": len(np.unique(donors.codes[target.labelled])),
        "strength": max(lab.adaptation.strength for lab in labs),
        "simulated": bool(adata.uns.get("simulated")),
    }
    labelled = (
        Provenance.of(take_rows(adata, np.flatnonzero(target.labelled)), group)
        if len(target.y)
        else Provenance()
    )
    is_guess = bool(adata.uns.get(UNIT_IS_GUESS))
    card = replace(model.card, adapted_on=adapted_on, unit_is_guess=is_guess)
    model = replace(model, card=card, reference=reference, labs=tuple(labs), labelled_for_adapting=labelled)
    return replace(model, estimator=task.prepare(model.estimator, for_scores=False))


def _file_names(options: AdaptOptions) -> list[str]:
    names = [Path(item).name for item in as_tuple(options.data) if isinstance(item, str | Path)]
    return names if len(names) < FEWEST_DONORS else []  # a file for each sample would bear its name


def _check_output(models: list[Model], out: Path, options: AdaptOptions) -> None:
    target, method = ",".join(each.card.target for each in models), models[0].card.method

    def is_ours(path: Path) -> bool:
        adapted = (read_about(path) or {}).get("adapted_on") or {}
        return adapted.get("data") == _file_names(options) and holds_model_of(path, target, method)

    what = f"a model of {target} by {method} that was adapted to this data"
    check_output(out, options.input_paths(), options.overwrite, what, is_ours)


def _target_in(adata: AnnData, model: Model, options: AdaptOptions) -> Target:
    task = model.card.task_of_model
    if options.target is None:
        return Target((), task, np.zeros(adata.n_obs, dtype=bool), np.empty(0))
    column = resolve_column(adata.obs, options.target, "--target")
    new_labels(model.card, adata.obs, column, options)
    target = task.read_truth(adata.obs, column, options, model.estimator)
    if not target.labelled.any():
        raise InputError(f"Target {column!r} holds no values: choose another --target, or adapt without one.")
    return target


def _studies(studies: pd.Series | None, donor_n: np.ndarray) -> pd.Series:
    """Return the study of each sample. Each study gets a correction of its own."""
    study_n = pd.Series([""] * len(donor_n) if studies is None else studies.fillna("no study").to_numpy())
    donors_s = pd.Series(donor_n).groupby(study_n).nunique()
    if len(small := donors_s[donors_s < FEWEST_DONORS]) == 0:
        return study_n
    why = f"a lab's shift cannot be told from its donors, or stored without them, with under {FEWEST_DONORS}"
    if studies is None:
        raise InputError(f"The data has {small.iloc[0]} donors, and {why}: add samples.")
    raise InputError(
        f"{some(small.index)} of {studies.name!r} has as few as {small.min()} donors, and {why}: leave those "
        "out with --where, or pass --study none if all samples were made alike."
    )


def _batch(reference: Reference, samples: AnnData, source_g: np.ndarray, donor_n: np.ndarray) -> Batch:
    batch = Batch(reference, samples, source_g, donor_n)
    if (
        not batch.used_g.any()
        or len(np.unique(np.nan_to_num(batch.logs_ng[:, batch.used_g]), axis=0)) < FEWEST_DONORS
    ):
        raise InputError(f"Fewer than {FEWEST_DONORS} samples differ in the model's genes: add samples.")
    if (likeness := batch.likeness) is not None and likeness < _LEAST_LIKENESS:
        raise InputError(
            f"The samples' mean expression correlates only {likeness:.2f} with the training data's, as "
            "another tissue's does, and adapting would hide that: check the tissue, species and gene names."
        )
    return batch


def _learn(model: Model, batch: Batch, labels: Labels | None, task: Task) -> Lab:
    estimator, reference = model.estimator, batch.reference
    adaptation = Adaptation.learn(batch, task, estimator, model.answer, labels)

    def corrected(rows: np.ndarray) -> AnnData:
        return adaptation.corrected(reference, take_rows(batch.adata, rows), batch.source_g)

    if labels is not None:
        answered = model.answer(corrected(labels.rows))
        check_direction(task, labels, answered)
    novelty_nm = model.expression.novelty(*model.expression.complete(corrected(batch.rows[:_MOST_ROWS])))
    limits = limits_within_lab(model.novelty_limits, novelty_nm, batch.n_donors, adaptation.strength)
    if model.intervals is None or (labels is None and adaptation.strength < 0.5):
        return Lab(adaptation, limits, None)
    widening = model.intervals.adapted_widening_**adaptation.strength
    if labels is not None:
        predicted = adaptation.adjusted(task, estimator, answered)
        errors = predicted.assign(truth=labels.y, donor=labels.donors)
        widening = model.intervals.widening_given(errors, widening)
    return Lab(adaptation, limits, widening)
