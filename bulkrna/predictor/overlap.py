"""Whether a cohort has the genes that a fitted method reads, found by moving genes and watching it."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from bulkrna.cohort.units import LINEAR_UNITS
from bulkrna.errors import InputError, some
from bulkrna.genes import match_genes
from bulkrna.methods.adaptation.logs import from_logs, is_assay
from bulkrna.methods.adaptation.reference import Reference
from bulkrna.methods.adaptation.restraint import Answer

logger = logging.getLogger(__name__)

LEAST_OVERLAP = 0.5
_OVERLAP_WITHOUT_WARNING = 0.8
_PROBES = 96
# Twice the standard error of a share that is measured with so many probes.
_MARGIN = 0.1
_FEWEST_TO_BALANCE = 50
# The change in the output when the depth doubles, over its standard deviation, that still counts as none.
_NO_CHANGE = 0.05


@dataclass(frozen=True)
class Probe:
    """Asks a fitted method about made-up samples, which share the sample sheet's row `obs`."""

    reference: Reference
    answer: Answer
    obs: pd.DataFrame

    def variance(self, moved_g: np.ndarray) -> float:
        """Return the variance of the output when each of these genes varies on its own, as in training."""
        spread_g, typical_g = self.reference.spread_g_[moved_g], self._typical()
        noise_ng = np.random.default_rng(0).standard_normal((_PROBES, len(spread_g)), dtype=np.float32)
        moved_ng = from_logs(self._typical_logs()[moved_g] + noise_ng * spread_g, self.reference.unit_)
        if self.reference.unit_ in LINEAR_UNITS and len(spread_g) >= _FEWEST_TO_BALANCE:
            # At an unchanged depth, or every other gene would seem to move too.
            moved_ng *= typical_g[moved_g].sum() / moved_ng.sum(axis=1, keepdims=True).clip(min=1e-9)
        x_ng = np.tile(typical_g, (_PROBES, 1))
        x_ng[:, moved_g] = moved_ng
        return float(self._outputs(x_ng).var(axis=0).sum())

    def depends_on_depth(self, present_g: np.ndarray) -> bool:
        """Say whether the output changes when the absent genes take more of a library's reads."""
        change_k = np.diff(self._outputs(self._typical() * np.where(present_g, 1, [[1], [2]])), axis=0)
        return bool(np.square(change_k).sum() > _NO_CHANGE**2 * self.variance(present_g))

    def _typical_logs(self) -> np.ndarray:
        return self.reference.means_sg_[self.reference.donors_s_.argmax()]

    def _typical(self) -> np.ndarray:
        return from_logs(self._typical_logs(), self.reference.unit_)

    def _outputs(self, x_ng: np.ndarray) -> np.ndarray:
        samples = self.reference.made_up(x_ng, self.obs.iloc[[0] * len(x_ng)])
        return self.answer(samples).select_dtypes("number").to_numpy(float)


def locate_genes(genes: np.ndarray, adata: AnnData) -> np.ndarray:
    """Return each training gene's position in a cohort, or -1 if it has no value there."""
    source_g = match_genes(adata.var_names, genes)
    if sparse.issparse(adata.X):
        return source_g
    # An outer join leaves genes that have a name and no value.
    return np.where(np.isnan(np.fmax.reduce(adata.X))[source_g], -1, source_g)


def check_overlap(reference: Reference, probe: Probe | None, adata: AnnData, present_g: np.ndarray) -> None:
    """Say how much of what a method reads a cohort has. Without a probe, every gene counts alike.

    Raises:
        InputError: If that is under half, or the method needs a depth that these few genes cannot give.
    """
    by_count = share = float(present_g[reference.expressed_g_].mean())
    found = f"The data has {by_count:.1%} of the model's {reference.expressed_g_.sum()} expressed genes"
    if probe is not None and by_count and not present_g.all():
        absent = probe.variance(~present_g)
        share = 1 - absent / (absent + probe.variance(present_g)) if absent > 1e-12 else 1.0
        found += f", which carry {share:.0%} of its genes' effect"
    if share < LEAST_OVERLAP - _MARGIN * (by_count >= LEAST_OVERLAP):
        if by_count > _OVERLAP_WITHOUT_WARNING:
            raise InputError(
                f"{found}: it lacks {some(reference.genes_[~present_g])}. Add the genes that are listed "
                "beside the model, or fit again with --genes-of this data."
            )
        raise InputError(
            f"{found}: check that ids such as {some(adata.var_names[:2])} are of the species and kind of "
            f"{some(reference.genes_[reference.expressed_g_][:2])}, or fit again with --genes-of this data."
        )
    counts_of_few = adata.uns["unit"] == "counts" and by_count < LEAST_OVERLAP and is_assay(present_g)
    if counts_of_few and probe is not None and probe.depends_on_depth(present_g):
        raise InputError(
            f"{found}, but it reads them relative to the whole library, which counts of {present_g.sum()} "
            "genes cannot give: give all genes, or these as CPM with --unit cpm, or fit a method that "
            "normalises from its own genes, such as panel_10."
        )
    if share < _OVERLAP_WITHOUT_WARNING:
        logger.warning("%s; the rest are predicted from those. Fitting with --genes-of is better.", found)
    else:
        logger.info("%s%s.", found, "; the rest are predicted from those" * (round(share, 2) < 1))


def lacks_most(
    adata: AnnData, present_g: np.ndarray, expressed: np.ndarray, listed: pd.DataFrame
) -> np.ndarray:
    """Mark samples that lack over half of the cohort's expressed genes, or of its `listed` genes' effect."""
    if not (gap_ng := np.isnan(adata.X) & present_g).any():
        return np.zeros(adata.n_obs, dtype=bool)
    weight_g2 = np.zeros((adata.n_vars, 2))
    weight_g2[expressed, 0] = 1
    if "effect" in listed:
        weight_g2[:, 1] = (
            (listed["effect"] ** 2).groupby(listed["gene"]).sum().reindex(adata.var_names).fillna(0)
        )
    return (gap_ng @ weight_g2 > (1 - LEAST_OVERLAP) * (present_g @ weight_g2)).any(axis=1)
