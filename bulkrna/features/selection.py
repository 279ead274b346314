"""Ways to fill a head's columns other than with the most variable genes."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bulkrna.cohort.matrix import as_anndata
from bulkrna.cohort.tags import CohortReader
from bulkrna.features.gene_lists import find_listed
from bulkrna.features.links import correlation, mutual_information
from bulkrna.features.normaliser import Normaliser
from bulkrna.tasks import task_named


class GeneSelection(TransformerMixin, CohortReader):
    """A method's first step: the `n_genes` genes that a subclass ranks highest, normalised.

    Attributes:
        normaliser_: The `Normaliser` of the chosen genes.
    """

    n_genes: int

    def fit(self, X: Any, y: Any = None) -> Self:
        candidates = self._candidates(X).fit(X)
        best = np.argsort(-self._merit(candidates, X, y), kind="stable")[: self.n_genes]
        self.normaliser_ = Normaliser(genes=list(candidates.get_feature_names_out()[np.sort(best)])).fit(X)
        self.n_features_in_ = self.normaliser_.n_features_in_
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.normaliser_.transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return self.normaliser_.get_feature_names_out()

    def _candidates(self, X: Any) -> Normaliser:
        return Normaliser()

    def _merit(self, candidates: Normaliser, X: Any, y: Any) -> np.ndarray:
        raise NotImplementedError


class RandomGenes(GeneSelection):
    """Expressed genes drawn at random, as in the paper's introduction."""

    def __init__(self, n_genes: int = 500, seed: int = 0) -> None:
        self.n_genes = n_genes
        self.seed = seed

    def _merit(self, candidates: Normaliser, X: Any, y: Any) -> np.ndarray:
        # Drawn before the filter, so that folds whose filters differ by a gene keep the same draw.
        return np.random.default_rng(self.seed).random(candidates.n_features_in_)[candidates.columns_]


class LinkedGenes(GeneSelection):
    """The genes most correlated with the target in the training rows, which is the order of the F test."""

    def __init__(self, task: str, n_genes: int = 500) -> None:
        self.task = task
        self.n_genes = n_genes

    def _merit(self, candidates: Normaliser, X: Any, y: Any) -> np.ndarray:
        return correlation(candidates.transform(X), y, task_named(self.task))


class RankedGenes(GeneSelection):
    """The ranking of the paper's hierarchy: a weighted sum of three scores, each scaled from 0 to 1.

    Args:
        shares: The weights of log expression's variance, its correlation with the target, and its
            mutual information with the target.
    """

    def __init__(self, task: str, n_genes: int = 500, shares: Sequence[float] = (0.3, 0.4, 0.3)) -> None:
        self.task = task
        self.n_genes = n_genes
        self.shares = shares

    def _merit(self, candidates: Normaliser, X: Any, y: Any) -> np.ndarray:
        z_ng = candidates.transform(X)
        links = (
            correlation(z_ng, y, task_named(self.task)),
            mutual_information(z_ng, y, task_named(self.task)),
        )
        score_kg = np.stack([candidates.scale_**2, *links])
        score_kg -= score_kg.min(axis=1, keepdims=True)
        return np.asarray(self.shares) @ (score_kg / score_kg.max(axis=1, keepdims=True).clip(min=1e-12))


class ListedGenes(GeneSelection):
    """Those of `genes` that the cohort has, by any kind of id, or the most variable if there are too many."""

    def __init__(self, genes: Sequence[str], n_genes: int = 500) -> None:
        self.genes = genes
        self.n_genes = n_genes

    def _candidates(self, X: Any) -> Normaliser:
        have = as_anndata(X).var_names
        found = find_listed(have, self.genes)
        return Normaliser(genes=list(have[np.unique(found[found >= 0])]))

    def _merit(self, candidates: Normaliser, X: Any, y: Any) -> np.ndarray:
        # A constant gene has a scale of one, so that alone would rank it high.
        return candidates.scale_ * candidates.transform(X).any(axis=0)
