"""Adapting a fold's fitted method to each study that it holds out, as a user of the model would."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.metadata import as_labels
from bulkrna.evaluation.plan import CVPlan
from bulkrna.methods.adaptation.adaptation import Adaptation, Labels
from bulkrna.methods.adaptation.batch import Batch
from bulkrna.methods.adaptation.reference import FEWEST_DONORS, Reference
from bulkrna.tasks import predict_table

# A table holds the predictions that are not scored, with or without adapting, under these prefixes.
ADAPTED, UNADAPTED = "adapted_", "unadapted_"


def with_adapting(
    plan: CVPlan, index: int, train: AnnData, fitted: Any, scored: pd.DataFrame, unscored: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Add adapted predictions to a fold's tables: as those to score if the plan says so, or else beside."""
    fold, task, every_gene = plan.folds[index], plan.task, np.arange(plan.adata.n_vars)
    label_nk = task.as_numbers(plan.target.y[fold.train])
    reference = Reference(plan.options.seed).fit(train, label_nk, plan.donors.codes[fold.train])

    def predict(adaptation: Adaptation, adata: Any, rows: np.ndarray) -> pd.DataFrame:
        corrected = adaptation.corrected(reference, take_rows(adata, rows), every_gene)
        return adaptation.adjusted(task, fitted, predict_table(fitted, corrected)).set_axis(rows)

    study_n, adapted, unscored = (
        as_labels(plan.adata.obs[plan.fold_column]).to_numpy(),
        scored.copy(),
        unscored.copy(),
    )
    for study in np.unique(study_n[fold.test]):
        tested, revealed = (rows[study_n[rows] == study] for rows in (fold.test, fold.revealed))
        rows = np.r_[revealed, tested]
        if len(np.unique(donor_n := plan.donors.codes[rows])) < FEWEST_DONORS:
            continue
        batch = Batch(reference, take_rows(plan.adata, rows), every_gene, donor_n)
        labels = Labels(np.arange(len(revealed)), plan.target.y[revealed], plan.donors.codes[revealed])
        adaptation = Adaptation.learn(
            batch, task, fitted, partial(predict_table, fitted), labels if len(revealed) else None
        )
        adapted.loc[tested] = predict(adaptation, plan.adata, tested)
        if plan.adapts and plan.unscored is not None:
            others = plan.unscored.adata
            inside = unscored.index[
                as_labels(others.obs[plan.fold_column]).to_numpy()[unscored.index] == study
            ]
            if len(inside):
                unscored.loc[inside] = predict(adaptation, others, inside.to_numpy())
    if plan.adapts:
        return adapted.join(task.prediction_columns(scored).add_prefix(UNADAPTED)), unscored
    return scored.join(task.prediction_columns(adapted).add_prefix(ADAPTED)), unscored


def prefixed(scored: pd.DataFrame, prefix: str) -> pd.DataFrame | None:
    """Return the predictions that a table holds under a prefix, if every fold has them."""
    table = scored.filter(regex=f"^{prefix}").rename(columns=lambda name: name.removeprefix(prefix))
    return table if "prediction" in table and table["prediction"].notna().all() else None
