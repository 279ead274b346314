"""Cross-validate methods on a cohort and write the results."""

import logging
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from bulkrna.errors import InputError
from bulkrna.evaluation.design import Design, plan
from bulkrna.evaluation.encoder_controls import result_with_encoder, with_controls
from bulkrna.evaluation.entries import along_labelled_samples, build_entry, read_choices
from bulkrna.evaluation.record import plain, record_of
from bulkrna.evaluation.result import Evaluation
from bulkrna.evaluation.runner import run
from bulkrna.evaluation.store import RunStore
from bulkrna.files import write_csv, write_text
from bulkrna.messages import messages_shown
from bulkrna.methods.setup import Setup
from bulkrna.methods.table import DEFAULT_METHODS
from bulkrna.reading import read_cohort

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
    methods: Any = None,
    labelled: Sequence[int] = (),
    seed: int = 0,
    out: str | Path | None = None,
    overwrite: bool = False,
    jobs: int = 1,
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
        methods: Names from the method table, mappings with the fields of `Choice`, or
            {name: estimator} for estimators of your own.
        labelled: Also score each method with only this many labelled training samples.
        seed: Seeds the folds, the methods and the bootstrap.
        out: A folder for the tables and the report. A run that was interrupted there resumes.
        overwrite: Replace a different run in `out`.
        jobs: How many folds to run at once, through joblib.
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
    for_methods = {
        field.name: plain(options.pop(field.name)) for field in fields(Setup) if field.name in options
    }
    design = plan(read_cohort(data, **options), target, task, group, folds, test_size, seed)
    notes = [_describe(design), *design.notes]
    for note in notes:
        logger.info(note)

    setup = Setup(design.target.task, seed, **for_methods, scratch=None if out is None else Path(out))
    if setup.weights is not None:
        setup.tabpfn_weights  # noqa: B018 (named weights that cannot be had stop the run at once)
    seen = None
    if setup.encoder is not None:
        encoder = setup.loaded_encoder
        encoder.check(design.adata)
        seen = encoder.seen(design.adata, group)
        logger.info(seen)
        uses_encoder = any(encoder.weights in build_entry(choice, setup).weights for choice in choices)
        choices = with_controls(choices, encoder, uses_encoder)
    entries = [
        build_entry(choice, setup) for choice in [*choices, *along_labelled_samples(choices, labelled)]
    ]
    config = plain(
        {"data": data, **options, "unit": design.adata.uns["unit"], "target": design.target.column}
        | {"group": group, "folds": folds, "test_size": test_size, "labelled": labelled}
        | setup.resolved()
        | {"methods": [choice.spelled() for choice in choices]}
    )
    config["record"] = record_of(design, entries, seed)

    store = None if out is None else RunStore(out, config, overwrite)
    outcomes = run(design, entries, store, jobs)
    if seen is None:
        result = Evaluation.of(design, outcomes, notes, config)
    else:
        result = result_with_encoder(design, outcomes, notes, config, encoder, seen)
    if out is not None:
        _save(result, Path(out), wandb)
    return result


def _describe(design: Design) -> str:
    adata, target = design.adata, design.target
    kind = "simulated samples" if adata.uns.get("simulated") else "samples"
    return (
        f"Predicting {target.column!r} ({target.task}) for {adata.n_obs} {kind} from {adata.n_vars} genes, "
        f"read as {adata.uns['unit']}."
    )


def _save(result: Evaluation, folder: Path, wandb: bool) -> None:
    from bulkrna.report.evaluation import render_report, report_blocks

    write_csv(folder / "predictions.csv", result.predictions)
    write_csv(folder / "scores.csv", result.scores)
    if len(result.details):
        write_csv(folder / "details.csv", result.details)
    if result.by_group is not None:
        write_csv(folder / "scores_by_group.csv", result.by_group)
    logger.info("Drawing the report.")
    blocks = report_blocks(result)
    write_text(folder / "report.html", render_report(result, blocks))
    if wandb:
        from bulkrna.report.tracking import log_to_wandb

        log_to_wandb(result, blocks, folder)
    logger.info("Wrote %s.", folder / "report.html")
