"""A method against the best recorded peer of each real cohort, on its five fixed folds.

    python benchmarks/wide.py                             # the 21 wide tasks, scored within studies
    python benchmarks/wide.py --data ../shared/cohorts    # the first seven, scored pooled

Scores are AUROC or R². Tasks with one prefix share samples, so `by_family` counts each prefix once.
"""

import argparse
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData
from folds import SHARED, within_studies

import bulkrna


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, default=SHARED / "wide", help="h5ad files, and peers.tsv")
    parser.add_argument("--cohorts", nargs="+", help="by default all")


def cohorts(args: argparse.Namespace) -> Iterator[tuple[str, AnnData, pd.Series | None, pd.Series]]:
    """Yield each cohort's name and data, the groups that it is scored within, and its peers' scores."""
    logging.getLogger("bulkrna").setLevel(logging.ERROR)
    peers = pd.read_csv(args.data / "peers.tsv", sep="\t").set_index(["cohort", "peer"])
    within = "in_studies" in peers
    scores = peers["in_studies"] if within else peers["r2"].fillna(peers["auroc"])
    for name in args.cohorts or scores.index.unique("cohort"):
        adata = bulkrna.read_cohort(args.data / f"{name}.h5ad")
        yield name, adata, adata.obs["study"] if within else None, scores[name]


def predictions(adata: AnnData, method: Any) -> pd.DataFrame:
    target = adata.uns["target"]
    task = "regression" if pd.api.types.is_numeric_dtype(adata.obs[target]) else "classification"
    options = {"task": task, "folds": "fold", "weights": "bundled", "audit": False, "report": False}
    return bulkrna.evaluate(adata, target, methods=[method], **options).predictions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_arguments(parser)
    parser.add_argument("--method", default="stack")
    args = parser.parse_args()

    rows = {}
    for name, adata, study, peers in cohorts(args):
        score = within_studies(predictions(adata, args.method), study)
        rows[name] = {
            "score": score,
            "best_peer": peers.max(),
            "peer": peers.idxmax(),
            "ridge": peers["ridge"],
        }
        print(f"{name}: {score:.3f} against {peers.max():.3f} ({peers.idxmax()})", flush=True)
    table = pd.DataFrame.from_dict(rows, orient="index")
    margin = table["score"] - table["best_peer"]
    summary = {
        "margin": margin.mean(),
        "standard_error": margin.sem() if len(margin) > 1 else 0,
        "by_family": margin.groupby(lambda name: name.split("_")[0]).mean().mean(),
        "over_ridge": (table["score"] - table["ridge"]).mean(),
    }
    summary = {key: round(value, 4) for key, value in summary.items()}
    counts = {
        "ahead": int((margin > 0).sum()),
        "of": len(margin),
        "scores": table["score"].round(3).to_dict(),
    }
    print(json.dumps({"method": args.method} | summary | counts))


if __name__ == "__main__":
    main()
