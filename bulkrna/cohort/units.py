"""The units that expression values come in, and how to tell them apart."""

import math
import re
from typing import Any

import numpy as np
from anndata import AnnData

from bulkrna.cohort.matrix import dense
from bulkrna.errors import InputError

LINEAR_UNITS = ("counts", "cpm", "tpm", "fpkm")
# Multiplying by the factor gives natural logs. The base of "log" is unknown, so it stays as it is.
# Each cycle of qPCR ("ct") more means half as much RNA.
LOG_FACTORS = {"log2": math.log(2), "ln": 1.0, "log10": math.log(10), "log": 1.0, "ct": -math.log(2)}
UNITS = (*LINEAR_UNITS, *LOG_FACTORS, "zscore")
# The key of `uns` that marks a cohort which was given one of the doubtful units only because of its values.
UNIT_IS_GUESS = "unit_is_guess"
# Sums of a million may as well be CPM, and a few logs or z-scores may be differences of cycles.
DOUBTFUL_UNITS = ("tpm", "log", "zscore")

_SPELLINGS = {
    "count": "counts",
    "rawcounts": "counts",
    "rpkm": "fpkm",
    "log1p": "ln",
    "logged": "log",
    "cq": "ct",
    "cycles": "ct",
    "z": "zscore",
    "zscores": "zscore",
}
# Counts and TPM differ by each gene's length, so depth alone does not convert one to the other.
_CONVERTIBLE = ({"counts", "cpm"}, {"tpm", "fpkm"}, {"log2", "ln", "log10"})
# log2 of a billion reads; no logged table goes higher.
_LARGEST_LOG = 30
_ROWS_INSPECTED = 500
# qPCR ends by cycle 50, and even ribosomal RNA needs a few. Logged expression centres far below 17.
_CYCLES, _LEAST_MEDIAN_CYCLE, _MOST_ASSAYS = (5, 50), 17, 2000


def check_unit(unit: str) -> str:
    """Return the unit's name in `UNITS`, however it was spelled."""
    name = re.sub(r"[\s_-]", "", str(unit).lower())
    name = _SPELLINGS.get(name, name)
    if name not in UNITS:
        raise InputError(f"Unknown unit {unit!r}: pass --unit as one of {', '.join(UNITS)}.")
    return name


def unit_of(adata: AnnData) -> str:
    """Return the cohort's stated unit, or else the one its values suggest."""
    return check_unit(adata.uns["unit"]) if "unit" in adata.uns else infer_unit(adata.X)


def infer_unit(x_ng: Any) -> str:
    """Tell the unit from the values of evenly spaced rows.

    Raises:
        InputError: If the values are too large for logs, yet some are negative.
    """
    x_ng = dense(x_ng[:: max(1, x_ng.shape[0] // _ROWS_INSPECTED)])
    x_ng = x_ng[:, np.isfinite(x_ng).any(axis=0)]
    values = x_ng[np.isfinite(x_ng)]
    if values.size == 0:
        raise InputError("The expression matrix holds no numbers: check that it is the right file.")
    if values.min() < 0:
        centred = np.median(np.abs(np.nanmean(np.clip(x_ng, -5, 5), axis=0))) < 0.5
        if centred and np.mean(values < 0) > 0.25:
            return "zscore"
        if values.max() > _LARGEST_LOG:
            raise InputError(
                f"Values run from {values.min():g} to {values.max():g}, which fits neither counts nor logs: "
                "remove the negative values, or pass --unit."
            )
        return "log"
    whole = values == np.round(values)
    if whole.all():
        return "counts"
    if x_ng.shape[1] <= _MOST_ASSAYS and _are_cycles(values):
        return "ct"
    if values.max() <= _LARGEST_LOG:
        return "log"
    depth = np.median(np.nansum(x_ng, axis=1))
    # Estimated counts are fractional too, but many are whole, or they sum to more than a million.
    return "counts" if depth > 1.05e6 or whole[values > 0].mean() > 0.3 else "tpm"


def convertible(unit: str, other: str) -> bool:
    """Say whether values in the two units normalise to the same scale."""
    return unit == other or any({unit, other} <= family for family in _CONVERTIBLE)


def may_be_cycles(adata: AnnData) -> bool:
    """Say whether a cohort's unit was guessed from values that qPCR could have given, which run backwards."""
    if not adata.uns.get(UNIT_IS_GUESS) or adata.uns["unit"] not in DOUBTFUL_UNITS:
        return False
    return adata.n_vars <= _MOST_ASSAYS and bool(np.nanmedian(dense(adata.X)) <= _CYCLES[1])


def _are_cycles(values: np.ndarray) -> bool:
    inside = (_CYCLES[0] <= values) & (values <= _CYCLES[1])
    return bool(inside.all() and np.median(values) >= _LEAST_MEDIAN_CYCLE)
