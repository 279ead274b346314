"""Recognising labels that have an order: stages, grades and bands."""

import re
from collections.abc import Callable, Iterable

import pandas as pd
from natsort import natsorted

_ROMAN = {"0": 0, "i": 1, "ii": 2, "iii": 3, "iv": 4, "v": 5}
_WORDS = (
    ("very low", "low", "intermediate", "medium", "moderate", "high", "very high"),
    ("none", "absent", "minimal", "mild", "moderate", "severe", "critical"),
    ("poor", "intermediate", "good"),
    ("well differentiated", "moderately differentiated", "poorly differentiated", "undifferentiated"),
)
_SAYS_ORDER = r"(?i)stage|grade|fibrosis|steatosis|severity|braak|figo|ajcc"
# Clusters and subtypes are numbered too, in no order.
_SAYS_NO_ORDER = r"(?i)type|cluster|class|group|batch|arm"

_UNASSESSED = r"(?i)((stage|grade)[\s_]*|[pc]?[tng])x"

Key = tuple[float, str]


def recognised_order(labels: Iterable[str], column: str = "") -> list[str] | None:
    """Return the labels from lowest to highest if they plainly have an order, and there are three or more."""
    levels = sorted(set(labels))
    if len(levels) < 3:
        return None
    named, may_be_unordered = re.search(_SAYS_ORDER, column), re.search(_SAYS_NO_ORDER, column)
    readers: list[Callable[[str], Key | None]] = [
        _band,
        _stage if named or not may_be_unordered else _named_stage,
    ]
    readers += [_numbered(prefix) for prefix in ("f", "[pc]?t", "[pc]?n", *(["[gs]?"] if named else []))]
    readers += [_among(words) for words in _WORDS]
    for read in readers:
        keys = {level: read(level.strip().lower()) for level in levels}
        if None not in keys.values():
            return natsorted(levels, key=keys.__getitem__)
    return None


def without_unassessed(labels: pd.Series) -> pd.Series:
    """Blank Stage X, TX, NX and GX, which mean that it could not be assessed, if the rest have an order."""
    assessed = labels.mask(labels.astype("string").str.fullmatch(_UNASSESSED).fillna(False).astype(bool))
    is_graded = assessed.count() < labels.count() and recognised_order(assessed.dropna(), str(labels.name))
    return assessed if is_graded else labels


def _band(label: str) -> Key | None:
    """Read 20-29, <20 or 70+."""
    number = r"(\d+\.?\d*)"
    found = re.fullmatch(
        rf"(?:([<≤])|[>≥])=?\s*{number}.*|{number}\s*(?:\+|(?:-|–|to)\s*\d+\.?\d*)\D*", label
    )
    return None if found is None else (float(found[2] or found[3]), "" if found[1] else "from")


def _stage(label: str) -> Key | None:
    """Read IIb, or anything that `_named_stage` does."""
    found = re.fullmatch(r"(0|iv|v|i{1,3})\s*([a-c]?\d?)", label)
    return _named_stage(label) if found is None else (_ROMAN[found[1]], found[2])


def _named_stage(label: str) -> Key | None:
    """Read Stage IIb or WHO grade 3."""
    found = re.fullmatch(
        r"(?:who |figo |ajcc )?(?:stage|grade|who)[\s_]*(\d|iv|v|i{1,3})\s*([a-c]?\d?)", label
    )
    return None if found is None else (float(_ROMAN.get(found[1], found[1])), found[2])


def _numbered(prefix: str) -> Callable[[str], Key | None]:
    def read(label: str) -> Key | None:
        found = re.fullmatch(rf"{prefix}([0-6])([a-c]?)", label)
        return None if found is None else (int(found[1]), found[2])

    return read


def _among(words: tuple[str, ...]) -> Callable[[str], Key | None]:
    return lambda label: (words.index(label), "") if label in words else None
