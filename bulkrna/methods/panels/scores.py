"""A weighted sum of a few genes' logs, which needs no other gene. Axes: n samples, m genes, k scores."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bulkrna.cohort.matrix import as_anndata, dense
from bulkrna.cohort.tags import CohortReader
from bulkrna.cohort.units import LINEAR_UNITS, convertible, unit_of
from bulkrna.errors import InputError, some
from bulkrna.genes import match_genes
from bulkrna.methods.panels.candidates import as_log2, floor_of


class GeneScores(TransformerMixin, CohortReader):
    """A method's first step. A subclass's `fit` calls `_measure`, and sets `weight_mk_`.

    Attributes:
        genes_: The genes that are read, and `unit_` their unit in training.
        floor_m_: For counts and TPM, the least share of these genes' sum that a value counts as. Unlike
            a pseudocount, it means the same at every depth.
        mean_m_: The mean of each gene's `logs` in training.
        weight_mk_: The weight of each gene's log2 in each score.
    """

    weight_mk_: np.ndarray

    def transform(self, X: Any) -> np.ndarray:
        return self.deviations(X) @ self.weight_mk_

    def deviations(self, X: Any) -> np.ndarray:
        """Return how far each gene lies from its training mean, in log2. A gap lies where the rest do."""
        check_is_fitted(self)
        deviation_nm = self.logs(X) - self.mean_m_
        if self.unit_ != "zscore" and np.allclose(self.weight_mk_.sum(axis=0), 0):
            level_n = np.nansum(deviation_nm, axis=1) / np.isfinite(deviation_nm).sum(axis=1).clip(min=1)
            deviation_nm -= level_n[:, None]
        return np.nan_to_num(deviation_nm)

    def logs(self, X: Any) -> np.ndarray:
        """Return the genes' log2 values; for counts and TPM, of their shares of these genes' sum."""
        adata = as_anndata(X)
        unit = unit_of(adata) if "unit" in adata.uns else self.unit_
        if not convertible(unit, self.unit_):
            raise InputError(f"Cannot convert {unit} to the training unit: give the data as {self.unit_}.")
        x_nm = self._values(adata)
        if self.floor_m_ is None:
            return as_log2(x_nm, unit)
        return np.log2(np.maximum(_shares(x_nm), self.floor_m_))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"score{index}" for index in range(self.weight_mk_.shape[1])], dtype=object)

    def _measure(self, adata: AnnData, genes: pd.Index) -> None:
        self.genes_, self.unit_ = genes.to_numpy(dtype=object), unit_of(adata)
        self.floor_m_ = floor_of(_shares(self._values(adata))) if self.unit_ in LINEAR_UNITS else None
        self.mean_m_ = np.ma.masked_invalid(self.logs(adata)).mean(axis=0).filled(0)

    def _values(self, adata: AnnData) -> np.ndarray:
        source_m = match_genes(adata.var_names, self.genes_)
        if (source_m < 0).any():
            raise InputError(
                f"The data lacks {some(self.genes_[source_m < 0])}: every gene of a panel is needed."
            )
        return dense(adata.X[:, source_m]).astype(float)


def gene_scores_in(estimator: Any) -> GeneScores | None:
    """Return the first step of a fitted method, whatever wraps it, if that is a panel or a signature."""
    first = method_in(estimator)
    first = first[0] if hasattr(first, "steps") else first
    return first if isinstance(first, GeneScores) else None


def method_in(estimator: Any) -> Any:
    """Return the fitted method inside any calibration, ordering or covariates."""
    return method_in(estimator.estimator_) if hasattr(estimator, "estimator_") else estimator


def _shares(x_nm: np.ndarray) -> np.ndarray:
    total_n1 = np.nansum(x_nm, axis=1, keepdims=True)
    return x_nm / np.where(total_n1 > 0, total_n1, np.nan)
