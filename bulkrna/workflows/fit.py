"""Fit a method on a whole cohort, with its cross-validated score, intervals and genes."""

import logging
from collections.abc import Mapping
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.base import clone

from bulkrna.cohort.metadata import role_labels
from bulkrna.cohort.provenance import Provenance
from bulkrna.encoders.frozen import FrozenEncoder
from bulkrna.errors import InputError, some
from bulkrna.evaluation.acceleration import is_clock
from bulkrna.evaluation.audit.studies import HeldOutStudies
from bulkrna.evaluation.design import Design
from bulkrna.evaluation.entries import Choice, read_choices
from bulkrna.evaluation.record import plain
from bulkrna.evaluation.result import Evaluation
from bulkrna.evaluation.runner import OK, Outcome
from bulkrna.files import beside, require_apart, write_csv, write_text
from bulkrna.genes import match_genes
from bulkrna.messages import messages_shown
from bulkrna.methods.pipeline import fit_with_groups
from bulkrna.methods.setup import Setup
from bulkrna.predictor.conversion import as_linear_if_established
from bulkrna.predictor.coverage import cross_validated_coverage
from bulkrna.predictor.drivers import driver_genes
from bulkrna.predictor.expression_model import ExpressionModel, novelty_limits, novelty_out_of_fold
from bulkrna.predictor.intervals import Intervals
from bulkrna.predictor.model import Model
from bulkrna.predictor.storage import check_storable, holds_model_of
from bulkrna.reading import read_cohort
from bulkrna.workflows.cross_validation import Question, cross_validate, pop_fields

logger = logging.getLogger(__name__)


@messages_shown()
def fit(
    data: Any,
    target: str,
    *,
    method: Any = "stack",
    genes_of: Any = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    jobs: int = 1,
    **options: Any,
) -> Model:
    """Cross-validate a method, then fit it on all labelled samples.

    Args:
        data: An AnnData, a DataFrame, or any path that `read_cohort` takes. It is not changed.
        target: The column of the sample sheet to predict.
        method: A name from the method table, a mapping with `name` and `params`, or an estimator.
        genes_of: Another cohort. Only genes that it has too are trained on; its values are not used.
        out: Save the model here, with its report and its table of genes beside it.
        overwrite: Replace a file at `out` that is not a model of this target by this method.
        jobs: How many folds to run at once.
        **options: `where`, `positive`, `folds`, `seed`, `weights`, `unit` and the other options of
            `evaluate` that the command `bulkrna fit` has.
    """
    choice = _choice_of(method)
    if out is not None:
        require_apart(out, data, genes_of, options.get("samples"))
        _check_destination(Path(out), target, choice, overwrite)
    question = Question(target, **pop_fields(options, Question))
    if question.test_size is not None or question.labelled:
        raise InputError("A model's intervals need every sample's error: drop test_size and labelled.")
    for_methods = pop_fields(options, Setup)
    if str(for_methods.get("encoder")).endswith(".h5ad"):
        raise InputError("An embeddings file cannot embed new samples: pass its checkpoint as --encoder.")
    adata = as_linear_if_established(read_cohort(data, **options))
    if genes_of is not None:
        adata = _on_genes_of(adata, read_cohort(genes_of))
    source = {"data": data, "genes_of": genes_of, **options}
    result, studies = cross_validate(
        adata, question, [choice], for_methods, source, jobs=jobs, for_model=True
    )
    design, outcome, seed = result.design, result.outcomes[0], question.seed
    if outcome.status != OK:
        raise InputError(f"{outcome.entry.name} could not be fitted: {outcome.note}")

    logger.info("Fitting %s on all %d samples.", outcome.entry.name, design.adata.n_obs)
    estimator = fit_with_groups(
        clone(outcome.entry.estimator), design.adata, design.target.y, design.donors.codes
    )
    expression = ExpressionModel(seed=seed).fit(design.adata)
    intervals, limits = _uncertainty(result, studies, seed)
    encoders = [part.module() for part in estimator.get_params().values() if isinstance(part, FrozenEncoder)]
    if any(encoder.costly for encoder in encoders):
        logger.info("The genes' effects are not measured, since this encoder would take hours over it.")
        genes = pd.DataFrame(columns=["gene"])
    else:
        genes = driver_genes(
            [each for _, each in sorted(outcome.fitted.items())], design.adata, expression, seed
        )
    outcome.fitted.clear()
    provenance = reduce(
        or_, (each.provenance for each in encoders), Provenance.of(design.adata, question.group)
    )
    model = Model(
        _about(result, estimator), estimator, expression, limits, intervals, provenance, genes, result
    )
    if out is not None:
        _save(model, Path(out))
    return model


