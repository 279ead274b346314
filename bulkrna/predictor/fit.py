"""Fit a method on a whole cohort, with its cross-validated score, intervals and genes."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData
from sklearn.base import clone

from bulkrna.cohort.provenance import Provenance
from bulkrna.cohort.sharing import Memo, once
from bulkrna.cohort.units import UNIT_IS_GUESS
from bulkrna.devices import on_device
from bulkrna.encoders.frozen import FrozenEncoder
from bulkrna.errors import InputError, some
from bulkrna.evaluation.acceleration import expected_line
from bulkrna.evaluation.calls import recalls
from bulkrna.evaluation.cross_validation import cross_validation
from bulkrna.evaluation.record import plain
from bulkrna.evaluation.result import Evaluation
from bulkrna.features.gene_lists import read_gene_sets
from bulkrna.files import beside, check_output, starts_with, write_csv
from bulkrna.findings import AdaptedScores, HeldOutScores
from bulkrna.genes import match_genes
from bulkrna.keywords import as_tuple, takes
from bulkrna.methods.adaptation.reference import Reference
from bulkrna.methods.panels.scores import gene_scores_in
from bulkrna.methods.pipeline import fit_with_groups
from bulkrna.methods.spec import MethodSpec, read_specs
from bulkrna.options import FitOptions, ReadOptions
from bulkrna.predictor.card import ModelCard
from bulkrna.predictor.conversion import as_linear_if_established
from bulkrna.predictor.drivers import driver_genes, panel_genes
from bulkrna.predictor.expression_model import ExpressionModel
from bulkrna.predictor.model import Model
from bulkrna.predictor.pathways import gene_set_effects
from bulkrna.predictor.several import Models, each_of, one_or_several
from bulkrna.predictor.storage import check_model_output, check_storable
from bulkrna.predictor.uncertainty import fit_uncertainty
from bulkrna.reading import read_cohort
from bulkrna.report.files import ReportFiles
from bulkrna.tasks import Task
from bulkrna.tasks.base import labels_of

logger = logging.getLogger(__name__)


@takes(FitOptions)
def fit(options: FitOptions) -> Model | Models:
    """Cross-validate a method, then fit it on all labelled samples. The data is not changed.

    Several targets give `Models`, which holds each one's model by its name, and is saved as one file.
    """
    spec = _spec_of(options.method)
    _check(options, spec)
    adata = as_linear_if_established(read_cohort(options.data, **options.values_of(ReadOptions)))
    if options.genes_of is not None:
        adata = _on_genes_of(adata, read_cohort(options.genes_of))
    by_cohort: dict[int, list[Evaluation]] = {}
    with cross_validation(adata, [spec], options, for_model=True) as results:
        for result in results:
            if not (run := result.runs[0]).finished:
                raise InputError(f"{result.cohort.full_name(run.name)} could not be fitted: {run.note}")
            by_cohort.setdefault(id(result.cohort.adata), []).append(result)
    with on_device(options.device):
        models = {each.card.target: each for alike in by_cohort.values() for each in _models(alike, options)}
    for target, each in models.items():
        if each.card.positive is not None:
            labels = labels_of(adata.obs.loc[each.evaluation.cohort.adata.obs_names], target, options)
            each.card = replace(each.card, other_labels=sorted(set(labels.dropna()) - {each.card.positive}))
    model = one_or_several(models[result.cohort.target.name] for result in results)
    if options.out is not None:
        _save(model, Path(options.out))
    return model


def _models(results: list[Evaluation], options: FitOptions) -> list[Model]:
    """Make the models of targets that label the same samples, and so share all that reads no label."""
    shared = [results[0].cohort.adata] * results[0].runs[0].is_ours
    with Memo(*shared).in_use():
        estimators = [_fitted_on_all(result) for result in results]
    # A new memo, so that the normalised table is let go.
    with Memo(*shared).in_use():
        return [_model(*pair, options) for pair in zip(results, estimators, strict=True)]


def _fitted_on_all(result: Evaluation) -> Any:
    cohort, run = result.cohort, result.runs[0]
    logger.info("Fitting %s on all %d samples.", cohort.full_name(run.name), cohort.adata.n_obs)
    estimator = cohort.task.prepare(clone(run.estimator), for_scores=False)
    return fit_with_groups(estimator, cohort.adata, cohort.target.y, cohort.donors.codes)


def _model(result: Evaluation, estimator: Any, options: FitOptions) -> Model:
    cohort, run, seed = result.cohort, result.runs[0], options.seed
    # A panel's model knows of its own genes alone, so that no other is ever asked for.
    panel = gene_scores_in(estimator)
    measured = cohort.adata if panel is None else cohort.adata[:, panel.genes_].copy()
    expression = once([measured], "expression", lambda: ExpressionModel(seed=seed).fit(measured))
    intervals, limits, coverage = fit_uncertainty(result, measured, seed)
    encoders = [part.module() for part in estimator.get_params().values() if isinstance(part, FrozenEncoder)]
    if any(encoder.costly for encoder in encoders):
        logger.info("The genes' effects are not measured, since this encoder would take hours over it.")
        genes = pd.DataFrame(columns=["gene"])
    elif panel is not None:
        genes = panel_genes(estimator, run.fitted, panel, measured, cohort.task)
    else:
        genes = driver_genes(estimator, run.fitted, measured, cohort.task, expression, seed)
    provenance = reduce(
        or_, (each.provenance for each in encoders), Provenance.of(cohort.adata, options.group, cohort.donors)
    )
    result = replace(
        result,
        runs=[replace(each, fitted=()) for each in result.runs],
        findings=[*coverage, *result.findings],
    )
    reference = Reference(seed).fit(measured, cohort.task.as_numbers(cohort.target.y), cohort.donors.codes)
    card = _card(result, estimator)
    model = Model(card, estimator, expression, limits, intervals, provenance, genes, result, reference)
    if options.gene_sets is not None and len(genes):
        sets = read_gene_sets(options.gene_sets)
        model.gene_sets = gene_set_effects(estimator, replace(cohort, adata=measured), expression, sets, seed)
    return model


def _spec_of(method: Any) -> MethodSpec:
    if hasattr(method, "fit"):
        return MethodSpec(type(method).__name__, method)
    by_name = isinstance(method, Mapping) and "name" not in method
    spec, *others = read_specs(method if by_name else [method])
    if others:
        raise InputError("A model holds one method: name one, or compare them first with `evaluate`.")
    return spec


def _check(options: FitOptions, spec: MethodSpec) -> None:
    if options.test_size is not None:
        raise InputError("A model's intervals need every sample's error: drop --test-size.")
    if str(options.encoder).endswith(".h5ad"):
        raise InputError("An embeddings file cannot embed new samples: pass its checkpoint as --encoder.")
    if options.out is None:
        return
    given = options.input_paths(), options.overwrite
    target = ",".join(as_tuple(options.target))
    check_model_output(options.out, *given, target, spec.name, options.positive)
    check_output(
        beside(options.out, "genes.csv"), *given, "from `fit`", starts_with(r"(target,)?gene(,symbol,|\r?\n)")
    )
    check_output(
        beside(options.out, "gene_sets.csv"), *given, "from `fit`", starts_with("(target,)?gene_set,genes,")
    )
    ReportFiles.beside(options.out).check(*given)
    if hasattr(spec.method, "fit"):
        check_storable(spec.method)


def _on_genes_of(adata: AnnData, other: AnnData) -> AnnData:
    shared_g = match_genes(other.var_names, adata.var_names) >= 0
    if not shared_g.any():
        raise InputError(
            f"The data ({some(adata.var_names, 2)}) and --genes-of ({some(other.var_names, 2)}) share no "
            "gene: check the species and the kind of gene id."
        )
    logger.info("Training on the %d of %d genes that the other cohort has too.", shared_g.sum(), adata.n_vars)
    return adata[:, shared_g].copy()


def _card(result: Evaluation, estimator: Any) -> ModelCard:
    cohort, run, record = result.cohort, result.runs[0], result.config["record"]
    scores = result.scores[result.scores["method"] == run.name].iloc[0]
    task, y = cohort.task, cohort.target.y
    study_column, by_study, adapted = cohort.held_out, result.by_group, None
    if by_study is not None:
        by_study = by_study[by_study["method"] == run.name]
    for finding in result.findings:
        if isinstance(finding, HeldOutScores):
            study_column, by_study = finding.column, finding.scores
        if isinstance(finding, AdaptedScores):
            adapted = finding.adapted
    facts = {
        "method": run.name,
        "target": cohort.target.name,
        "task": task.name,
        "task_settings": task.settings(),
        "positive": task.class_of_interest,
        "threshold": getattr(estimator, "threshold_", None),
        "donor_columns": cohort.donors.columns,
        "samples": cohort.adata.n_obs,
        "donors": cohort.donors.count,
        "range": task.value_range(y),
        "simulated": bool(cohort.adata.uns.get("simulated")),
        "scores": scores.drop("method").astype(object).where(scores.notna(), None).to_dict(),
        "verdict": [*result.verdict, *result.warnings],
        "weights": record["weights"],
        "versions": record["versions"],
        "covariates": result.config["covariates"] if run.spec.covariates else [],
        "study_column": study_column,
        "study_scores": _by_metric(task, by_study),
        "adapted_study_scores": _by_metric(task, adapted),
        "unit_is_guess": bool(cohort.adata.uns.get(UNIT_IS_GUESS)),
        "recalls": recalls(cohort, run.scored),
        "expected_line": expected_line(cohort, run) if task.has_residuals else None,
        "floor": 0.0 if task.has_intervals and y.min() >= 0 else None,
    }
    return ModelCard(**plain(facts))


def _by_metric(task: Task, by_study: pd.DataFrame | None) -> dict[str, list[float]]:
    return {
        metric.key: by_study[metric.key].dropna().tolist()
        for metric in task.metrics_between_studies
        if by_study is not None and by_study[metric.key].notna().any()
    }


def _save(model: Model | Models, path: Path) -> None:
    from bulkrna.report.model import model_report  # imports matplotlib
    from bulkrna.report.write import write_report

    model.save(path, overwrite=True)  # it was checked before the work
    write_csv(beside(path, "genes.csv"), model.genes)
    if model.gene_sets is None:  # an earlier model's would pass for this one's
        beside(path, "gene_sets.csv").unlink(missing_ok=True)
    else:
        write_csv(beside(path, "gene_sets.csv"), model.gene_sets)
    logger.info("Wrote %s and %s.", path, beside(path, "genes.csv"))
    write_report(ReportFiles.beside(path), list(map(model_report, each_of(model))))
