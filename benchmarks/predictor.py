"""What a saved model does on the real cohorts: a new cohort, missing genes, coverage, and its speed.

python benchmarks/predictor.py [--method stack] [--cohorts ../shared/cohorts]
"""

import argparse
import json
import logging
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.metrics import r2_score

import bulkrna


def coverage(model: bulkrna.Model, whom: str) -> pd.Series:
    section = next(each for each in model.evaluation.sections if each.title.endswith(f"intervals: {whom}"))
    return section.table.set_index("Samples")["Covered"].round(3)


def held_out(adata: AnnData, column: str, options: dict) -> dict[str, float]:
    """Fit whole models without each value of a column, and apply them with all genes and with 90%."""
    rng, tables = np.random.default_rng(0), []
    for value in adata.obs[column].unique():
        test = (adata.obs[column] == value).to_numpy()
        model, new = bulkrna.fit(adata[~test], "age", **options), adata[test]
        fewer = bulkrna.predict(model, new[:, rng.random(new.n_vars) > 0.1])["prediction"]
        tables.append(bulkrna.predict(model, new).assign(fewer=fewer).join(new.obs.reset_index(drop=True)))
    table = pd.concat(tables)
    covered = table["age"].between(table["lower"], table["upper"]).groupby(table["donor"], observed=True)
    return {
        "r2": round(r2_score(table["age"], table["prediction"]), 4),
        "r2_without_a_tenth": round(r2_score(table["age"], table["fewer"]), 4),
        "coverage": round(covered.mean().mean(), 3),
        "unusual": round(table["unusual"].mean(), 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="stack")
    parser.add_argument("--cohorts", type=Path, default=Path(__file__).parents[2] / "shared" / "cohorts")
    args = parser.parse_args()
    logging.getLogger("bulkrna").setLevel(logging.ERROR)
    options, figures = {"method": args.method, "weights": "bundled"}, {}
    blood, new = (bulkrna.read_cohort(args.cohorts / f"{name}.h5ad") for name in ("age_blood", "tb_blood"))

    clock = bulkrna.fit(blood, "age", **options)
    for name in ("age_tcga_paired", "age_tcga_large", "age_blood"):
        model = clock if name == "age_blood" else bulkrna.fit(args.cohorts / f"{name}.h5ad", "age", **options)
        figures[f"coverage_{name}"] = coverage(model, "new donors")[["All", "age over 65"]].to_dict()
    figures["age_blood_by_fold"] = held_out(blood, "fold", options)
    figures["age_blood_by_lab"] = held_out(blood, "lab", options)
    for name, model in {
        "filled": clock,
        "genes_of": bulkrna.fit(blood, "age", genes_of=new, **options),
    }.items():
        figures[f"tb_blood_r2_{name}"] = round(bulkrna.validate(model, new, "age").scores.loc[0, "r2"], 3)

    thousand = blood[np.arange(1000) % blood.n_obs].copy()
    thousand.obs_names_make_unique()
    with tempfile.TemporaryDirectory() as folder:
        clock.save(path := Path(folder, "clock.model"))
        started = time.perf_counter()
        together = bulkrna.predict(path, thousand)["prediction"]
        figures["seconds_to_load_and_predict_1000"] = round(time.perf_counter() - started, 2)
    alone = [bulkrna.predict(clock, blood[row : row + 1])["prediction"].item() for row in range(5)]
    figures["alone_against_batch_in_sd"] = float(np.abs(together[:5] - alone).max() / blood.obs["age"].std())
    print(json.dumps({"method": args.method, "weights": "bundled"} | figures))


if __name__ == "__main__":
    main()
