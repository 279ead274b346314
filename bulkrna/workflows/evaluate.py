"""Cross-validate methods on a cohort and write the results."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bulkrna.errors import InputError
from bulkrna.evaluation.entries import read_choices
from bulkrna.evaluation.result import Evaluation
from bulkrna.files import write_csv, write_text
from bulkrna.messages import messages_shown
from bulkrna.methods.setup import Setup
from bulkrna.methods.table import DEFAULT_METHODS
from bulkrna.reading import read_cohort
from bulkrna.workflows.cross_validation import Question, cross_validate, pop_fields

logger = logging.getLogger(__name__)


@messages_shown()
def evaluate(
    data: Any,
    target: str,
    *,
    task: str | None = None,
    group: str | None = None,
    folds: int | str = 5,
    test_size: int | None = None,
    where: str | Sequence[str] = (),
    positive: str | None = None,
    compare: str | None = None,
    methods: Any = None,
    labelled: Sequence[int] = (),
    permutations: int = 0,
    audit: bool = True,
    seed: int = 0,
    out: str | Path | None = None,
    overwrite: bool = False,
    jobs: int = 1,
    report: bool = True,
    wandb: bool = False,
    **options: Any,
) -> Evaluation:
    """Score methods by their predictions for samples, and donors, that they were not fitted on.

    Args:
        data: An AnnData, a DataFrame, or any path that `read_cohort` takes. It is not changed.
        target: The column of the sample sheet to predict.
        task: "regression" or "classification". By default it follows from the target.
        group: The column that names donors, or "none". By default it is found by its name.
        folds: A number of stratified folds, or a column whose values are held out in turn.
        test_size: Score one fixed test set of about this many samples, in place of folds.
        where: Conditions such as "condition=healthy". Only samples that meet them are trained on and
            scored. For a numeric target the others are predicted too, and compared with them.
        positive: Set this class against the rest, and report sensitivity and specificity.
        compare: A column between whose groups age acceleration is compared.
        methods: Names from the method table, mappings with the fields of `Choice`, or
            {name: estimator} for estimators of your own.
        labelled: Also score each method with only this many labelled training samples.
        permutations: Test the best method against this many shuffles of the labels.
        audit: Examine the best method for confounding, and refit it with studies held out.
        seed: Seeds the folds, the methods and the bootstrap.
        out: A folder for the tables and the report. A run that was interrupted there resumes.
        overwrite: Replace a different run in `out`.
        jobs: How many folds to run at once, through joblib.
        report: Draw `report.html` in `out`, beside the tables.
        wandb: Log the leaderboard and figures to Weights & Biases. Needs `out`.
        **options: The fields of `Setup`, such as `weights` and `encoder`, and the options of
            `read_cohort`, such as `samples` and `unit`.

    Raises:
        InputError: If the data, a column or an option cannot be used. A method that fails does not
            raise: see `Evaluation.failed`.
    """
    if wandb and out is None:
        raise InputError("Logging to W&B needs a folder for its files: pass out.")
    choices = read_choices(DEFAULT_METHODS if methods is None else methods)
    question = Question(
        target, task, group, folds, test_size, where, positive, compare, labelled, permutations, seed
    )
    for_methods, folder = pop_fields(options, Setup), None if out is None else Path(out)
    result, _ = cross_validate(
        read_cohort(data, **options),
        question,
        choices,
        for_methods,
        {"data": data, **options},
        out=folder,
        overwrite=overwrite,
        jobs=jobs,
        audit=audit,
    )
    if folder is not None:
        _write_tables(result, folder)
        if report:
            _write_report(result, folder, wandb)
    return result


def _write_tables(result: Evaluation, folder: Path) -> None:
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


def _write_report(result: Evaluation, folder: Path, wandb: bool) -> None:
    from bulkrna.report.evaluation import render_report, report_blocks

    logger.info("Drawing the report.")
    blocks = report_blocks(result)
    write_text(folder / "report.html", render_report(result, blocks))
    if wandb:
        from bulkrna.report.tracking import log_to_wandb

        log_to_wandb(result, blocks, folder)
    logger.info("Wrote %s.", folder / "report.html")
