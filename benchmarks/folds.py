"""What the benchmarks of `stack` share: the real cohorts, and predicting and scoring folds."""

import argparse
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
from sklearn.base import clone

from bulkrna.cohort.matrix import take_rows
from bulkrna.evaluation.plan import CVPlan, plan_folds
from bulkrna.methods.pipeline import fit_with_groups
from bulkrna.options import PlanOptions
from bulkrna.tasks import predict_table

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
    beside_checkout = Path(__file__).resolve().parents[2] / "shared" / "cohorts"
    parser.add_argument("--data", type=Path, default=beside_checkout, help="the folder of h5ad files")
    parser.add_argument("--cohorts", nargs="+", default=COHORTS, choices=COHORTS)
    parser.add_argument("--weights", default="bundled")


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
