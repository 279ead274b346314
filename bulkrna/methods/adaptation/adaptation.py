"""What is learnt from one lab's batch, and how a fitted method answers that lab's samples afterwards."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.shares import donor_shares
from bulkrna.cohort.units import LINEAR_UNITS
from bulkrna.methods.adaptation.batch import Batch
from bulkrna.methods.adaptation.evidence import Evidence
from bulkrna.methods.adaptation.logs import from_logs, to_logs, values_on
from bulkrna.methods.adaptation.mix import mean_label
from bulkrna.methods.adaptation.reference import Reference
from bulkrna.methods.adaptation.restraint import Answer, what_to_keep
from bulkrna.tasks import Task


@dataclass(frozen=True)
class Labels:
    """The samples of a batch whose target is known: their positions, their values and their donors."""

    rows: np.ndarray
    y: np.ndarray
    donors: np.ndarray


@dataclass(frozen=True)
class Adaptation:
    """A correction of each gene in front of a method, and of its output behind it. It holds no sample.

    Attributes:
        unit: The unit that it reads; `by_depth` says whether samples are divided by their total first.
        n_donors: How many donors it was learnt from; `mean_g` is their mean natural log.
        strength: The share of the shift that is corrected: none for more samples of a training study.
        slope_g: Multiplies each training gene's log, before `offset_g` is added. NaN if the batch lacked it.
        adjustment: What the task learnt from labelled samples, if there were any.
    """

    unit: str
    by_depth: bool
    n_donors: int
    mean_g: np.ndarray
    strength: float
    slope_g: np.ndarray
    offset_g: np.ndarray
    adjustment: np.ndarray | None = None

    @classmethod
    def learn(cls, batch: Batch, task: Task, estimator: Any, answer: Answer, labels: Labels | None) -> Self:
        """Move a batch to where the training data would lie, had it the batch's own mix of labels."""
        reference = batch.reference
        known_nk = np.full((batch.adata.n_obs, len(reference.centre_k_)), np.nan)
        if labels is not None:
            known_nk[labels.rows] = task.label_numbers(labels.y, estimator)
        evidence = Evidence.of(batch)
        label_g = mean_label(reference, evidence, known_nk[batch.rows]) @ reference.effect_kg_
        n_labelled = 0 if labels is None else len(np.unique(labels.donors))
        kept = what_to_keep(batch, evidence.rest_g, label_g, answer, n_labelled)
        goal_g = batch.anchor[0] + (1 - kept.share) * label_g + kept.share * kept.shift_g
        moved_g = batch.mean_g + batch.strength * (goal_g - batch.mean_g)
        slope_g = ((1 - kept.share) * batch.slope_g + kept.share * kept.slope) ** batch.strength
        slope_g = np.where(batch.known_g, slope_g, np.nan).astype(np.float32)
        offset_g = (moved_g - slope_g * batch.mean_g).astype(np.float32)
        learnt = cls(
            batch.unit, batch.by_depth, batch.n_donors, batch.mean_g, batch.strength, slope_g, offset_g
        )
        if labels is None:
            return learnt
        predicted = answer(learnt.corrected(reference, take_rows(batch.adata, labels.rows), batch.source_g))
        weight_n = donor_shares(labels.donors, len(labels.donors))
        return replace(learnt, adjustment=task.fit_adjustment(labels.y, predicted, weight_n, estimator))

    def logs(self, reference: Reference, adata: AnnData, source_g: np.ndarray) -> np.ndarray:
        """Return a cohort's uncorrected natural logs on the training genes, with NaN for gaps."""
        x_ng = values_on(adata, np.where(np.isnan(self.slope_g), -1, source_g))
        return to_logs(x_ng, self.unit, reference.share_g_, self.by_depth)

    def corrected(self, reference: Reference, adata: AnnData, source_g: np.ndarray) -> AnnData:
        """Return a cohort in the training unit and on the training genes. Each sample is treated alone."""
        logs_ng, unit = self.logs(reference, adata, source_g), reference.unit_
        logs_ng *= self.slope_g
        logs_ng += self.offset_g
        x_ng = from_logs(logs_ng, unit)
        if unit == "counts" == self.unit:  # some methods even out depth, so each sample keeps its own
            known_ng = ~np.isnan(x_ng)
            reads_n = values_on(adata, source_g).sum(axis=1, where=known_ng)
            x_ng *= (reads_n / x_ng.sum(axis=1, where=known_ng).clip(min=1e-9))[:, None]
        elif unit in LINEAR_UNITS:
            unit = "cpm" if unit == "counts" else unit
        genes = pd.DataFrame(index=reference.genes_)
        return AnnData(x_ng, adata.obs, genes, {**adata.uns, "unit": unit}, obsm=dict(adata.obsm))

    def adjusted(self, task: Task, estimator: Any, predicted: pd.DataFrame) -> pd.DataFrame:
        return predicted if self.adjustment is None else task.adjusted(predicted, self.adjustment, estimator)
