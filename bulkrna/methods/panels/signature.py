"""A published signature: genes with signs or weights, scored as they stand."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bulkrna.cohort.matrix import as_anndata
from bulkrna.cohort.tags import CohortReader
from bulkrna.errors import InputError, some
from bulkrna.features.gene_lists import find_listed
from bulkrna.features.normaliser import Normaliser

_LEAST_SHARE_FOUND = 0.5


class Signature(TransformerMixin, CohortReader):
    """A method's first step: a weighted sum of log2 expression, which for counts and TPM is log2(1 + CPM).

    Args:
        weights: By gene. If all are 1 or -1, the score is the mean of the up genes less that of the down.

    Attributes:
        weight_m_: The weights of the genes that the cohort has, which are those of `normaliser_`.
    """

    def __init__(self, weights: Mapping[str, float]) -> None:
        self.weights = weights

    def fit(self, X: Any, y: Any = None) -> Self:
        found = weights_in_cohort(self.weights, as_anndata(X).var_names)
        self.normaliser_, self.weight_m_ = Normaliser(genes=list(found.index)).fit(X), found.to_numpy()
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return (centred_log2(self.normaliser_, X) @ self.weight_m_)[:, None]


def centred_log2(normaliser: Normaliser, X: Any) -> np.ndarray:
    """Return a normaliser's genes in log2, less their training means, and zero in any gap."""
    return np.nan_to_num(normaliser.logs(X) - normaliser.mean_) / np.float32(np.log(2))


def weights_in_cohort(weights: Mapping[str, float], have: pd.Index) -> pd.Series:
    """Return the weights under the cohort's own gene ids, with signs turned into the weights of two means.

    Raises:
        InputError: If the genes that the cohort lacks carry half of the weight or more.
    """
    given, at_m = pd.Series(weights, dtype=float), find_listed(have, list(weights))
    if given.abs()[at_m >= 0].sum() <= _LEAST_SHARE_FOUND * given.abs().sum():
        raise InputError(
            f"The data lacks {some(given.index[at_m < 0])}, half of the signature or more: check the kind of "
            "gene id, or drop --signature."
        )
    found = given[at_m >= 0].set_axis(have[at_m[at_m >= 0]])
    return found / found.groupby(found).transform("size") if (given.abs() == 1).all() else found
