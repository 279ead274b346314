"""The steps that `evaluate` and `fit` share: plan the folds, run the methods, summarise and audit."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from anndata import AnnData

from bulkrna.cohort.conditions import column_of
from bulkrna.cohort.metadata import resolve_column
from bulkrna.errors import InputError
from bulkrna.evaluation.acceleration import add_acceleration, is_clock
from bulkrna.evaluation.audit.run import add_audit
from bulkrna.evaluation.audit.studies import HeldOutStudies
from bulkrna.evaluation.design import Design, plan
from bulkrna.evaluation.diagnostic import add_sensitivity
from bulkrna.evaluation.encoder_controls import mark_seen, relies_on, unseen_donor_sections, with_controls
from bulkrna.evaluation.entries import Choice, along_labelled_samples, build_entry
from bulkrna.evaluation.record import plain, record_of
from bulkrna.evaluation.result import Evaluation
from bulkrna.evaluation.runner import run
from bulkrna.evaluation.store import RunStore
from bulkrna.methods.setup import Setup

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Question:
    """What is asked of a cohort. `bulkrna.evaluate` describes each field."""

    target: str
    task: str | None = None
    group: str | None = None
    folds: int | str = 5
    test_size: int | None = None
    where: Sequence[str] = ()
    positive: str | None = None
    compare: str | None = None
    labelled: Sequence[int] = ()
    permutations: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.where, str):
            object.__setattr__(self, "where", [self.where])
        if not 0 <= self.seed < 2**32 or self.permutations < 0 or min(self.labelled, default=2) < 2:
            raise InputError("--seed and --permutations cannot be negative, and --labelled needs 2 or more.")


def pop_fields(options: dict[str, Any], of: type) -> dict[str, Any]:
    """Take the options that are fields of a dataclass out of `options`."""
    return {field.name: plain(options.pop(field.name)) for field in fields(of) if field.name in options}


def cross_validate(
    adata: AnnData,
    question: Question,
    choices: list[Choice],
    for_methods: dict[str, Any],
    source: dict[str, Any],
    *,
    out: Path | None = None,
    overwrite: bool = False,
    jobs: int = 1,
    audit: bool = True,
    for_model: bool = False,
) -> tuple[Evaluation, HeldOutStudies | None]:
    """Answer the question, and return the audit's refit on held-out studies with the answer.

    Args:
        for_methods: Fields of `Setup`.
        source: Where the cohort came from and how it was read, for the record.
        for_model: Score the choices as they would be saved: calibrated, without controls, and keeping
            each fold's fitted estimator.
    """
    q = question
    design = plan(adata, q.target, q.task, q.group, q.folds, q.test_size, q.seed, q.where, q.positive)
    compare = column_to_compare(design, q.compare, q.where and column_of(adata.obs, q.where[0]))
    if jobs == 0:
        raise InputError("--jobs cannot be 0: give 1 or more, or -1 for every core.")
    if max(q.labelled, default=0) > (most := min(len(fold.train) for fold in design.folds)):
        raise InputError(f"A fold has only {most} training samples: keep --labelled at or below that.")
    for note in design.notes:
        logger.info(note)

    for_methods = {"scratch": out} | for_methods
    setup = Setup(design.target.task, q.seed, **for_methods)
    setup.check(design.adata, design.target.column)
    if setup.weights is not None:
        setup.tabpfn_weights  # noqa: B018 (named weights that cannot be had stop the run at once)
    encoder = None if setup.encoder is None else setup.loaded_encoder
    if encoder is not None:
        encoder.check(design.adata)
        logger.info(seen := encoder.seen(design.adata, q.group))
        if not for_model:
            used = any(relies_on(build_entry(choice, setup), encoder) for choice in choices)
            choices = with_controls(choices, encoder, used)
    entries = [
        build_entry(choice, setup, for_model, design.target.positive)
        for choice in [*choices, *along_labelled_samples(choices, q.labelled)]
    ]
    spelled = [choice.spelled() for choice in choices]
    config = plain(source | {"unit": adata.uns["unit"]} | asdict(q) | setup.resolved() | {"methods": spelled})
    config["record"] = record_of(design, entries, q.seed)

    store = None if out is None else RunStore(out, config, overwrite)
    outcomes = run(design, entries, store, jobs, keep_fitted=for_model)
    doubtful = encoder is not None and mark_seen(outcomes, encoder, seen)
    result = Evaluation.of(design, outcomes, config)
    if encoder is not None:
        (result.warnings if doubtful else result.notes).append(str(seen))
        result.sections += unseen_donor_sections(design, outcomes, seen)
    add_what_reviewers_ask(result, compare)
    return result, add_audit(result, q.permutations, store, jobs) if audit else None


def column_to_compare(design: Design, compare: str | None, default: Any = None) -> str | None:
    """Resolve `--compare`. By default, samples outside `--where` are compared with those inside."""
    if compare is None:
        return default if design.others is not None and default in design.adata.obs else None
    if design.target.task != "regression":
        raise InputError(
            "--compare sets age acceleration side by side, which needs a numeric target: drop it."
        )
    return resolve_column(design.adata.obs, compare, "--compare")


def add_what_reviewers_ask(result: Evaluation, compare: str | None) -> None:
    if result.design.target.positive is not None:
        add_sensitivity(result)
    if compare is not None or is_clock(result.design):
        add_acceleration(result, compare)
