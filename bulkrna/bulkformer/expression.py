"""From values as read to BulkFormer's input: ln(1 + TPM) in the order of its vocabulary."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.matrix import as_anndata, dense, row_chunks
from bulkrna.cohort.units import LOG_FACTORS, unit_of
from bulkrna.errors import InputError, some
from bulkrna.features.normaliser import Normaliser, per_million
from bulkrna.genes import match_genes
from bulkrna.networks.bulkformer import MISSING

LEAST_OVERLAP = 0.5
# What the authors assume for a gene that their table lacks.
DEFAULT_LENGTH = 1000.0
READ_UNITS = ("counts", "cpm")


class _Alignment(NamedTuple):
    """Where things are in one cohort's columns; -1 is absent."""

    cohort_genes: pd.Index
    columns: np.ndarray
    depth_columns: np.ndarray
    length_g: np.ndarray


class LogTpm:
    """Turns a cohort into ln(1 + TPM), with `MISSING` for absent genes and values.

    Given `genes`, it learns nothing and follows the authors: counts are divided by length and scaled
    to a million over all the cohort's genes. Otherwise `partial_fit` chooses the most variable genes,
    and depth is later measured on the training genes, allowing for those that a cohort lacks.

    Args:
        genes: The vocabulary.
        lengths: Gene lengths by id. Without them counts become ln(1 + CPM).
        n_genes: The most genes to choose when there is no vocabulary.

    Attributes:
        shares: Each training gene's mean share of a sample's total; empty for a given vocabulary.
        per_base: Whether the model's values are corrected for gene length.
    """

    def __init__(
        self,
        genes: Sequence[str] | None = None,
        lengths: Mapping[str, float] | None = None,
        n_genes: int | None = None,
    ) -> None:
        self.genes = list(genes or ())
        self.lengths = dict(lengths or {})
        self.shares: dict[str, float] = {}
        self.per_base = True
        self._chooser = None if genes else Normaliser(unit="tpm", n_genes=n_genes)
        self._alignment: _Alignment | None = None

    def partial_fit(self, X: Any) -> Self:
        """Add training samples to the choice of genes."""
        if self._chooser is not None:
            adata = as_anndata(X)
            unit = _usable_unit(adata)
            self.per_base = self._is_per_base(unit)
            rate_ng = _rates(dense(adata.X), unit, self._align(adata).length_g)
            chooser = self._chooser.partial_fit(AnnData(rate_ng, var=adata.var[[]]))
            self.genes = list(map(str, chooser.get_feature_names_out()))
            self.shares = dict(zip(map(str, chooser.genes_in_), chooser.share_.tolist(), strict=True))
            self._alignment = None
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return float32 samples by vocabulary.

        Raises:
            InputError: If the unit cannot be converted, or the cohort has too few of the genes.
        """
        adata = as_anndata(X)
        unit = self._checked_unit(adata)
        alignment = self._align(adata)
        x_ng = np.empty((adata.n_obs, len(self.genes)), dtype=np.float32)
        for rows, values_ng in row_chunks(adata.X):
            rate_ng = _rates(values_ng, unit, alignment.length_g)
            x_ng[rows] = np.log1p(rate_ng[:, alignment.columns] * self._to_tpm(rate_ng, unit, alignment))
        x_ng[np.isnan(x_ng) | (alignment.columns < 0)] = MISSING
        return x_ng

    def overlap(self, X: Any) -> float:
        """Return the share of the vocabulary that a cohort has."""
        return float(np.mean(self._align(as_anndata(X)).columns >= 0))

    def adapted_to(self, X: Any) -> Self:
        """Return this normaliser, which never refits, once the cohort is known to suit it."""
        self._checked_unit(as_anndata(X))
        return self

    def get_feature_names_out(self) -> np.ndarray:
        return np.array(self.genes, dtype=object)

    def state(self) -> dict[str, Any]:
        """Return the normaliser as plain numbers, text and containers."""
        return {name: getattr(self, name) for name in ("genes", "lengths", "shares", "per_base")}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        normaliser = cls(state["genes"], state["lengths"])
        normaliser.shares, normaliser.per_base = state["shares"], state["per_base"]
        return normaliser

    def _to_tpm(self, rate_ng: np.ndarray, unit: str, alignment: _Alignment) -> np.ndarray:
        """Each sample's factor (n, 1)."""
        if self.shares:
            present = alignment.depth_columns >= 0
            share = np.fromiter(self.shares.values(), float)
            return (
                per_million(rate_ng[:, alignment.depth_columns[present]]) * share[present].sum() / share.sum()
            )
        factor_n1 = per_million(rate_ng)
        # TPM of some of the genes rightly sums to less than a million, but never to more.
        return np.minimum(factor_n1, 1) if unit == "tpm" or unit in LOG_FACTORS else factor_n1

    def _is_per_base(self, unit: str) -> bool:
        return unit not in READ_UNITS or bool(self.lengths)

    def _checked_unit(self, adata: AnnData) -> str:
        unit = _usable_unit(adata)
        if (overlap := self.overlap(adata)) < LEAST_OVERLAP:
            raise InputError(
                f"The data has {overlap:.0%} of BulkFormer's {len(self.genes):,} genes (such as "
                f"{some(self.genes[:2])}), and {LEAST_OVERLAP:.0%} are needed: give the unfiltered table, "
                "and check the species and the kind of gene id."
            )
        if self._is_per_base(unit) != self.per_base:
            raise InputError(
                f"This BulkFormer has no gene lengths to convert {unit} with: give the data as "
                f"{'TPM' if self.per_base else 'counts'}, or train it with --model.gene_lengths."
            )
        return unit

    def _align(self, adata: AnnData) -> _Alignment:
        """Match the genes once for each cohort, not for each of its batches."""
        names = adata.var_names
        if self._alignment is None or not self._alignment.cohort_genes.equals(names):
            length_g = np.array([*self.lengths.values(), DEFAULT_LENGTH], dtype=np.float32)
            self._alignment = _Alignment(
                names,
                match_genes(names, self.genes),
                match_genes(names, self.shares),
                length_g[match_genes(self.lengths, names)],
            )
        return self._alignment


def _usable_unit(adata: AnnData) -> str:
    unit = unit_of(adata)
    if unit == "zscore":
        raise InputError("BulkFormer reads TPM, which z-scores cannot give back: use the counts or TPM.")
    if unit == "log":
        raise InputError("BulkFormer needs the base of these logs: give the unit as log2, ln or log10.")
    return unit


def _rates(x_ng: np.ndarray, unit: str, length_g: np.ndarray) -> np.ndarray:
    """Values that are proportional to TPM within each sample. Logs are taken to be of 1 + TPM."""
    if unit in LOG_FACTORS:
        return np.expm1(x_ng.clip(min=0) * LOG_FACTORS[unit])
    return x_ng / length_g if unit in READ_UNITS else x_ng
