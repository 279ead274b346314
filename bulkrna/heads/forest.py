"""A fitted forest as a few flat arrays, which no library's next release can misread."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from bulkrna.heads.in_context import in_chunks

_CHUNK_ROWS = 512


@dataclass(frozen=True)
class Forest:
    """Trees whose nodes (k) are listed depth first, so that a split's left child is the next node.

    Attributes:
        root_t: Each tree's first node.
        column_k: The column that a node splits on, or -1 for a leaf.
        threshold_k: The highest value that goes left.
        to_right_k: How many nodes further on the right child is.
        value_lc: The leaves' predictions or class shares, in order.
    """

    root_t: np.ndarray
    column_k: np.ndarray
    threshold_k: np.ndarray
    to_right_k: np.ndarray
    value_lc: np.ndarray

    @classmethod
    def of(cls, fitted: Any) -> Self:
        """Copy a forest that scikit-learn grew."""
        trees = (each.tree_ for each in fitted.estimators_)
        return cls(**flat_trees((t.feature, t.threshold, t.children_right, t.value) for t in trees))

    def predict(self, x_ng: np.ndarray) -> np.ndarray:
        """Return the mean over the trees, of shape (n, c)."""
        return in_chunks(self._mean_leaf, x_ng.astype(np.float32, copy=False), _CHUNK_ROWS)

    @cached_property
    def _leaf_k(self) -> np.ndarray:
        return np.cumsum(self.column_k < 0) - 1

    def _mean_leaf(self, x_ng: np.ndarray) -> np.ndarray:
        # One walker for each tree and sample. Those at a leaf drop out.
        node_w = np.repeat(self.root_t, len(x_ng))
        walking = np.flatnonzero(self.column_k[node_w] >= 0)
        while len(walking):
            node = node_w[walking]
            left = x_ng[walking % len(x_ng), self.column_k[node]] <= self.threshold_k[node]
            node_w[walking] = node = node + np.where(left, 1, self.to_right_k[node])
            walking = walking[self.column_k[node] >= 0]
        return self.value_lc[self._leaf_k[node_w.reshape(-1, len(x_ng))]].mean(axis=0)


def flat_trees(
    trees: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]],
) -> dict[str, np.ndarray]:
    """Return the fields of a `Forest` from each tree's columns, thresholds, right children and values."""
    columns, thresholds, rights, values = zip(*trees, strict=True)
    leaf_k, exact_k = np.concatenate(rights) < 0, np.concatenate(thresholds)
    # Rounded down, a threshold parts float32 values just as the exact one does.
    threshold_k = exact_k.astype(np.float32)
    threshold_k = np.where(threshold_k > exact_k, np.nextafter(threshold_k, -np.inf), threshold_k)
    to_right_k = np.concatenate([right - np.arange(len(right)) for right in rights])
    return {
        "root_t": np.cumsum([0, *map(len, rights[:-1])]),
        "column_k": np.where(leaf_k, -1, np.concatenate(columns)).astype(np.int32),
        "threshold_k": threshold_k,
        "to_right_k": np.where(leaf_k, 0, to_right_k).astype(np.int32),
        "value_lc": np.concatenate(values)[leaf_k, 0],
    }
