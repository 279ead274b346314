"""Clinical variables beside any method that reads genes."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from bulkrna.features.covariates import ClinicalFeatures
from bulkrna.heads.wrapper import Wrapper
from bulkrna.methods.inner_folds import held_out_table
from bulkrna.methods.pipeline import fit_with_groups
from bulkrna.tasks import predict_table, task_named
from bulkrna.tasks.classification import probabilities

_LEAST_PROBABILITY = 1e-3


class WithCovariates(Wrapper):
    """The genes' held-out prediction is one more variable of a small clinical model.

    So the covariates are never shrunk with thousands of genes, and the genes count as far as they have
    shown themselves to be right.

    Args:
        estimator: The method that reads genes.
        covariates: Turns a cohort's sample sheet into numbers.
        head: The small model.
        task: The name of the task that both serve.

    Attributes:
        genes_scale_: The factor on the genes' prediction. It is zero if they predicted the wrong way, which
            only luck does.
    """

    def __init__(self, estimator: Any, covariates: Any, head: Any, task: str, seed: int = 0) -> None:
        self.estimator = estimator
        self.covariates = covariates
        self.head = head
        self.task = task
        self.seed = seed

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        y, task = np.asarray(y), task_named(self.task)
        self.covariates_ = clone(self.covariates).fit(X)
        self.estimator_ = clone(self.estimator)
        if hasattr(self.estimator_, "fit_held_out") and not is_classifier(self):
            held, guess_h = self.estimator_.fit_held_out(X, y, groups)
            held_out = pd.DataFrame({"prediction": guess_h}, held)
        else:
            fit_with_groups(self.estimator_, X, y, groups)
            held_out = held_out_table(self.estimator, X, y, groups, task, self.seed)
        rows, genes_hk = held_out.index, self._from_genes(held_out)
        self.genes_mean_ = genes_hk.mean(axis=0)
        number_hk = task.as_numbers(y)[rows]
        agreement = np.vdot(number_hk - number_hk.mean(axis=0), genes_hk)
        self.genes_scale_ = 1 / np.std(genes_hk - self.genes_mean_) if agreement > 1e-9 else 0.0
        both_hk = self._joined(self.covariates_.transform(X)[rows], held_out)
        self.head_ = fit_with_groups(
            clone(self.head), both_hk, y[rows], None if groups is None else np.asarray(groups)[rows]
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.head_.predict(self._both(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        return probabilities(self.classes_, self.predict_table(X))

    def predict_table(self, X: Any) -> pd.DataFrame:
        return predict_table(self.head_, self._both(X))

    def _both(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._joined(self.covariates_.transform(X), predict_table(self.estimator_, X))

    def _joined(self, clinical_nk: np.ndarray, from_genes: pd.DataFrame) -> np.ndarray:
        return np.hstack([clinical_nk, (self._from_genes(from_genes) - self.genes_mean_) * self.genes_scale_])

    def _from_genes(self, table: pd.DataFrame) -> np.ndarray:
        if not is_classifier(self):
            return table[["prediction"]].to_numpy(float)
        log_p_nc = np.log(probabilities(self.classes_, table).clip(min=_LEAST_PROBABILITY))
        return log_p_nc - log_p_nc.mean(axis=1, keepdims=True)


def check_covariates(fitted: Any, X: Any) -> None:
    """Check new samples against the covariates that a fitted method reads, if any, whatever wraps it."""
    first = fitted[0] if isinstance(fitted, Pipeline) else getattr(fitted, "covariates_", None)
    if isinstance(first, ClinicalFeatures):
        first.check(X)
    elif hasattr(fitted, "estimator_"):
        check_covariates(fitted.estimator_, X)
