"""Any methods on the real cohorts' fixed folds, beside the recorded scores of peers of the same name.

python benchmarks/cohorts.py ridge,xgboost [--only ibd_rectum,age_blood] [--out DIR]
"""

import argparse
import json
import logging
from pathlib import Path

import pandas as pd

import bulkrna


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods")
    parser.add_argument("--cohorts", type=Path, default=Path(__file__).parents[2] / "shared" / "cohorts")
    parser.add_argument("--only", help="cohorts to run (default: all)")
    parser.add_argument("--out", type=Path, help="keep the folds here, so that the benchmark resumes")
    args = parser.parse_args()
    logging.getLogger("bulkrna").setLevel(logging.ERROR)
    peers = pd.read_csv(args.cohorts / "peers.tsv", sep="\t")
    peers = peers.assign(score=peers["r2"].fillna(peers["auroc"])).pivot(
        index="cohort", columns="peer", values="score"
    )

    rows = {}
    for name in args.only.split(",") if args.only else peers.index:
        adata = bulkrna.read_cohort(args.cohorts / f"{name}.h5ad")
        options = {"folds": "fold", "weights": "bundled", "audit": False, "report": False}
        result = bulkrna.evaluate(
            adata, adata.uns["target"], methods=args.methods, out=args.out and args.out / name, **options
        )
        rows[name] = result.scores.set_index("method").filter(["r2", "auroc"]).iloc[:, 0]
        print(name, result, sep="\n", flush=True)
    scores = pd.DataFrame(rows).T[args.methods.split(",")]
    margins = (scores - peers).mean().dropna().round(3)
    scores.loc["mean"] = scores.mean(skipna=False)
    print("R² or AUROC", scores.round(3).to_string(), sep="\n")
    print(
        json.dumps(
            {"weights": "bundled", "scores": scores.round(3).to_dict(), "margin_over_peer": margins.to_dict()}
        )
    )


if __name__ == "__main__":
    main()
