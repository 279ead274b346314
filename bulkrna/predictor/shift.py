"""Judging a batch as a whole: can its unit be trusted, and is it from a lab that the model knows?"""

from collections.abc import Sequence

import numpy as np
from anndata import AnnData

from bulkrna.cohort.matrix import random_rows, take_rows
from bulkrna.cohort.units import LINEAR_UNITS
from bulkrna.methods.adaptation.batch import Batch, typical_gap
from bulkrna.methods.adaptation.reference import Reference
from bulkrna.predictor.labs import Lab, nearest_lab

_MOST_ROWS = 100
# In natural logs. Labs that sequence one tissue lie up to about 0.5 apart. Gene lengths, which separate TPM
# from CPM, and the probes of another array put them about 1 apart.
_FARTHEST_LAB, _FARTHEST_ON_ONE_PLATFORM = 0.5, 0.65
_BEYOND_TRAINING = 1.25
_MOST_STRETCH = 1.2


def judge(
    reference: Reference, labs: Sequence[Lab], adata: AnnData, source_g: np.ndarray, donor_n: np.ndarray
) -> tuple[bool, bool]:
    """Say whether a batch is shifted from every lab that is known, and if by more than labs differ."""
    rows = random_rows(adata.n_obs, _MOST_ROWS, 0)
    adata, donor_n = take_rows(adata, rows), donor_n[rows]
    means_sg, donors_s = reference.means_sg_, reference.donors_s_
    if labs:
        lab_n = nearest_lab(labs, reference, adata, source_g)
        rows = np.flatnonzero(lab_n == (most_common := np.bincount(lab_n).argmax()))
        known = labs[int(most_common)].adaptation
        adata, donor_n = known.corrected(reference, take_rows(adata, rows), source_g), donor_n[rows]
        source_g = np.arange(adata.n_vars)
        means_sg, donors_s = (known.slope_g * known.mean_g + known.offset_g)[None], np.array([known.n_donors])
    batch = Batch(reference, adata, source_g, donor_n)
    if not batch.used_g.any():
        return False, False
    shifted = batch.shift_from(means_sg, donors_s) > 0.5
    farthest = _farthest(reference, batch.used_g)
    # A wrong log base stretches the range from low to high genes. The constant suits ratios, which have none.
    range_s = np.sqrt(np.vstack([batch.mean_g, means_sg])[:, batch.used_g].var(axis=1) + 0.25)
    stretched = np.abs(np.log(range_s[1:] / range_s[0])).min() > np.log(_MOST_STRETCH)
    too_far = batch.distance_from(means_sg) > farthest or (
        stretched and farthest <= _FARTHEST_ON_ONE_PLATFORM
    )
    return shifted, shifted and too_far


def _farthest(reference: Reference, used_g: np.ndarray) -> float:
    if reference.unit_ in LINEAR_UNITS:
        return _FARTHEST_LAB
    # A model that was trained across platforms has been scored across them too.
    means_sg = reference.means_sg_[:, used_g]
    alike_ss = reference.tissue_s_[:, None] == reference.tissue_s_
    widest = max(
        typical_gap(means_sg[alike_s] - mean_g).max()
        for alike_s, mean_g in zip(alike_ss, means_sg, strict=True)
    )
    return max(_FARTHEST_ON_ONE_PLATFORM, _BEYOND_TRAINING * widest)
