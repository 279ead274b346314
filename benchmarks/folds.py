"""What the benchmarks of `stack` share: the real cohorts, and predicting and scoring folds."""

import argparse
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import r2_score, roc_auc_score

from bulkrna.cohort.matrix import take_rows
from bulkrna.evaluation.plan import CVPlan, plan_folds
from bulkrna.methods.pipeline import fit_with_groups
from bulkrna.options import PlanOptions
from bulkrna.tasks import predict_table

SHARED = Path(__file__).resolve().parents[2] / "shared" / "cohorts"
COHORTS = (
    "age_blood",
    "age_tcga_large",
    "age_tcga_paired",
    "cancer_platelets",
    "gbm_subtype",
    "ibd_rectum",
    "tb_blood",
)


def add_cohort_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, default=SHARED, help="the folder of h5ad files")
    parser.add_argument("--cohorts", nargs="+", default=COHORTS, choices=COHORTS)


def read_design(folder: Path, cohort: str, folds: str = "fold") -> CVPlan:
    adata = anndata.read_h5ad(folder / f"{cohort}.h5ad")
    return plan_folds(adata, adata.uns["target"], PlanOptions(folds=folds))


def predict_folds(method: Any, design: CVPlan, n_folds: int | None = None) -> list[pd.DataFrame]:
    """Predict the first `n_folds` folds, or all. Only one fitted model is held at a time."""
    adata, y, donors = design.adata, design.target.y, design.donors.codes
    return [
        predict_table(
            fit_with_groups(clone(method), take_rows(adata, fold.train), y[fold.train], donors[fold.train]),
            take_rows(adata, fold.test),
        )
        for fold in design.folds[:n_folds]
    ]


def score_folds(design: CVPlan, tables: list[pd.DataFrame]) -> dict[str, float]:
    """Score the folds' predictions pooled or, where each fold is a lab or study, as a mean over them."""
    task, truths = design.target.task, [design.target.y[fold.test] for fold in design.folds[: len(tables)]]
    if design.held_out is None:
        return task.score(np.concatenate(truths), pd.concat(tables))
    return pd.DataFrame(map(task.score, truths, tables)).mean().to_dict()


def within_studies(predictions: pd.DataFrame, study: pd.Series | None) -> float:
    """The mean of the studies' AUROCs, or R² after truth and prediction are centred in each study.

    Without studies, or with one, it is the plain pooled score.
    """
    study_n = np.zeros(len(predictions)) if study is None else study[predictions["sample"]].to_numpy()
    by_study = predictions.groupby(study_n)
    if not any(column.startswith("p_") for column in predictions):
        columns = ["truth", "prediction"]
        means = by_study[columns].transform("mean") if len(by_study) > 1 else 0
        return r2_score(*(predictions[columns] - means).to_numpy().T)
    return np.mean(
        [
            np.mean([roc_auc_score(rows["truth"] == name, rows[f"p_{name}"]) for name in set(rows["truth"])])
            for _, rows in by_study
            if rows["truth"].nunique() > 1
        ]
    )
