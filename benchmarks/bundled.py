"""Score the bundled weights on real cohorts, beside trees on the same 500 genes and beside GeneICL.

Each cohort is an .h5ad whose `uns["target"]` names the target and whose `obs["fold"]` gives the folds. The
score is R² or AUROC of the pooled out-of-fold predictions. `ratio` is GeneICL's time over `pca_tabpfn`'s, on
the cohorts that both ran.
"""

import argparse
import json
from pathlib import Path

import anndata
import pandas as pd
from geneicl_peer import MOST_SAMPLES, geneicl_method

import bulkrna

METHODS = ["tabpfn", "variable_random_forest", "variable_xgboost", "tabflex", "pca_tabpfn", "geneicl"]


def score(adata: anndata.AnnData, names: list[str], weights: str) -> pd.DataFrame:
    """Return the score and the seconds of each method that applies to the cohort."""
    target = adata.uns["target"]
    regression = pd.api.types.is_numeric_dtype(adata.obs[target])
    task = "regression" if regression else "classification"
    unfit = {"tabflex": regression, "geneicl": adata.n_obs > MOST_SAMPLES}
    methods = {
        name: geneicl_method(regression)
        if name == "geneicl"
        else bulkrna.make_method(name, task, weights=weights)
        for name in names
        if not unfit.get(name)
    }
    if not methods:
        return pd.DataFrame()
    result = bulkrna.evaluate(adata, target, folds="fold", methods=methods, audit=False)
    if result.failed:
        raise SystemExit(f"{result.failed} failed.")
    return result.scores.assign(score=result.scores["r2" if regression else "auroc"])[
        ["method", "score", "seconds"]
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohorts", nargs="+", type=Path, help="The .h5ad files.")
    parser.add_argument("--methods", nargs="+", default=METHODS)
    parser.add_argument("--weights", default="bundled")
    args = parser.parse_args()

    # Imports are no method's time.
    score(_warm_up_cohort(), args.methods, args.weights)
    rows = pd.concat(
        score(anndata.read_h5ad(path), args.methods, args.weights).assign(cohort=path.stem)
        for path in args.cohorts
    )
    scores, seconds = (
        rows.pivot(index="cohort", columns="method", values=name) for name in ("score", "seconds")
    )
    print(scores.round(3).to_string(), seconds.round(1).to_string(), sep="\n\n")
    figures = {"weights": args.weights, "mean": scores.mean().round(3).to_dict()}
    if {"geneicl", "pca_tabpfn"} <= set(scores):
        both = scores["geneicl"].notna()
        total = seconds.loc[both, ["geneicl", "pca_tabpfn"]].sum()
        figures |= {
            "pca_tabpfn_on_geneicl_cohorts": round(scores.loc[both, "pca_tabpfn"].mean(), 3),
            "seconds": total.round(1).to_dict(),
            "ratio": round(total["geneicl"] / total["pca_tabpfn"], 2),
        }
    print(json.dumps(figures))


def _warm_up_cohort() -> anndata.AnnData:
    adata = bulkrna.simulate(60, 100)
    adata.obs["fold"] = pd.factorize(adata.obs["donor"])[0] % 2
    adata.uns["target"] = "sex"
    return adata


if __name__ == "__main__":
    main()
