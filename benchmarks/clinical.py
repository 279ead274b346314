"""Do genes add to clinical covariates, and do ordered classes beat unordered ones? On the real cohorts.

python benchmarks/clinical.py [--method stack] [--parts covariates ordinal]
"""

import argparse
import json
import logging
from pathlib import Path

import numpy as np
import pandas as pd

import bulkrna

COVARIATES = {
    "aml_tcga": "age,sex",
    "breast_scanb": "age,grade",
    "glioma_arrays": "age,sex,grade",
    "glioma_tcga": "age,sex",
    "kidney_tcga": "age,sex,stage",
}
GRADED = ("age_blood", "wide/blood_age_africa", "wide/glioma_age", "wide/liver_age", "wide/liver_steatosis")
_BANDS = 5


def covariates(folder: Path, method: str, only: list[str] | None) -> pd.DataFrame:
    rows = {}
    for name in (name for name in COVARIATES if name in (only or COVARIATES)):
        result = bulkrna.evaluate(
            folder / f"survival/{name}.h5ad",
            "time",
            event="event",
            covariates=COVARIATES[name],
            methods=method,
            folds="fold",
            audit=False,
        )
        score = result.scores.set_index("method")[result.cohort.lead_metric.key]
        rows[name] = {
            "clinical": score["clinical_only"],
            "genes": score[f"{method}_genes_only"],
            "both": score[method],
        }
    table = pd.DataFrame(rows).T
    return table.assign(over_better=table["both"] - table[["clinical", "genes"]].max(axis=1))


def ordinal(folder: Path, method: str, only: list[str] | None) -> pd.DataFrame:
    rows = {}
    for name in (name for name in GRADED if name in (only or GRADED)):
        adata = bulkrna.read_cohort(folder / f"{name}.h5ad")
        values = adata.obs.pop(adata.uns["target"])
        adata.obs["graded"] = pd.qcut(values, _BANDS, labels=False) if values.nunique() > _BANDS else values
        ordered, unordered = (
            bulkrna.evaluate(adata, "graded", task=task, methods=method, folds="fold", audit=False)
            for task in ("ordinal", "classification")
        )
        scores = {
            kind: ordered.cohort.task.score(ordered.cohort.target.y, result.runs[0].scored)
            for kind, result in {"ordered": ordered, "unordered": unordered}.items()
        }
        rows[name] = {f"{key} {kind}": scores[kind][key] for key in ("spearman", "kappa") for kind in scores}
    return pd.DataFrame(rows).T


def main() -> None:
    parts = {"covariates": covariates, "ordinal": ordinal}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="stack")
    parser.add_argument("--parts", nargs="+", default=list(parts), choices=parts)
    parser.add_argument("--only", nargs="+", help="cohorts to run (default: all)")
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/cohorts")
    args = parser.parse_args()
    logging.getLogger("bulkrna").setLevel(logging.ERROR)
    figures = {}
    for part in args.parts:
        table = parts[part](args.data, args.method, args.only)
        print(table.round(3).to_string(), flush=True)
        figures[part] = np.round(table.mean(), 3).to_dict()
    print(json.dumps({"method": args.method} | figures))


if __name__ == "__main__":
    main()
