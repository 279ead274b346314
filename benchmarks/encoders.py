"""What pretraining adds: ridge on each objective's embedding, beside the same network's starting weights.

    python benchmarks/encoders.py --objectives mgm contrastive --only age_tcga_large --labels 50 100
    python benchmarks/encoders.py --objectives invariant --only age_blood --hold-out lab

Each encoder is pretrained on a fold's training rows without their labels, as in the method `mgm_ridge`.
"""

import argparse
import json
import logging
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.base import clone
from sklearn.metrics import mean_absolute_error, r2_score, roc_auc_score

import bulkrna
from bulkrna.cohort.matrix import dense, take_rows
from bulkrna.cohort.metadata import find_donors
from bulkrna.tasks import predict_table

DRAWS_OF_LABELS = 8


def score(y_n: pd.Series, predicted: pd.DataFrame, by_study: bool) -> float:
    """AUROC over the classes present; for a number R², or within a held-out study the mean absolute error."""
    if pd.api.types.is_numeric_dtype(y_n):
        return (mean_absolute_error if by_study else r2_score)(y_n, predicted["prediction"])
    return float(np.mean([roc_auc_score(y_n == name, predicted[f"p_{name}"]) for name in y_n.unique()]))


def thinned(adata: AnnData, reads: float) -> AnnData:
    counts_ng = dense(adata.X).astype(np.int64)
    kept_n1 = np.minimum(1, reads / counts_ng.sum(axis=1, keepdims=True))
    return AnnData(np.random.default_rng(0).binomial(counts_ng, kept_n1), adata.obs, adata.var, adata.uns)


def measure(adata: AnnData, args: argparse.Namespace) -> dict[str, float]:
    y_n, donor_n = adata.obs[adata.uns["target"]], find_donors(adata).codes
    task = "regression" if pd.api.types.is_numeric_dtype(y_n) else "classification"
    part_n = adata.obs[args.hold_out or "fold"].to_numpy()
    tables: dict[tuple[str, int], list[pd.DataFrame]] = defaultdict(list)

    def predict(name: str, head: Any, z_nd: np.ndarray, new: dict[str, np.ndarray]) -> None:
        sizes = [size for size in args.labels if size < len(train)]
        draws = [(f"{name}, {size} labels", draw, size) for size in sizes for draw in range(DRAWS_OF_LABELS)]
        for label, draw, size in [(name, 0, len(train)), *draws]:
            rows = np.sort(np.random.default_rng(draw).permutation(len(train))[:size])
            fitted = clone(head).fit(z_nd[rows], y_n.to_numpy()[train[rows]], groups=donor_n[train[rows]])
            for kind, new_nd in new.items():
                tables[label + kind, draw].append(predict_table(fitted, new_nd).set_axis(test))

    for part in pd.unique(part_n):
        train, test = np.flatnonzero(part_n != part), np.flatnonzero(part_n == part)
        known, unseen = take_rows(adata, train), {"": take_rows(adata, test)}
        if args.thin and adata.uns["unit"] == "counts":
            unseen[", thinned"] = thinned(unseen[""], args.thin)
        for objective in args.objectives:
            method = bulkrna.make_method(f"{objective}_ridge", task)
            encoder = method[0].fit(known, groups=donor_n[train])
            modules = {objective: encoder.module_}
            if objective == args.objectives[0]:  # the others start at the same components
                modules["start"] = encoder.module_.untrained()
            x_ng = encoder.normaliser_.transform(known)
            new = {kind: encoder.normaliser_.transform(cohort) for kind, cohort in unseen.items()}
            for name, module in modules.items():
                new_nd = {kind: module.embed_array(new_ng) for kind, new_ng in new.items()}
                predict(name, method[1:], module.embed_array(x_ng), new_nd)

    scores = defaultdict(list)
    for (name, _), parts in tables.items():
        for table in parts if args.hold_out else [pd.concat(parts)]:
            if y_n.iloc[table.index].nunique() > 1:
                scores[name].append(score(y_n.iloc[table.index], table, bool(args.hold_out)))
    return {name: round(float(np.mean(values)), 3) for name, values in sorted(scores.items())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--objectives", nargs="+", default=["mgm", "contrastive", "vae", "autoencoder"])
    parser.add_argument("--cohorts", type=Path, default=Path(__file__).parents[2] / "shared" / "cohorts")
    parser.add_argument("--only", nargs="+", help="cohorts to run (default: all)")
    parser.add_argument("--labels", nargs="+", type=int, default=[], help="also fit ridge on so few labels")
    parser.add_argument("--hold-out", metavar="COLUMN", help="hold out each study in place of the folds")
    parser.add_argument("--thin", type=float, metavar="READS", help="also score test samples thinned to this")
    args = parser.parse_args()
    logging.getLogger("bulkrna").setLevel(logging.ERROR)
    results = {}
    for name in args.only or sorted(path.stem for path in args.cohorts.glob("*.h5ad")):
        results[name] = measure(bulkrna.read_cohort(args.cohorts / f"{name}.h5ad"), args)
        print(name, results[name], flush=True)
    print(json.dumps({"scores": results, "mean": pd.DataFrame(results).T.mean().round(3).to_dict()}))


if __name__ == "__main__":
    main()
