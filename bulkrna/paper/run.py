"""Run a config's experiments under the paper's protocol and the grouped one, and write one report."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib
from anndata import AnnData
from sklearn.base import clone

from bulkrna.errors import InputError, some
from bulkrna.evaluation.evaluate import evaluate_cohort
from bulkrna.evaluation.plan import CVPlan
from bulkrna.evaluation.record import config_of
from bulkrna.evaluation.result import Evaluation
from bulkrna.evaluation.store import CONFIG, RunStore
from bulkrna.evaluation.targets import plan_targets
from bulkrna.files import locked, write_csv
from bulkrna.keywords import names, takes
from bulkrna.methods.context import MethodContext
from bulkrna.methods.spec import MethodSpec
from bulkrna.options import EvaluateOptions, ExperimentOptions, ReadOptions
from bulkrna.paper.result import PROTOCOL_NAMES, ExperimentResults
from bulkrna.paper.spec import Experiment, ExperimentRow, narrowed, read_experiments, specs_to_run
from bulkrna.reading import read_cohort
from bulkrna.report.files import ReportFiles

logger = logging.getLogger(__name__)

PROTOCOLS = ("paper", "grouped")


@takes(ExperimentOptions)
def run_experiments(options: ExperimentOptions) -> ExperimentResults:
    """Evaluate every method of several experiments, fitting one that they share only once.

    `methods` keeps only those methods or experiments, and `group` is for the grouped protocol. `out` gets
    the scores, the report, and a folder for each protocol, in which it resumes.
    """
    if options.wandb and options.out is None:
        raise InputError("Logging to W&B needs a folder for its files: pass --out.")
    if options.labelled:
        raise InputError("--labelled does not apply to a config of experiments: run it without the config.")
    adata = read_cohort(options.data, **options.values_of(ReadOptions))
    (plan, *others), folder = plan_targets(adata, options), None if options.out is None else Path(options.out)
    if others:
        raise InputError("A config of experiments takes one target: name one with --target.")
    groups = _groups_by_protocol(options, plan)
    context = MethodContext(plan.task, options, folder)
    context.check(plan.adata, plan.target.columns)
    only = names(options.methods or ())
    planned = narrowed(read_experiments(options.experiments, context, plan.adata.shape), only, options.skip)
    specs = specs_to_run(planned)
    config = config_of(options, context, plan, [MethodSpec(name) for name in only], [])
    # Under a key of its own, so that neither these nor a plain run can take over the other's folder.
    config["record"]["identity"] = {"experiments": joblib.hash(config["record"]["identity"])}

    with ExitStack() as held:
        if folder:
            ReportFiles.inside(folder).check(options.input_paths(), options.overwrite)
            held.enter_context(locked(folder))
            # An earlier run's record stays until the folders of its protocols have accepted this one.
            if options.overwrite or not any((folder / name / CONFIG).exists() for name in PROTOCOLS):
                RunStore(folder, config, options.overwrite, options.input_paths())
        shared = replace(EvaluateOptions(**options.values_of(EvaluateOptions)), methods=specs, report=False)
        evaluations = _evaluate_protocols(adata, shared, groups)
        main = list(evaluations.values())[-1]
        planned += _added_for_encoder(main, specs)
        config["record"]["weights"] = main.config["record"]["weights"]
        results = ExperimentResults(
            planned, evaluations, options.authors_data, config, _embedding(context, plan)
        )
        if folder:
            RunStore(folder, config, options.overwrite, options.input_paths())
            _save(results, folder, options.wandb)
    return results


def _groups_by_protocol(options: ExperimentOptions, plan: CVPlan) -> dict[str, str | None]:
    """Return `evaluate`'s `group` for each protocol that has to be run, the grouped one last."""
    protocols, group = options.protocols, options.group
    if not protocols or set(protocols) - set(PROTOCOLS):
        raise InputError(
            f"Unknown protocols {some(protocols)}: pass --protocols paper, grouped or paper,grouped."
        )
    if group is not None and group.lower() == "none":
        return {"paper": "none"}
    if len(protocols) > 1 and plan.donors.count == plan.adata.n_obs:
        return {"both": group}
    return {name: column for name, column in {"paper": "none", "grouped": group}.items() if name in protocols}


def _evaluate_protocols(
    adata: AnnData, options: EvaluateOptions, groups: dict[str, str | None]
) -> dict[str, Evaluation]:
    evaluations = {}
    for protocol, group in groups.items():
        logger.info("Running %d distinct methods: %s.", len(options.methods), PROTOCOL_NAMES[protocol])
        subfolder = options.out and Path(options.out, "paper" if protocol == "paper" else "grouped")
        # The audit's refits hold out studies, so they would say the same under either protocol.
        checks: dict[str, Any] = {} if protocol == list(groups)[-1] else {"audit": False, "permutations": 0}
        (evaluations[protocol],) = evaluate_cohort(
            adata, replace(options, out=subfolder, group=group, **checks)
        )
    return evaluations


def _added_for_encoder(result: Evaluation, asked: list[MethodSpec]) -> list[Experiment]:
    """List what `evaluate` adds when it is given an encoder, so that nothing is run and not shown."""
    rows = [
        ExperimentRow(run.name, run.spec)
        for run in result.runs
        if run.name not in {spec.name for spec in asked}
    ]
    return [Experiment("encoder", "The encoder and its controls", "", rows)] if rows else []


def _embedding(context: MethodContext, plan: CVPlan) -> AnnData | None:
    if context.encoder is None:
        return None
    z_nd = clone(context.loaded_encoder.frozen).fit_transform(plan.adata)
    return AnnData(z_nd, plan.adata.obs, uns={"unit": "ln"})


def _save(results: ExperimentResults, folder: Path, wandb: bool) -> None:
    from bulkrna.paper.report import experiments_report  # imports matplotlib
    from bulkrna.report.write import write_report

    write_csv(folder / "scores.csv", results.scores)
    report = experiments_report(results)
    write_report(ReportFiles.inside(folder), [report])
    if wandb:
        from bulkrna.report.tracking import log_to_wandb

        log_to_wandb(results.main, report, folder)
