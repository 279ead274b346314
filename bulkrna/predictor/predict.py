"""Apply a saved model to a new cohort, and score it there if the truth is known."""

import logging
import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from anndata import AnnData

from bulkrna.devices import on_device
from bulkrna.errors import InputError
from bulkrna.files import beside, check_output, is_report, starts_with, write_csv, write_text
from bulkrna.keywords import as_tuple, flag_of, takes
from bulkrna.options import ApplyOptions, PredictOptions, ReadOptions, ValidateOptions
from bulkrna.predictor.explanation import in_brief
from bulkrna.predictor.model import Model, models_in
from bulkrna.predictor.receipt import check_same_models, is_receipt, receipt_of, write_predictions
from bulkrna.predictor.several import options_for
from bulkrna.reading import read_cohort
from bulkrna.report.files import ReportFiles
from bulkrna.tables import by_target

if TYPE_CHECKING:
    from bulkrna.evaluation.result import Evaluation
    from bulkrna.evaluation.several import Evaluations

logger = logging.getLogger(__name__)

# What `validate` writes beside the predictions, and how to recognise each.
_BESIDE = {"scores.csv": starts_with(r"(target,)?method,.*,weights,status,note\r?\n")}
_CONTRIBUTIONS = starts_with(r"(target,)?sample,.*,level,contribution\r?\n")
_EXPLANATIONS = {
    "explained.csv": _CONTRIBUTIONS,
    "explained_sets.csv": _CONTRIBUTIONS,
    "explained.html": is_report,
}


@takes(PredictOptions)
def predict(options: PredictOptions) -> pd.DataFrame:
    """Return a row per sample: `sample`, `prediction`, `lower` and `upper` or `p_<class>`, and `unusual`.

    A model of several targets gives a row per target and sample, with a first column `target`.
    """
    if options.key_added is not None and not isinstance(options.data, AnnData):
        raise InputError("key_added needs an AnnData to add to: pass one, or use the table returned.")
    models, adata = _opened(options)
    tables = _predictions(models, adata, options)
    if (key := options.key_added) is not None:
        for target, table in tables.items():
            _add_to_obs(
                options.data, table, key if len(tables) == 1 else f"{key}_{target}", options.overwrite
            )
    table = _joined(tables)
    if options.out is not None:
        write_predictions(Path(options.out), table, models)
        for ending in _BESIDE:  # they would pass for the scores of these predictions
            beside(options.out, ending).unlink(missing_ok=True)
        ReportFiles.beside(options.out).remove()
    return table


@takes(ValidateOptions)
def validate(options: ValidateOptions) -> "Evaluation | Evaluations":
    """Score a model on a cohort whose `target` is known. Donors that it was trained on are left out."""
    # Plain predictions need not import the methods.
    from bulkrna.evaluation.several import one_or_several
    from bulkrna.predictor.external import score_externally, truth_columns

    models, adata = _opened(options)
    columns = truth_columns(models, adata.obs, options)
    tables, results, out = _predictions(models, adata, options), [], options.out
    for model in models:
        if (target := model.card.target) in columns:
            own = options_for(model, models, replace(options, target=columns[target]))
            results.append(result := score_externally(model, adata, tables[target], own))
            if result.acceleration is not None:
                tables[target] = tables[target].merge(
                    result.acceleration[["sample", "acceleration"]], how="left"
                )
    if out is not None:
        from bulkrna.report.evaluation import report_of  # imports matplotlib
        from bulkrna.report.write import write_report

        write_predictions(Path(out), _joined(tables), models)
        write_csv(beside(out, "scores.csv"), one_or_several(results).scores)
        logger.info("Wrote %s and %s.", out, beside(out, "scores.csv"))
        write_report(ReportFiles.beside(out), list(map(report_of, results)))
    return one_or_several(results)


def _add_to_obs(adata: AnnData, table: pd.DataFrame, key: str, overwrite: bool) -> None:
    if key in adata.obs and f"{key}_unusual" not in adata.obs and not overwrite:
        raise InputError(
            f"obs[{key!r}] is no earlier prediction: choose another --key-added, or pass --overwrite."
        )
    for column, values in table.set_index("sample").items():
        name = key if column == "prediction" else f"{key}_{column}"
        adata.obs[name] = values.reindex(adata.obs_names.str.strip()).to_numpy()


