"""Clusters of near-identical samples, such as technical replicates and copies."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

# Twins are this much closer to each other than to anyone else. Distinct donors seldom get near it.
_CLOSE = 0.38
# Less is enough where a large share of the samples pair off, which chance does not bring about. Counting
# noise keeps shallow replicates that far apart.
_CLOSE_IF_RIFE = {0.85: 0.6, 0.6: 0.3, _CLOSE: 0.3}
_MANY_CLUSTERS = 10
_SMALL_CLUSTER = 4
_MOST_NEIGHBOURS = 512
# On fewer genes, a few strangers come close by chance.
_GENES_FOR_LONE_TWINS = 25
_ROUNDS = 3
_FEWEST_SAMPLES = 6
# Between two samples, in natural logs. One tissue's donors differ by more, however far off other tissues are.
_MOST_FOLD_CHANGE = 0.3
# In standard deviations a gene. Copies differ by rounding only.
_SAME = 0.02
_MOST_STRUCTURE = 0.12
_PAIRS_AT_ONCE = 2**22
# Comparing all pairs costs their number times the genes, so large cohorts are compared on fewer genes.
_LARGE_COHORT = 6000
_GENES_IF_LARGE = 250


def twin_clusters(z_ng: np.ndarray, spread: float, is_a_setting: Callable[[np.ndarray], bool]) -> np.ndarray:
    """Number the samples so that near-identical ones are equal.

    Args:
        z_ng: The samples' profiles.
        spread: One of their standard deviations, in natural logs.
        is_a_setting: Says whether some rows are alike for a known reason, such as being one whole tissue.
    """
    if len(z_ng) > _LARGE_COHORT:
        z_ng = np.ascontiguousarray(z_ng[:, :: max(1, z_ng.shape[1] // _GENES_IF_LARGE)])
    code_n = np.arange(len(z_ng))
    # Copies hide the replicates around them, so each round compares one sample of each cluster so far.
    for _ in range(_ROUNDS):
        _, first = np.unique(code_n, return_index=True)
        if len(first) < _FEWEST_SAMPLES:
            break
        distance_mk, neighbour_mk = _nearest(z_ng[first])
        for closeness, rife in _CLOSE_IF_RIFE.items():
            found = [
                members
                for members in _clusters(distance_mk, neighbour_mk, closeness)
                if len(members) <= _SMALL_CLUSTER
                or spread * distance_mk[members, 0].mean() < _MOST_FOLD_CHANGE
                if distance_mk[members, 0].max() <= _SAME
                or not is_a_setting(np.flatnonzero(np.isin(code_n, members)))
            ]
            if len(found) >= _MANY_CLUSTERS and sum(map(len, found)) >= rife * len(first):
                break
        else:
            if z_ng.shape[1] < _GENES_FOR_LONE_TWINS:
                break
            found = [each for each in found if len(each) <= _SMALL_CLUSTER or _is_noise(z_ng[first[each]])]
        if not found:
            break
        merged_m = np.arange(len(first))
        for members in found:
            merged_m[members] = members[0]
        code_n = np.unique(merged_m, return_inverse=True)[1][code_n]
    return code_n


def _nearest(z_ng: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's distances to its nearest neighbours, in order, and who they are."""
    n_neighbours, square_n = min(_MOST_NEIGHBOURS, len(z_ng) // 2), np.einsum("ng,ng->n", z_ng, z_ng)
    distances, neighbours = [], []
    for rows in np.array_split(np.arange(len(z_ng)), -(-(len(z_ng) ** 2) // _PAIRS_AT_ONCE)):
        square_mn = square_n - 2 * z_ng[rows] @ z_ng.T
        square_mn[np.arange(len(rows)), rows] = np.inf
        near_mk = np.argpartition(square_mn, n_neighbours, axis=1)[:, :n_neighbours]
        near_mk = np.take_along_axis(near_mk, np.take_along_axis(square_mn, near_mk, 1).argsort(axis=1), 1)
        distances.append(np.take_along_axis(square_mn, near_mk, 1) + square_n[rows, None])
        neighbours.append(near_mk.astype(np.int32))
    square_nk = np.concatenate(distances) / z_ng.shape[1]
    return np.sqrt(square_nk.clip(min=(_SAME / 2) ** 2)), np.concatenate(neighbours)


def _clusters(distance_nk: np.ndarray, neighbour_nk: np.ndarray, closeness: float) -> list[np.ndarray]:
    """Join the samples that find each other before the first wide gap in their distances."""
    n_samples = len(distance_nk)
    gap_nk = distance_nk[:, :-1] < closeness * distance_nk[:, 1:]
    n_twins_n = np.where(gap_nk.any(axis=1), gap_nk.argmax(axis=1) + 1, 0)
    rows, places = np.nonzero(np.arange(distance_nk.shape[1]) < n_twins_n[:, None])
    links = sparse.csr_array((np.ones(len(rows)), (rows, neighbour_nk[rows, places])), (n_samples, n_samples))
    code_n = connected_components(links.multiply(links.T), directed=False)[1]
    # A rare tissue stands apart too, but its samples are as far from each other as strangers usually are.
    is_lone_n = np.bincount(code_n)[code_n] == 1
    stranger_n = distance_nk[np.arange(n_samples), np.where(is_lone_n, 0, n_twins_n)]
    usual = pd.Series(stranger_n).groupby(code_n).min().median()
    return [
        members
        for members in pd.Series(code_n).groupby(code_n).indices.values()
        if len(members) > 1 and np.median(distance_nk[members, 0]) < np.sqrt(closeness) * usual
    ]


def _is_noise(z_ng: np.ndarray) -> bool:
    """Say whether samples differ gene by gene, as replicates do, and not along shared axes, as people do."""
    z_ng = z_ng - z_ng.mean(axis=0)
    length_n = np.linalg.norm(z_ng, axis=1)
    if np.median(length_n) <= _SAME * np.sqrt(z_ng.shape[1]):
        return True
    cosine_nn = z_ng @ z_ng.T / np.outer(length_n, length_n).clip(min=1e-9)
    return bool(cosine_nn[np.triu_indices(len(z_ng), 1)].std() < _MOST_STRUCTURE)
