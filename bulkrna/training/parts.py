"""Dividing a corpus by donor: who is trained on, stopped on, scored on, or left out."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.provenance import Provenance
from bulkrna.cohort.splits import holdout
from bulkrna.errors import InputError
from bulkrna.tasks import Target
from bulkrna.training.united import open_united

logger = logging.getLogger(__name__)

PARTS = ("train", "validation", "held_out", "excluded")


def excluded_samples(sheet: AnnData, paths: Sequence[str], group: str | None) -> np.ndarray:
    """Mark the samples whose donors are in any of some other cohorts."""
    excluded_n = np.zeros(sheet.n_obs, dtype=bool)
    for path in paths:
        other = open_united(path).sheet
        shared_n = Provenance.of(other, group if group in other.obs else None).seen_donors(sheet, group)
        if not shared_n.any():
            logger.info("No sample or donor is named as in %s, so none is excluded.", path)
        excluded_n |= shared_n
    return excluded_n


def assign_parts(
    donor_n: np.ndarray,
    excluded_n: np.ndarray,
    target: Target | None,
    held_out_share: float,
    validation_share: float,
    seed: int,
) -> pd.Categorical:
    """Give each sample one of `PARTS`, and all of a donor's samples the same."""
    part_n = pd.Categorical(["train"] * len(donor_n), PARTS)
    part_n[np.isin(donor_n, donor_n[excluded_n])] = "excluded"
    if "train" not in part_n:
        raise InputError("--data.exclude leaves no sample to train on: exclude less, or add samples.")
    if target is not None:
        labelled = np.flatnonzero(target.labelled)
        usable = part_n[labelled] == "train"
        if usable.sum() < 2:
            raise InputError("--data.exclude leaves no sample that has the target: drop --data.target.")
        labelled, y = labelled[usable], target.y[usable]
        _, held = holdout(len(labelled), donor_n[labelled], held_out_share, seed, y)
        part_n[np.isin(donor_n, donor_n[labelled[held]])] = "held_out"
    left = np.flatnonzero(part_n == "train")
    part_n[left[holdout(len(left), donor_n[left], validation_share, seed)[1]]] = "validation"
    return part_n
