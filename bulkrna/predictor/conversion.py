"""Bringing a new cohort to the unit that a model reads."""

import logging
from enum import Enum, auto

import numpy as np
from anndata import AnnData

from bulkrna.cohort.matrix import dense
from bulkrna.cohort.units import LINEAR_UNITS, LOG_FACTORS, UNIT_IS_GUESS, convertible
from bulkrna.errors import InputError

logger = logging.getLogger(__name__)

_BASES = ("log2", "ln", "log10")
_ROWS_INSPECTED = 200
# A table that lost its silent genes sums to a little less than a million.
_PER_MILLION = (0.9e6, 1.01e6)


class Trust(Enum):
    """What a batch's values must show before its conversion is believed."""

    ALWAYS = auto()
    IF_NEAR = auto()  # no further from the training data than labs are from each other
    IF_UNSHIFTED = auto()  # nothing else could tell a wrong base or offset from another lab


def as_linear_if_established(adata: AnnData) -> AnnData:
    """Undo a logarithm if the result is plainly CPM (or TPM) or counts. Otherwise return the cohort."""
    unit = adata.uns["unit"]
    if unit not in LOG_FACTORS:
        return adata
    x_ng = dense(adata.X[:_ROWS_INSPECTED])
    for base in _BASES if unit == "log" else [unit]:
        if kind := _linear_kind(_unlog(x_ng, base)):
            logger.info("The values are %s of %s.", base, "counts" if kind == "counts" else "CPM or TPM")
            linear = _with_values(adata, _unlog(dense(adata.X), base), kind)
            linear.uns[UNIT_IS_GUESS] = kind == "tpm"
            return linear
    return adata


def to_unit(adata: AnnData, wanted: str, wanted_is_guess: bool, advice: str) -> tuple[AnnData, Trust]:
    """Convert a cohort, and say how far that can be trusted.

    Args:
        wanted_is_guess: The model's unit was told from the values.
        advice: What a refusal ends with.

    Raises:
        InputError: If the unit cannot be established, or does not convert.
    """
    unit = adata.uns["unit"]
    if "ct" in (unit, wanted) or "zscore" in (unit, wanted):
        if unit == wanted:
            return adata, Trust.ALWAYS
    elif wanted in LINEAR_UNITS:
        per_million = "cpm" if wanted == "counts" else wanted
        if unit == "log" and (adata := as_linear_if_established(adata)).uns["unit"] == "log":
            raise InputError(
                "The values are logarithms of an unknown base, and a wrong base shifts every prediction: "
                f"pass --unit log2, ln or log10 if they were sequenced, or else {advice}"
            )
        if adata.uns["unit"] in _BASES:
            x_ng = _unlog(dense(adata.X), unit)
            trust = Trust.IF_NEAR if _linear_kind(x_ng[:_ROWS_INSPECTED]) else Trust.IF_UNSHIFTED
            return _with_values(adata, x_ng, per_million), trust
        unit = adata.uns["unit"]
        if convertible(unit, wanted):
            return adata, Trust.ALWAYS
        if adata.uns.get(UNIT_IS_GUESS) or (wanted == "tpm" and wanted_is_guess):
            return _with_values(adata, adata.X, per_million), Trust.IF_NEAR
        raise InputError(
            f"The model reads {wanted}, and {unit} differs from that by each gene's length: correct --unit "
            f"if it is wrong, or else {advice}"
        )
    elif unit in LOG_FACTORS:
        if unit == "log" and wanted != "log":
            raise InputError(
                f"The model reads {wanted} and the base of these logarithms is unknown: pass --unit, or else "
                f"{advice}"
            )
        factor = 1.0 if wanted == "log" else LOG_FACTORS[unit] / LOG_FACTORS[wanted]
        return _with_values(adata, adata.X * np.float32(factor), wanted), Trust.IF_NEAR
    depth = " of an unknown depth" * (wanted in LOG_FACTORS and unit in LINEAR_UNITS)
    raise InputError(
        f"The model reads {wanted} values{depth}, to which {unit} cannot be converted: correct --unit if it "
        f"is wrong, or else {advice}"
    )


def _unlog(x_ng: np.ndarray, base: str) -> np.ndarray:
    """Undo log(x + offset), reading each sample's offset from the value that its silent genes share."""
    lowest_n = np.fmin.reduce(x_ng, axis=1, keepdims=True)
    # A few genes tie by chance where none is silent, and the usual offset of 1 leaves nothing below 0.
    enough_n = np.where(lowest_n > 0, max(10, x_ng.shape[1] // 200), 2)
    has_floor_n = (x_ng == lowest_n).sum(axis=1, keepdims=True) >= enough_n
    factor = np.float32(LOG_FACTORS[base])
    offset_n = np.where(has_floor_n, np.exp(lowest_n * factor), lowest_n >= 0)
    with np.errstate(over="ignore"):
        return np.maximum(np.exp(x_ng * factor) - offset_n, 0, dtype=np.float32)


def _linear_kind(x_ng: np.ndarray) -> str | None:
    depth_n = np.nansum(x_ng, axis=1, dtype=float)
    if np.all((_PER_MILLION[0] < depth_n) & (depth_n < _PER_MILLION[1])):
        return "tpm"
    small = x_ng[(x_ng > 0.1) & (x_ng < 30)]
    return "counts" if len(np.unique(small)) >= 10 and np.all(np.abs(small - small.round()) < 0.15) else None


def _with_values(adata: AnnData, x_ng: np.ndarray, unit: str) -> AnnData:
    return AnnData(x_ng, adata.obs, adata.var, {**adata.uns, "unit": unit})