def _choice_of(method: Any) -> Choice:
    if hasattr(method, "fit"):
        return Choice(type(method).__name__, method)
    by_name = isinstance(method, Mapping) and "name" not in method
    choice, *others = read_choices(method if by_name else [method])
    if others:
        raise InputError("A model holds one method: name one, or compare them first with `evaluate`.")
    return choice


def _check_destination(out: Path, target: str, choice: Choice, overwrite: bool) -> None:
    if out.exists() and not (overwrite or holds_model_of(out, target, choice.name)):
        raise InputError(
            f"{out} exists, and is not a model of {target} by {choice.name}: choose another --out, or pass "
            "--overwrite."
        )
    if hasattr(choice.method, "fit"):
        check_storable(choice.method)


def _on_genes_of(adata: AnnData, other: AnnData) -> AnnData:
    shared_g = match_genes(other.var_names, adata.var_names) >= 0
    if not shared_g.any():
        raise InputError(
            f"The data ({some(adata.var_names, 2)}) and --genes-of ({some(other.var_names, 2)}) share no "
            "gene: check the species and the kind of gene id."
        )
    logger.info("Training on the %d of %d genes that the other cohort has too.", shared_g.sum(), adata.n_vars)
    return adata[:, shared_g].copy()


def _uncertainty(
    result: Evaluation, studies: HeldOutStudies | None, seed: int
) -> tuple[Intervals | None, np.ndarray]:
    """Fit the intervals and the limits of novelty, and add the intervals' coverage to the result."""
    design, outcome = result.design, result.outcomes[0]
    novelty_n3, intervals = novelty_out_of_fold(design.adata, design.folds, seed), None
    across_n3 = None if studies is None else novelty_out_of_fold(design.adata, studies.design.folds, seed)
    if design.target.task == "regression":
        new_donors, new_studies = _errors(design, outcome, novelty_n3), None
        if studies is not None and across_n3 is not None:
            new_studies = _errors(studies.design, studies.outcome, across_n3)
        intervals = Intervals().fit(new_donors, new_studies)
        result.sections[:0] = cross_validated_coverage(
            new_donors, new_studies, design.target.column, is_clock(design)
        )
    return intervals, novelty_limits(novelty_n3, across_n3)


def _errors(design: Design, outcome: Outcome, novelty_n3: np.ndarray) -> pd.DataFrame:
    facts = pd.DataFrame(
        {
            "truth": design.target.y,
            "novelty": novelty_n3[:, 0],
            "donor": design.donors.codes,
            "study": role_labels(design.adata.obs, "study").to_numpy(),
        }
    )
    tables = [
        table.loc[design.folds[index].test, ["prediction"]].assign(fold=index)
        for index, table in outcome.folds.items()
    ]
    return pd.concat(tables).join(facts).sort_index()


def _about(result: Evaluation, estimator: Any) -> dict[str, Any]:
    design, record = result.design, result.config["record"]
    scores = result.scores.iloc[0]
    return plain(
        {
            "method": scores["method"],
            "target": design.target.column,
            "task": design.target.task,
            "positive": design.target.positive,
            "threshold": getattr(estimator, "threshold_", None),
            "donor_columns": design.donors.columns,
            "samples": design.adata.n_obs,
            "donors": design.donors.count,
            "range": [design.target.y.min(), design.target.y.max()]
            if design.target.task == "regression"
            else None,
            "simulated": bool(design.adata.uns.get("simulated")),
            "scores": scores.drop("method").astype(object).where(scores.notna(), None).to_dict(),
            "verdict": [*result.verdict, *result.warnings],
            "weights": record["weights"],
            "versions": record["versions"],
        }
    )


def _save(model: Model, path: Path) -> None:
    from bulkrna.report.model import render_model_report

    model.save(path)
    write_csv(beside(path, "genes.csv"), model.genes)
    write_text(beside(path, "report.html"), render_model_report(model))
    logger.info("Wrote %s, %s and %s.", path, beside(path, "genes.csv"), beside(path, "report.html"))
