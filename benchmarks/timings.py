"""Time every command and method on simulated cohorts, through the command line and through Python.

    python benchmarks/timings.py [--samples 100 5000] [--only fit ridge] [--through cli]

A command line is a new process, timed whole, with its peak memory. A Python call is timed in this process,
after its imports and with the cohort in memory, as in a notebook. A method is scored on one fifth of the
samples after one fit on the rest, without the audit; its command line also draws the report.
"""

import argparse
import json
import logging
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv
from anndata import AnnData
from processes import time_command

import bulkrna
from bulkrna.encoders import load_encoder
from bulkrna.encoders.imputation import impute
from bulkrna.methods.table import CLINICAL_ONLY, FEATURES, HEADS, METHODS, SIGNATURE
from bulkrna.training.cli import train

CONFIGS = Path(__file__).resolve().parents[1] / "configs"
OPTIONS = {
    "weights": "bundled",
    "gene_list": "genes.txt",
    "gene_sets": "sets.gmt",
    "subgroups": "tissue,sex",
}
# Three need weights that do not ship with us, and for a number a vote is the ensemble.
NOT_TIMED = ("tabicl", "tabicl_hierarchy", "bulkformer_ridge", "tabpfn_vote", "ridge_vote")
# The tasks beside numbers and classes, as the options that ask for them.
TASKS = {"survival": {"target": "days", "event": "died"}, "ordinal": {"target": "decade"}}
WITH_ENCODER = ("encoder_ridge", "untrained_ridge", "fine_tuned")


class Case(NamedTuple):
    name: str
    command: str
    call: Callable[[], Any]


def commands(adata: AnnData) -> Iterator[Case]:
    """Yield the commands in an order in which each finds the files that it needs."""
    n, g = adata.shape
    yield Case(
        "simulate", f"simulate --n-samples {n} --n-genes {g} --out new.h5ad", lambda: bulkrna.simulate(n, g)
    )
    yield Case(
        "prepare",
        "prepare counts.csv --samples samples.csv --out prepared.h5ad",
        lambda: bulkrna.read_cohort("counts.csv", samples="samples.csv"),
    )
    yield Case(
        "evaluate",
        "evaluate cohort.h5ad --target age --weights bundled --out results",
        lambda: bulkrna.evaluate(adata, "age", weights="bundled"),
    )
    yield Case(
        "fit",
        "fit cohort.h5ad --target age --weights bundled --out clock.model",
        lambda: bulkrna.fit(adata, "age", weights="bundled").save("clock.model"),
    )
    yield Case(
        "predict",
        "predict clock.model cohort.h5ad --out new.csv",
        lambda: bulkrna.predict("clock.model", adata),
    )
    yield Case(
        "predict --target",
        "predict clock.model cohort.h5ad --target age --out new.csv",
        lambda: bulkrna.validate("clock.model", adata, "age"),
    )
    yield Case(
        "predict --explain",
        "predict clock.model cohort.h5ad --explain --out new.csv",
        lambda: bulkrna.predict("clock.model", adata, explain=True),
    )
    yield Case(
        "adapt",
        "adapt clock.model cohort.h5ad --out adapted.model",
        lambda: bulkrna.adapt("clock.model", adata),
    )
    yield evaluating(adata, "several targets", target="age,diagnosis,sex", methods="stack,ridge")
    yield evaluating(adata, "covariates", target="age", methods="stack", covariates="sex,diagnosis")
    yield evaluating(adata, "panels", target="age", methods="ridge", panel="3,10,30")
    for task, options in TASKS.items():
        yield evaluating(adata, task, weights="bundled", **options)
        yield Case(
            f"fit, {task}",
            f"fit cohort.h5ad {as_flags(options)} --out {task}.model",
            partial(bulkrna.fit, adata, **options),
        )
    yield training("mgm", "--trainer.max_epochs 3")
    yield Case(
        "embed",
        "embed mgm cohort.h5ad --out embeddings.h5ad",
        lambda: load_encoder("mgm").frozen.fit_transform(adata),
    )
    yield training("bulkformer", "--data.n_genes 1000 --trainer.max_steps 20")
    yield Case(
        "impute",
        "impute bulkformer fewer_genes.h5ad --out imputed.h5ad",
        lambda: impute(load_encoder("bulkformer"), bulkrna.read_cohort("fewer_genes.h5ad")),
    )


def evaluating(adata: AnnData, label: str, **options: str) -> Case:
    command = f"evaluate cohort.h5ad {as_flags(options)} --out results --overwrite"
    return Case(f"evaluate, {label}", command, partial(bulkrna.evaluate, adata, **options))


def as_flags(options: Mapping[str, Any]) -> str:
    return " ".join(f"--{key.replace('_', '-')} {value}" for key, value in options.items())


