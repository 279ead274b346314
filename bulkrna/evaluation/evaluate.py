"""Cross-validate methods on a cohort and write the results."""

from pathlib import Path

from anndata import AnnData

from bulkrna.cohort.sharing import Memo
from bulkrna.errors import InputError
from bulkrna.evaluation.cross_validation import cross_validation
from bulkrna.evaluation.result import Evaluation
from bulkrna.evaluation.several import Evaluations, one_or_several
from bulkrna.files import write_csv
from bulkrna.keywords import takes
from bulkrna.methods.spec import read_specs
from bulkrna.methods.table import DEFAULT_METHODS
from bulkrna.options import EvaluateOptions, ReadOptions
from bulkrna.reading import read_cohort
from bulkrna.report.files import ReportFiles


@takes(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> Evaluation | Evaluations:
    """Score methods by their predictions for samples, and donors, that they were not fitted on.

    The data is not changed. A method that fails does not raise: see `Evaluation.failed`. Several targets
    give `Evaluations`, which holds each one's result by its name.
    """
    if options.wandb and options.out is None:
        raise InputError("Logging to W&B needs a folder for its files: pass --out.")
    adata = read_cohort(options.data, **options.values_of(ReadOptions))
    return one_or_several(evaluate_cohort(adata, options))


def evaluate_cohort(adata: AnnData, options: EvaluateOptions) -> list[Evaluation]:
    specs = read_specs(DEFAULT_METHODS if options.methods is None else options.methods)
    folder = None if options.out is None else Path(options.out)
    if folder is not None and options.report:
        ReportFiles.inside(folder).check(options.input_paths(), options.overwrite)
    with cross_validation(
        adata, specs, options, labelled=options.labelled, compared=options, folder=folder, audit=options.audit
    ) as results:
        if folder is not None:
            ReportFiles.inside(folder).remove(options.input_paths())
            _write_tables(one_or_several(results), folder)
            if options.report:
                _write_report(results, folder, options.wandb)
    return results


def _write_tables(result: Evaluation | Evaluations, folder: Path) -> None:
    write_csv(folder / "predictions.csv", result.predictions)
    write_csv(folder / "scores.csv", result.scores)
    further = {
        "details": result.details,
        "scores_by_group": result.by_group,
        "acceleration": result.acceleration,
    }
    for name, table in further.items():
        if table is not None and len(table):
            write_csv(folder / f"{name}.csv", table)
        else:  # an earlier form of this run may have had it
            (folder / f"{name}.csv").unlink(missing_ok=True)


def _write_report(results: list[Evaluation], folder: Path, wandb: bool) -> None:
    from bulkrna.report.evaluation import report_of  # imports matplotlib
    from bulkrna.report.write import write_report

    with Memo(*(result.cohort.adata for result in results)).in_use():
        reports = list(map(report_of, results))
    write_report(ReportFiles.inside(folder), reports)
    if wandb:
        from bulkrna.report.tracking import log_to_wandb

        for result, report in zip(results, reports, strict=True):
            log_to_wandb(result, report, folder)
