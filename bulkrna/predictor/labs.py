"""The labs that a model is adapted to, and which of them a sample is from."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from anndata import AnnData

from bulkrna.methods.adaptation.adaptation import Adaptation
from bulkrna.methods.adaptation.reference import Reference


@dataclass(frozen=True)
class Lab:
    """What a model has learnt of one lab or study.

    Attributes:
        novelty_limits: Above these a sample is unusual even for this lab, once corrected.
        widening: How many times wider its intervals are than those of the training lab. None if it is one.
    """

    adaptation: Adaptation
    novelty_limits: np.ndarray
    widening: float | None


def nearest_lab(
    labs: Sequence[Lab], reference: Reference, adata: AnnData, source_g: np.ndarray
) -> np.ndarray:
    """Return the lab whose mean each sample lies nearest to. No sample sheet is read, and no other sample."""
    if len(labs) == 1:
        return np.zeros(adata.n_obs, dtype=int)
    distance_ln = []
    for adaptation in (lab.adaptation for lab in labs):
        gap_ng = (adaptation.logs(reference, adata, source_g) - adaptation.mean_g)[:, reference.expressed_g_]
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of samples that are all NaN
            distance_ln.append(np.nanmean(np.abs(gap_ng), axis=1))
    return np.nan_to_num(distance_ln, nan=np.inf).argmin(axis=0)
