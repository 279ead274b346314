"""One column for each set of genes, such as a pathway."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bulkrna.cohort.tags import CohortReader
from bulkrna.errors import InputError
from bulkrna.features.gene_lists import find_listed
from bulkrna.features.normaliser import Normaliser
from bulkrna.genes import match_genes


class GeneSetScores(TransformerMixin, CohortReader):
    """A method's first step: the mean z-score of each set's expressed genes, itself standardised.

    Args:
        sets: The genes of each named set, by any kind of id.
        n_sets: With more sets than this, keep those whose genes vary together most in the training rows.
        min_genes: Drop a set with fewer expressed genes.

    Attributes:
        names_: The sets kept, and `members_` each one's columns in the output of `normaliser_`.
    """

    def __init__(self, sets: Mapping[str, Sequence[str]], n_sets: int = 500, min_genes: int = 2) -> None:
        self.sets = sets
        self.n_sets = n_sets
        self.min_genes = min_genes

    def fit(self, X: Any, y: Any = None) -> Self:
        self.normaliser_ = Normaliser().fit(X)
        self.n_features_in_ = self.normaliser_.n_features_in_
        listed = genes_of(self.sets)
        column = dict(zip(listed, find_listed(self.normaliser_.get_feature_names_out(), listed), strict=True))
        found = {name: np.unique([column[gene] for gene in genes]) for name, genes in self.sets.items()}
        members = {name: at[at >= 0] for name, at in found.items() if (at >= 0).sum() >= self.min_genes}
        if not members:
            raise InputError(f"No gene set has {self.min_genes} expressed genes here: give larger sets.")
        # A sum over the root of its size has variance 1 if its genes are unrelated, whatever that size.
        spread_k = _sums(self.normaliser_.transform(X), list(members.values())).std(axis=0)
        best = np.sort(np.argsort(-spread_k, kind="stable")[: self.n_sets])
        self.names_ = np.array(list(members), dtype=object)[best]
        self.members_ = [members[name] for name in self.names_]
        self.scale_ = np.where(spread_k > 0, spread_k, 1)[best]
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        score_nk = _sums(self.normaliser_.transform(X), self.members_) / self.scale_
        return score_nk.clip(-self.normaliser_.bound, self.normaliser_.bound)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return self.names_


def membership(sets: Mapping[str, Sequence[str]], have: np.ndarray) -> tuple[list[str], sparse.csr_array]:
    """Return the sets that hold any of the genes, and a row for each with 1 for its genes."""
    listed = genes_of(sets)
    column = dict(zip(listed, match_genes(have, listed), strict=True))
    found = {name: sorted({column[gene] for gene in genes} - {-1}) for name, genes in sets.items()}
    members = {name: columns for name, columns in found.items() if columns}
    starts = np.cumsum([0, *map(len, members.values())])
    columns = [column for each in members.values() for column in each]
    ones = np.ones(len(columns), dtype=np.float32)
    return list(members), sparse.csr_array((ones, columns, starts), shape=(len(members), len(have)))


def genes_of(sets: Mapping[str, Sequence[str]]) -> list[str]:
    """List every gene of any set once."""
    return list(dict.fromkeys(gene for genes in sets.values() for gene in genes))


def _sums(z_ng: np.ndarray, members: Sequence[np.ndarray]) -> np.ndarray:
    z_gn = np.ascontiguousarray(z_ng.T)
    return np.stack([z_gn[columns].sum(axis=0) / len(columns) ** 0.5 for columns in members], axis=1)