def training(objective: str, length: str) -> Case:
    config = shlex.quote(str(CONFIGS / f"{objective}.yaml"))
    fit = f"fit --config {config} --data.path cohort.h5ad {length} --trainer.enable_progress_bar false"
    fit += f" --trainer.enable_model_summary false --trainer.default_root_dir {objective}"

    def call() -> None:
        # A finished folder would only be resumed.
        train(shlex.split(fit + "_again" * Path(objective).exists()))

    return Case(f"train {objective}", f"train {fit}", call)


def methods(adata: AnnData) -> Iterator[Case]:
    """Yield each method with a name of its own, each kind of features under ridge, and each classifier."""
    paired = {f"{features}_{head}" for features in FEATURES for head in HEADS}
    names = [name for name in METHODS if name not in paired] + [f"{features}_ridge" for features in FEATURES]
    asked = [(name, "age") for name in [*names, "pca_tabpfn"] if name != "tabflex"]
    for name, target in asked + [(name, "diagnosis") for name in ("stack", *HEADS)]:
        if name not in NOT_TIMED:
            yield method(adata, name, target)


def method(adata: AnnData, name: str, target: str) -> Case:
    options: dict[str, Any] = {"target": target, "methods": name, "test_size": adata.n_obs // 5} | OPTIONS
    options |= {"encoder": "mgm"} if name in WITH_ENCODER else {}
    options |= {"signature": "signature.txt"} if name == SIGNATURE else {}
    options |= {"covariates": "sex,diagnosis"} if name == CLINICAL_ONLY else {}

    def call() -> None:
        if failed := bulkrna.evaluate(adata, audit=False, **options).failed:
            raise SystemExit(f"{failed} failed.")

    label = name if target == "age" else f"{name}, classes"
    return Case(label, f"evaluate cohort.h5ad {as_flags(options)} --no-audit --out method --overwrite", call)


def with_other_targets(adata: AnnData) -> AnnData:
    """Add an ordered target, and a time to death that shortens with age."""
    age_n, rng = adata.obs["age"].to_numpy(), np.random.default_rng(0)
    death_n, last_seen_n = (
        rng.exponential(1000 * np.exp((54 - age_n) / 30)),
        rng.exponential(2000, len(age_n)),
    )
    adata.obs["decade"] = [f"{start}-{start + 9}" for start in (age_n.clip(20, 89) // 10 * 10).astype(int)]
    adata.obs["days"], adata.obs["died"] = (
        np.ceil(np.minimum(death_n, last_seen_n)),
        1 * (death_n < last_seen_n),
    )
    return adata


def write_inputs(adata: AnnData) -> None:
    adata.write_h5ad("cohort.h5ad")
    adata[:, : adata.n_vars * 9 // 10].copy().write_h5ad("fewer_genes.h5ad")
    adata.obs.to_csv("samples.csv")
    genes = list(adata.var_names)
    pyarrow.csv.write_csv(pyarrow.table([genes, *adata.X], ["gene", *adata.obs_names]), "counts.csv")
    Path("genes.txt").write_text("\n".join(genes[::20]))
    Path("signature.txt").write_text("\n".join(genes[:20]))
    Path("sets.gmt").write_text("\n".join("\t".join([f"set {at}", "", *genes[at::200]]) for at in range(200)))


def time_call(call: Callable[[], Any]) -> dict[str, float]:
    started = time.perf_counter()
    call()
    return {"python_seconds": time.perf_counter() - started}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, nargs="+", default=[100, 5000])
    parser.add_argument("--genes", type=int, default=20_000)
    parser.add_argument("--through", nargs="+", choices=["cli", "python"], default=["cli", "python"])
    parser.add_argument("--only", nargs="+", metavar="CASE", help="`predict` needs `fit`, and so on")
    args = parser.parse_args()
    logging.getLogger("bulkrna").setLevel(logging.ERROR)
    bulkrna.evaluate(bulkrna.simulate(60, 100), "age", methods="stack,xgboost", folds=2, weights="bundled")

    figures: dict[str, Any] = {"help_seconds": round(time_command("--help")["cli_seconds"], 2)}
    for n_samples in args.samples:
        adata, rows = with_other_targets(bulkrna.simulate(n_samples, args.genes, seed=1)), {}
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write_inputs(adata)
            for case in (*commands(adata), *methods(adata)):
                if args.only is None or case.name in args.only:
                    row = time_command(case.command) if "cli" in args.through else {}
                    row |= time_call(case.call) if "python" in args.through else {}
                    rows[case.name] = {key: round(value, 2) for key, value in row.items()}
                    print(n_samples, case.name, rows[case.name], file=sys.stderr, flush=True)
        print(f"{n_samples} samples\n{pd.DataFrame(rows).T.to_string()}\n")
        figures[str(n_samples)] = rows
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