def _opened(options: ApplyOptions) -> tuple[list[Model], AnnData]:
    """Return each target's model, set to give the columns that are wanted, and the cohort."""
    if options.out is not None:
        _check_outputs(Path(options.out), options)
    models, prepared = models_in(options.model), []
    for model in models:
        logger.info(model)
        task, own = model.card.task_of_model, options_for(model, models, options)
        task.check_options(own)
        estimator = task.at(own.horizons).prepare(model.estimator, isinstance(options, ValidateOptions))
        prepared.append(replace(model, estimator=estimator))
    return prepared, read_cohort(options.data, **options.values_of(ReadOptions))


def _predictions(models: list[Model], adata: AnnData, options: ApplyOptions) -> dict[str, pd.DataFrame]:
    tables = {}
    with on_device(options.device):
        for model in models:
            table = model.predict(adata, _adapt_command(options))
            if n_seen := model.provenance.seen_donors(adata, model.donor_column_in(adata)).sum():
                logger.warning(
                    "%d of %d samples match a training sample or donor, by name or values.",
                    n_seen,
                    adata.n_obs,
                )
            tables[model.card.target] = table
        if options.out is not None and not options.overwrite:
            check_same_models(Path(options.out), _joined(tables), models)
        _explain(models, adata, tables, options)
    return tables


def _joined(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    if len(tables) == 1:
        return next(iter(tables.values()))
    table = by_target(tables)
    last = table.columns.intersection(["unusual", "acceleration"]).sort_values(ascending=False)
    return table[[*table.columns.drop(last), *last]]


def _explain(
    models: list[Model], adata: AnnData, tables: dict[str, pd.DataFrame], options: ApplyOptions
) -> None:
    """If asked, add the column `why` to each table, and write the explanations. Earlier ones always go."""
    out, genes, sets = options.out, {}, {}
    for model in models if options.explain or options.gene_sets else ():
        table = tables[target := model.card.target]
        genes[target] = model.explain_table(adata, table, None)
        if options.gene_sets:
            sets[target] = model.explain_table(adata, table, options.gene_sets)
        table.insert(table.shape[1] - 1, "why", table["sample"].map(in_brief(genes[target])))
    if out is None:
        return
    for ending in _EXPLANATIONS:
        beside(out, ending).unlink(missing_ok=True)
    if genes:
        from bulkrna.report.explanation import explanation_report  # imports matplotlib
        from bulkrna.report.page import render_page

        write_csv(beside(out, "explained.csv"), _joined(genes))
        if sets:
            write_csv(beside(out, "explained_sets.csv"), _joined(sets))
        reports = [
            explanation_report(each, genes[name], sets.get(name))
            for each, name in zip(models, genes, strict=True)
        ]
        write_text(beside(out, "explained.html"), render_page(reports))
        logger.info("Wrote %s and %s.", beside(out, "explained.csv"), beside(out, "explained.html"))


def _adapt_command(options: ApplyOptions) -> str:
    """Spell the command that would adapt this model to this data, read in the same way."""
    data, reading = as_tuple(options.data), options.values_of(ReadOptions)
    given = {name: value for name, value in reading.items() if value is not None and value is not False}
    values = [item for value in given.values() for item in as_tuple(value) if item is not True]
    if not all(isinstance(item, str | Path) for item in (options.model, *data, *values)):
        return "`bulkrna.adapt(model, data)`, or the command `bulkrna adapt MODEL DATA --out NEW_MODEL`"
    words = ["bulkrna", "adapt", options.model, *data]
    for name, value in given.items():
        words += [word for item in as_tuple(value) for word in (flag_of(name), item) if word is not True]
    words += ["--out", Path(options.model).with_stem(f"{Path(options.model).stem}_adapted")]
    return f"`{shlex.join(map(str, words))}`"


def _check_outputs(out: Path, options: ApplyOptions) -> None:
    # A column that the user has added makes the file theirs.
    holds_predictions = starts_with(r"(target,)?sample,prediction,.*\bunusual(,acceleration)?\r?\n")
    check_output(out, options.input_paths(), options.overwrite, "earlier predictions", holds_predictions)
    for ending, is_ours in (_BESIDE | _EXPLANATIONS).items():
        check_output(beside(out, ending), options.input_paths(), options.overwrite, "from `predict`", is_ours)
    check_output(receipt_of(out), options.input_paths(), options.overwrite, "from `predict`", is_receipt)
    ReportFiles.beside(out).check(options.input_paths(), options.overwrite)
