"""From values as read to bounded, standardised log expression."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.base import TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bulkrna.cohort.matrix import CACHED_VALUES, as_anndata, dense, for_rows, over_rows
from bulkrna.cohort.sharing import once
from bulkrna.cohort.tags import CohortReader
from bulkrna.cohort.units import LINEAR_UNITS, LOG_FACTORS, check_unit, convertible, unit_of
from bulkrna.errors import InputError, some
from bulkrna.features.gene_statistics import GeneStatistics
from bulkrna.genes import match_genes

# Enough that merging a chunk's statistics costs little beside gathering them.
_FEWEST_ROWS = 64
_STATE = {"genes_in_": object, "share_": float, "columns_": int, "mean_": np.float32, "scale_": np.float32}


class Normaliser(TransformerMixin, CohortReader):
    """Log, filter, standardise and bound expression, with statistics from the training rows.

    Counts and TPM become ln(1 + CPM), logs keep their values, and z-scores are clipped. A sample's
    result never depends on the others transformed with it. Genes are matched by name; a missing gene
    or value gets the training mean.

    Args:
        unit: The unit of the values. By default `uns["unit"]`, or else inferred.
        n_genes: Keep only this many of the most variable genes.
        genes: Keep exactly these genes, in this order, and no others.
        min_share: Keep genes expressed in at least this share of samples: at 1 CPM or more or, for
            logs and z-scores, above the gene's lowest value.
        bound: Clip at this many standard deviations.

    Attributes:
        unit_: The training unit.
        genes_in_: The training genes; `share_` is each one's mean share of a sample's reads.
        columns_: The position in `genes_in_` of each output gene, or -1.
        mean_: The mean log expression of each output gene; `scale_` is its standard deviation.

    Example:
        >>> Normaliser(unit="log2").fit_transform([[1.0, 5.0], [3.0, 5.0]]).round().tolist()
        [[-1.0], [1.0]]
    """

    def __init__(
        self,
        unit: str | None = None,
        n_genes: int | None = None,
        genes: Sequence[str] | None = None,
        min_share: float = 0.2,
        bound: float = 5.0,
    ) -> None:
        self.unit = unit
        self.n_genes = n_genes
        self.genes = genes
        self.min_share = min_share
        self.bound = bound

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the genes and their statistics from an AnnData, DataFrame or array."""
        self._start(adata := as_anndata(X))
        self._statistics = once([adata], ("statistics", self.unit_, self.bound), lambda: self._add(adata))
        self._choose_genes()
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add samples to the statistics, for corpora that are read in pieces."""
        adata = as_anndata(X)
        if not hasattr(self, "_statistics"):
            self._start(adata)
        self._check_width(adata)
        self._add(adata)
        self._choose_genes()
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return float32 samples by output genes."""
        check_is_fitted(self)
        key = ("normalised", self.columns_.tobytes())
        return once([X, getattr(self, "_statistics", None)], key, lambda: self._standardised(self.logs(X)))

    def logs(self, X: Any) -> np.ndarray:
        """Return the output genes' log expression, before it is standardised. What is missing is NaN."""
        check_is_fitted(self)
        adata = as_anndata(X)
        unit = self._unit_in(adata)
        if not convertible(unit, self.unit_):
            raise InputError(f"Cannot convert {unit} to the training unit: give the data as {self.unit_}.")
        if not isinstance(X, AnnData | pd.DataFrame):
            self._check_width(adata)
            source = np.arange(adata.n_vars)
        else:
            source = self._match(adata)
        columns = np.where(self.columns_ >= 0, source[self.columns_], -1)
        _require_some(columns, self.get_feature_names_out(), adata)
        shared = source[source >= 0]
        every_gene = len(shared) == adata.n_vars
        shared_reads = self.share_[source >= 0].sum() / (self.share_.sum() or 1)

        logs_ng = np.empty((adata.n_obs, len(columns)), dtype=np.float32)
        values, same_columns = adata.X, np.array_equal(columns, np.arange(adata.n_vars))

        def fill(rows: slice) -> None:
            x_ng, kept_ng = dense(values[rows], copy=False), logs_ng[rows]
            if same_columns:
                kept_ng[:] = x_ng
            else:
                np.take(x_ng, columns, axis=1, out=kept_ng, mode="clip")
            if unit in LINEAR_UNITS:
                # Depth counts the training genes only, allowing for the reads of those that are missing.
                depth_ng = x_ng if every_gene else np.take(x_ng, shared, axis=1)
                kept_ng *= per_million(depth_ng) * shared_reads
            self._to_logs(kept_ng, unit)

        for_rows(fill, values)
        logs_ng[:, columns < 0] = np.nan
        return logs_ng

    def overlap(self, X: Any) -> float:
        """Return the share of the output genes that a cohort has."""
        source = self._match(as_anndata(X))
        return float(np.mean((self.columns_ >= 0) & (source[self.columns_] >= 0)))

    def adapted_to(self, X: Any) -> "Normaliser":
        """Return a normaliser with the same output genes that can read the cohort's unit.

        That is this one if the unit converts. Otherwise its statistics are fitted on `X`.
        """
        unit = self._unit_in(as_anndata(X))
        if convertible(unit, self.unit_):
            return self
        return clone(self).set_params(unit=unit, genes=list(self.get_feature_names_out())).fit(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return self.genes_in_[self.columns_] if self.genes is None else np.asarray(self.genes, dtype=object)

    def state(self) -> dict[str, Any]:
        """Return the fitted normaliser as plain numbers, text and lists."""
        params = self.get_params() | {"genes": None if self.genes is None else list(map(str, self.genes))}
        return {"params": params, "unit_": self.unit_} | {key: getattr(self, key).tolist() for key in _STATE}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        normaliser = cls(**state["params"])
        normaliser.__dict__.update({key: np.array(state[key], dtype=dtype) for key, dtype in _STATE.items()})
        normaliser.unit_, normaliser.n_features_in_ = state["unit_"], len(state["genes_in_"])
        return normaliser

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _unit_in(self, adata: AnnData) -> str:
        return check_unit(adata.uns["unit"]) if "unit" in adata.uns and not self.unit else self.unit_

    def _match(self, adata: AnnData) -> np.ndarray:
        if np.array_equal(adata.var_names, self.genes_in_):
            return np.arange(adata.n_vars)
        return match_genes(adata.var_names, self.genes_in_)

    def _check_width(self, adata: AnnData) -> None:
        if adata.n_vars != self.n_features_in_:
            raise InputError(
                f"X has {adata.n_vars} features, but Normaliser is expecting {self.n_features_in_} features "
                "as input: pass an AnnData or DataFrame, so that genes are matched by name."
            )

    def _start(self, adata: AnnData) -> None:
        self.unit_ = check_unit(self.unit) if self.unit else unit_of(adata)
        self.genes_in_ = adata.var_names.to_numpy(dtype=object)
        self.n_features_in_ = adata.n_vars
        self._statistics = GeneStatistics(adata.n_vars)

    def _add(self, adata: AnnData) -> GeneStatistics:
        values = adata.X

        def of_run(rows: slice) -> GeneStatistics:
            x_ng, statistics = dense(values[rows]), GeneStatistics(adata.n_vars)
            if self.unit_ in LINEAR_UNITS:
                x_ng *= per_million(x_ng)
                statistics.add_cpm(x_ng)
            statistics.add_logs(self._to_logs(x_ng, self.unit_))
            return statistics

        for statistics in over_rows(of_run, values, max(CACHED_VALUES, _FEWEST_ROWS * adata.n_vars)):
            self._statistics.merge(statistics)
        return self._statistics

    def _standardised(self, logs_ng: np.ndarray) -> np.ndarray:
        def standardise(rows: slice) -> None:
            part_ng = logs_ng[rows]
            part_ng -= self.mean_
            part_ng /= self.scale_
            np.clip(part_ng, -self.bound, self.bound, out=part_ng)
            part_ng[np.isnan(part_ng)] = 0

        for_rows(standardise, logs_ng)
        return logs_ng

    def _to_logs(self, x_ng: np.ndarray, unit: str) -> np.ndarray:
        if unit in LINEAR_UNITS:
            return log_one_plus(x_ng)
        if unit == "zscore":  # before the statistics, or one outlier would flatten its gene
            return np.clip(x_ng, -self.bound, self.bound, out=x_ng)
        return np.multiply(x_ng, LOG_FACTORS[unit], out=x_ng)

    def _choose_genes(self) -> None:
        statistics = self._statistics
        variance_g = statistics.variance()
        if self.genes is not None:
            self.columns_ = match_genes(self.genes_in_, self.genes)
        else:
            usable_g = (statistics.expressed_share() >= self.min_share) & (variance_g > 0)
            candidates = np.flatnonzero(usable_g) if usable_g.any() else np.arange(len(usable_g))
            by_variance = np.argsort(-variance_g[candidates], kind="stable")
            self.columns_ = np.sort(candidates[by_variance[: self.n_genes]])
        self.share_ = statistics.read_share()
        self.mean_ = statistics.mean_g[self.columns_].astype(np.float32)
        self.scale_ = np.sqrt(np.where(variance_g > 0, variance_g, 1))[self.columns_].astype(np.float32)


def log_one_plus(x_ng: np.ndarray) -> np.ndarray:
    """Take ln(1 + x) in place. On processors without AVX-512, NumPy's own `log1p` is several times slower."""
    return np.log(np.add(x_ng, 1, out=x_ng), out=x_ng)


def per_million(x_ng: np.ndarray) -> np.ndarray:
    """Return the factor that scales each row to a sum of one million."""
    if np.fmin.reduce(x_ng, axis=None) < 0:
        raise InputError("Counts and TPM cannot be negative: pass --unit log2 or zscore if that is the unit.")
    depth_n = x_ng.sum(axis=1, keepdims=True, dtype=np.float64)
    if np.isnan(depth_n).any():
        depth_n = np.nansum(x_ng, axis=1, keepdims=True, dtype=np.float64)
    return (1e6 / np.where(depth_n > 0, depth_n, np.inf)).astype(np.float32)


def _require_some(columns: np.ndarray, genes: np.ndarray, adata: AnnData) -> None:
    if not (columns >= 0).any():
        raise InputError(
            f"None of the genes needed ({some(genes, 3)}) is among the data's ({some(adata.var_names, 3)}): "
            "check the species and the kind of gene id."
        )
