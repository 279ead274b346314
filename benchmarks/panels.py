"""Panels on the real cohorts: against the lasso's ten genes, and against a published score for tuberculosis.

python benchmarks/panels.py [--size 10] [--only liver_age,tb_blood]
"""

import argparse
import json
import logging
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from folds import within_studies

import bulkrna

QUICKLY = {"audit": False, "report": False}


def on_fixed_folds(adata: AnnData, size: int) -> float:
    target = adata.uns["target"]
    task = "regression" if pd.api.types.is_numeric_dtype(adata.obs[target]) else "classification"
    result = bulkrna.evaluate(adata, target, methods=f"panel_{size}", task=task, folds="fold", **QUICKLY)
    return within_studies(result.predictions, adata.obs["study"])


def on_new_studies(adata: AnnData, size: int) -> dict[str, float]:
    """Active TB against the rest, as the mean AUROC of held-out studies."""
    methods = [f"panel_{each}" for each in sorted({3, size})]
    result = bulkrna.evaluate(adata, "diagnosis", positive="PTB", methods=methods, folds="study", **QUICKLY)
    logs = np.log2(adata[:, ["GBP5", "DUSP3", "KLF2"]].to_df() + 1)
    score = logs @ [0.5, 0.5, -1]
    truth = np.where(adata.obs["diagnosis"] == "PTB", "PTB", "rest")
    published = pd.DataFrame({"sample": logs.index, "truth": truth, "p_PTB": score, "p_rest": -score})
    scores = result.scores.set_index("method")["auroc"].to_dict()
    return scores | {"published": within_studies(published, adata.obs["study"])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10)
    parser.add_argument("--cohorts", type=Path, default=Path(__file__).parents[2] / "shared" / "cohorts")
    parser.add_argument("--only", help="cohorts to run (default: those of wide/panels.tsv, and tb_blood)")
    args = parser.parse_args()
    logging.getLogger("bulkrna").setLevel(logging.ERROR)
    table = pd.read_csv(args.cohorts / "wide" / "panels.tsv", sep="\t", index_col="cohort")
    names = args.only.split(",") if args.only else [*table.index, "tb_blood"]

    for name in table.index.intersection(names):
        adata = bulkrna.read_cohort(args.cohorts / "wide" / f"{name}.h5ad")
        table.loc[name, "panel"] = on_fixed_folds(adata, args.size)
        print(name, table.loc[name].round(3).to_dict(), flush=True)
    found = {
        "size": args.size,
        "cohorts": len(table.dropna()),
        "mean": table.dropna().mean().round(4).to_dict(),
    }
    if "tb_blood" in names:
        scores = on_new_studies(bulkrna.read_cohort(args.cohorts / "tb_blood.h5ad"), args.size)
        found["tb_blood"] = {name: round(score, 4) for name, score in scores.items()}
    print(json.dumps(found))


if __name__ == "__main__":
    main()
