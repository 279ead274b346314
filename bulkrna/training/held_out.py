"""The paper's second stage: TabPFN on a frozen embedding, scored on donors that training never saw."""

from typing import Any

import numpy as np

from bulkrna.cohort.matrix import random_rows
from bulkrna.heads.tabpfn import tabpfn_head
from bulkrna.tasks import predict_table
from bulkrna.training.data import AnnDataModule
from bulkrna.weights import resolve_weights

# The paper's limit on TabPFN's context. It also bounds this stage's memory on a large corpus.
_MOST_ROWS = 10_000
# The paper's limit on its columns, which it meets with the embedding's most variable dimensions.
_MOST_COLUMNS = 500


class HeldOutStage:
    """TabPFN reads the labelled samples that the encoder saw, and predicts the held-out ones.

    Attributes:
        rows: The corpus rows to embed, in order; `y` is their target and `held_out` marks those scored.
    """

    def __init__(self, data: AnnDataModule, weights: str | None) -> None:
        assert data.target is not None
        self.target, self.seed = data.target, data.seed
        self.weights = resolve_weights(weights)
        labelled = np.flatnonzero(self.target.labelled)
        usable = np.flatnonzero(data.part[labelled] != "excluded")
        chosen = random_rows(usable, _MOST_ROWS, self.seed)
        self.rows, self.y = labelled[chosen], self.target.y[chosen]
        self.held_out = data.part[self.rows] == "held_out"

    def check(self, width: int) -> None:
        """Refuse weights that do not suit the target or the embedding now, not after hours of training."""
        self._fitted(np.random.default_rng(0).normal(size=(len(self.rows), min(width, _MOST_COLUMNS))))

    def score(self, z_nd: np.ndarray) -> dict[str, float]:
        """Score the embedding of `rows`."""
        by_variance = np.argsort(-z_nd[~self.held_out].var(axis=0), kind="stable")
        z_nd = z_nd[:, np.sort(by_variance[:_MOST_COLUMNS])]
        predicted = predict_table(self._fitted(z_nd), z_nd[self.held_out])
        return self.target.task.score(self.y[self.held_out], predicted)

    def _fitted(self, z_nd: np.ndarray) -> Any:
        task = self.target.task
        head = task.prepare(tabpfn_head(task.name, self.weights, self.seed, steady=True), for_scores=True)
        return head.fit(z_nd[~self.held_out], self.y[~self.held_out])
