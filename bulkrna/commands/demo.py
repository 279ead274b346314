"""`bulkrna demo`."""

import argparse
import shlex
from pathlib import Path

from bulkrna.commands import main

SUMMARY = "Pretrain, embed, evaluate and report on a simulated cohort, offline, in under a minute."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default="runs/demo", metavar="DIR", help="default: %(default)s")


def run(args: argparse.Namespace) -> int:
    corpus, cohort, encoder, embeddings, results = (
        str(args.out / name) for name in ("corpus.h5ad", "cohort.h5ad", "mgm", "embeddings.h5ad", "results")
    )
    train = ["train", "fit", "--config", "configs/mgm.yaml", "--data.path", corpus, "--data.exclude", cohort]
    train += ["--data.target", "age", "--export.weights", "bundled", "--trainer.max_epochs", "20"]
    evaluate = ["evaluate", cohort, "--target", "age", "--weights", "bundled", "--encoder", encoder]
    for command in (
        ["simulate", "--n-samples", "1200", "--n-genes", "1000", "--n-studies", "8", "--out", corpus],
        ["prepare", corpus, "--where", "study=sim_study_1", "--out", cohort],
        [*train, "--trainer.default_root_dir", encoder],
        ["embed", encoder, cohort, "--out", embeddings],
        [*evaluate, "--out", results],
    ):
        print(f"\n$ bulkrna {shlex.join(command)}", flush=True)
        if code := main(command):
            return code
    print("\nCompare encoder_ridge with untrained_ridge (its start) and pca_ridge (no corpus).")
    print(f"The data are simulated. Open {results}/report.html.")
    return 0
