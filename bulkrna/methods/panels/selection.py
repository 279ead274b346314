"""Choosing a panel on the training rows."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.matrix import as_anndata, random_rows, take_rows
from bulkrna.cohort.metadata import study_labels
from bulkrna.cohort.splits import stratified_splits
from bulkrna.cohort.units import unit_of
from bulkrna.methods.panels.candidates import Candidates, find_candidates
from bulkrna.methods.panels.scores import GeneScores
from bulkrna.methods.panels.search import Search
from bulkrna.methods.panels.teacher import teach
from bulkrna.tasks import task_named

SIZES = range(2, 201)
# More rows hardly change the choice of a few genes, and cost their cube.
_MOST_ROWS = 1500
_SMALLEST_STUDY = 5
_INNER_FOLDS = 5
# Held-out scores are noisy enough to point the wrong way by luck. This share of the panel's own prevents it.
_OWN_SHARE = 0.25


class Panel(GeneScores):
    """A method's first step: scores from `size` genes, with weights that sum to zero.

    So depth, or the amount of RNA, cancels, and no reference gene is needed. Only z-scores, which have no
    such common level, get free weights. Studies are read from the sample sheet when fitting, never later.

    A panel fits the rows that chose it far too well. So `fit_transform` gives the next step the scores of
    panels that were chosen without each donor, as scikit-learn's `TargetEncoder` does for its encodings.

    Args:
        task: The name of the task, which turns the target into numbers.
        include: Genes that must be among the `size`, and `exclude` genes that must not.

    Attributes:
        stand_ins_: For each of `genes_`, others that would serve about as well in its place.
    """

    def __init__(
        self,
        task: str,
        size: int = 10,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
        seed: int = 0,
    ) -> None:
        self.task = task
        self.size = size
        self.include = include
        self.exclude = exclude
        self.seed = seed

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        self.fit_transform(X, y, groups)
        return self

    def fit_transform(self, X: Any, y: Any, groups: Any = None) -> np.ndarray:  # type: ignore[override]
        return self.cross_fit(X, y, groups)[0]

    def cross_fit(self, X: Any, y: Any, groups: Any) -> tuple[np.ndarray, np.ndarray]:
        """Fit, and return the training samples' scores: those to fit a head on, and the purely held-out."""
        adata, y = as_anndata(X), np.asarray(y)
        donor_n = np.arange(len(y)) if groups is None else pd.factorize(np.asarray(groups))[0]
        drawn = random_rows(len(y), _MOST_ROWS, self.seed)
        candidates = find_candidates(take_rows(adata, drawn), self.size, self.include, self.exclude)
        signal_nk, study_n = self._signal(y)[drawn], _studies(adata, donor_n)[drawn]

        def search_on(rows: np.ndarray) -> tuple[Search, list[int]]:
            given = candidates.log_ng[rows], signal_nk[rows], study_n[rows]
            lesson = teach(*given, donor_n[drawn][rows])
            search = Search(*given, lesson, candidates.noise_g, zero_sum=unit_of(adata) != "zscore")
            return search, search.choose(self.size, candidates.allowed_g, candidates.forced)

        self._keep(adata, candidates, *search_on(np.arange(len(drawn))))
        own_nk = self.transform(adata)
        held_out_nk = own_nk.copy()
        for train, test in stratified_splits(y[drawn], donor_n[drawn], _INNER_FOLDS, self.seed):
            if len(train) > 2:
                search, chosen = search_on(train)
                log_nm = candidates.log_ng[:, chosen]
                held_out_nk[drawn[test]] = (log_nm[test] - log_nm.mean(axis=0)) @ search.weights(chosen)
        return held_out_nk + _OWN_SHARE * (own_nk - held_out_nk), held_out_nk

    def _signal(self, y: np.ndarray) -> np.ndarray:
        number_nk = task_named(self.task).as_numbers(y)
        number_nk = (
            number_nk[:, 1:] if number_nk.shape[1] == 2 else number_nk
        )  # two classes mirror each other
        spread_k = number_nk.std(axis=0)
        return ((number_nk - number_nk.mean(axis=0)) / np.where(spread_k > 0, spread_k, 1)).astype(np.float32)

    def _keep(self, adata: AnnData, candidates: Candidates, search: Search, chosen: list[int]) -> None:
        self._measure(adata, candidates.genes[chosen])
        self.weight_mk_ = search.weights(chosen)
        self.stand_ins_ = [
            candidates.genes[search.stand_ins(chosen, gene, candidates.allowed_g)].tolist() for gene in chosen
        ]


def _studies(adata: AnnData, donor_n: np.ndarray) -> np.ndarray:
    """Number the studies. Those too small to have a mean of their own count as one."""
    if (labels := study_labels(adata, donor_n)) is None:
        return np.zeros(adata.n_obs, dtype=int)
    return pd.factorize(labels.where(labels.map(labels.value_counts()) >= _SMALLEST_STUDY))[0]
