"""Run a config's experiments under the paper's protocol and the grouped one, and write one report."""

import logging
from collections.abc import Sequence
from inspect import signature
from pathlib import Path
from typing import Any

import joblib
from anndata import AnnData
from sklearn.base import clone

from bulkrna.errors import InputError, some
from bulkrna.evaluation.design import Design, plan
from bulkrna.evaluation.entries import Choice
from bulkrna.evaluation.record import plain, record_of
from bulkrna.evaluation.result import Evaluation
from bulkrna.evaluation.store import CONFIG, RunStore
from bulkrna.experiments.result import PROTOCOL_NAMES, Findings
from bulkrna.experiments.spec import Experiment, Row, choices_to_run, narrowed, read_experiments
from bulkrna.files import write_csv, write_text
from bulkrna.messages import messages_shown
from bulkrna.methods.setup import Setup, names_in
from bulkrna.reading import read_cohort
from bulkrna.workflows.cross_validation import Question, pop_fields
from bulkrna.workflows.evaluate import evaluate

logger = logging.getLogger(__name__)

PROTOCOLS = ("paper", "grouped")


@messages_shown()
def run_experiments(
    data: Any,
    target: str,
    experiments: Sequence[Any],
    *,
    authors_data: str = "theirs",
    protocols: str | Sequence[str] = PROTOCOLS,
    methods: str | Sequence[str] = (),
    skip: str | Sequence[str] = (),
    out: str | Path | None = None,
    overwrite: bool = False,
    wandb: bool = False,
    **options: Any,
) -> Findings:
    """Evaluate every method of several experiments, fitting one that they share only once.

    Args:
        data: What `evaluate` takes.
        target: The column of the sample sheet to predict.
        experiments: What `experiments.spec.read_experiments` takes.
        authors_data: Names the data behind any quoted scores.
        protocols: "paper", whose folds ignore donors, and "grouped", whose folds keep them whole.
        methods: Run only these methods or experiments.
        skip: Leave out these methods or experiments.
        out: Gets the scores, the report, and a folder for each protocol, in which it resumes.
        overwrite: Replace a different run in `out`.
        wandb: Log the figures and the grouped leaderboard to Weights & Biases. Needs `out`.
        **options: The other options of `evaluate`. `group` is for the grouped protocol.
    """
    if wandb and out is None:
        raise InputError("Logging to W&B needs a folder for its files: pass out.")
    if options.get("labelled"):
        raise InputError("--labelled does not apply to a config of experiments: run it without the config.")
    asked = {"protocols": names_in(protocols), "methods": names_in(methods), "skip": names_in(skip)}
    config = plain({"data": data, "target": target} | options | asked | {"authors_data": authors_data})
    reading = {name: options.pop(name) for name in signature(read_cohort).parameters if name in options}
    adata = read_cohort(data, **reading)
    question = Question(target, **pop_fields(dict(options), Question))
    design = plan(adata, **{name: getattr(question, name) for name in list(signature(plan).parameters)[1:]})
    groups = _groups_by_protocol(asked["protocols"], options.pop("group", None), design)

    folder = None if out is None else Path(out)
    options |= {"scratch": folder}
    setup = Setup(**pop_fields(options | {"task": design.target.task}, Setup))
    setup.check(design.adata, design.target.column)
    planned = narrowed(
        read_experiments(experiments, setup, design.adata.shape), asked["methods"], asked["skip"]
    )
    choices = choices_to_run(planned)
    config["weights"] = options["weights"] = setup.resolved()["weights"]
    config |= {"experiments": plain(experiments), "record": record_of(design, [], setup.seed)}
    # Under a key of its own, so that neither these nor a plain run can take over the other's folder.
    config["record"]["identity"] = {"experiments": joblib.hash(config["record"]["identity"])}
    # An earlier run's record stays until the folders of its protocols have accepted this one.
    if folder and (overwrite or not any((folder / name / CONFIG).exists() for name in PROTOCOLS)):
        RunStore(folder, config, overwrite)

    evaluations = {}
    for protocol, group in groups.items():
        logger.info("Running %d distinct methods: %s.", len(choices), PROTOCOL_NAMES[protocol])
        subfolder = folder and folder / ("paper" if protocol == "paper" else "grouped")
        own: dict[str, Any] = {"out": subfolder, "group": group}
        # The audit's refits hold out studies, so they would say the same under either protocol.
        own |= {} if protocol == list(groups)[-1] else {"audit": False, "permutations": 0}
        evaluations[protocol] = evaluate(
            adata, target, methods=choices, overwrite=overwrite, report=False, **options | own
        )
    planned += _added_for_encoder(evaluations[protocol], choices)
    findings = Findings(planned, evaluations, authors_data, config, _embedding(setup, design))
    config["record"]["weights"] = findings.main.config["record"]["weights"]
    if folder:
        RunStore(folder, config, overwrite)
        _save(findings, folder, wandb)
    return findings


def _groups_by_protocol(protocols: Sequence[str], group: str | None, design: Design) -> dict[str, str | None]:
    """Return `evaluate`'s `group` for each protocol that has to be run, the grouped one last."""
    if not protocols or set(protocols) - set(PROTOCOLS):
        raise InputError(
            f"Unknown protocols {some(protocols)}: pass --protocols paper, grouped or paper,grouped."
        )
    if group is not None and group.lower() == "none":
        return {"paper": "none"}
    if len(protocols) > 1 and design.donors.count == design.adata.n_obs:
        return {"both": group}
    return {name: column for name, column in {"paper": "none", "grouped": group}.items() if name in protocols}


def _added_for_encoder(result: Evaluation, asked: list[Choice]) -> list[Experiment]:
    """List what `evaluate` adds when it is given an encoder, so that nothing is run and not shown."""
    names = {choice.name for choice in asked}
    added = [outcome.entry for outcome in result.outcomes if outcome.entry.name not in names]
    rows = [Row(entry.name, entry.choice) for entry in added]
    return [Experiment("encoder", "The encoder and its controls", "", rows)] if rows else []


def _embedding(setup: Setup, design: Design) -> AnnData | None:
    if setup.encoder is None:
        return None
    z_nd = clone(setup.loaded_encoder.frozen).fit_transform(design.adata)
    return AnnData(z_nd, design.adata.obs, uns={"unit": "ln"})


def _save(findings: Findings, folder: Path, wandb: bool) -> None:
    from bulkrna.report.paper import findings_blocks, render_findings

    write_csv(folder / "scores.csv", findings.scores)
    blocks = findings_blocks(findings)
    write_text(folder / "report.html", render_findings(findings, blocks))
    if wandb:
        from bulkrna.report.tracking import log_to_wandb

        log_to_wandb(findings.main, blocks, folder)
    logger.info("Wrote %s.", folder / "report.html")
