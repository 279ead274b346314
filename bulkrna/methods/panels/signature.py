"""A published signature: genes with signs or weights, scored as they stand."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bulkrna.cohort.matrix import as_anndata
from bulkrna.cohort.tags import CohortReader
from bulkrna.errors import InputError, some
from bulkrna.features.gene_lists import find_listed, read_lines
from bulkrna.features.normaliser import Normaliser

_SIGNS = {"+": 1.0, "up": 1.0, "-": -1.0, "down": -1.0, "dn": -1.0}
_GENE_HEADING = re.compile(r"(hgnc|gene)?[ _.]?(gene|symbol|name|id)s?", re.IGNORECASE)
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


def read_signature(path: str | Path) -> dict[str, float]:
    """Read a gene a line, each with a weight, +, -, up or down, or all alone. A heading may come first."""
    rows = [(number, _cells(line)) for number, line in enumerate(read_lines(path), 1) if _cells(line)]
    if rows and (_GENE_HEADING.fullmatch(rows[0][1][0]) or _is_heading([cells for _, cells in rows])):
        rows = rows[1:]
    weights: dict[str, float] = {}
    for number, (gene, *rest) in rows:
        if not rest and gene[0] in "+-":
            gene, rest = gene[1:], [gene[0]]
        alone = not rest and all(len(cells) == 1 for _, cells in rows)
        weight = 1.0 if alone else _weight(rest[0]) if len(rest) == 1 else None
        if weight is None:
            raise InputError(
                f"Line {number} of {path} is not a gene and its weight: give each gene one number, or up or "
                "down, and remove any other column."
            )
        if gene.strip("()").lower() == "intercept":  # it moves every score alike
            continue
        if gene in weights:
            raise InputError(f"{path} names {gene} twice: keep one line for each gene.")
        weights[gene] = weight
    if not any(weights.values()):
        raise InputError(f"{path} gives no gene a weight: write a gene and its weight or sign on each line.")
    return {gene: weight for gene, weight in weights.items() if weight}


def _cells(line: str) -> list[str]:
    line = line.partition("#")[0].replace("−", "-").replace("–", "-").replace('"', "")
    separator = next((mark for mark in "\t;," if mark in line), None)
    return [cell.strip() for cell in line.split(separator) if cell.strip()]


def _is_heading(rows: list[list[str]]) -> bool:
    return len(rows) > 1 and len(rows[0]) == 2 and rows[0][1].isidentifier() and _weight(rows[0][1]) is None


def _weight(cell: str) -> float | None:
    number = _SIGNS.get(cell.lower(), pd.to_numeric(cell.replace(",", "."), errors="coerce"))
    return float(number) if np.isfinite(number) else None
