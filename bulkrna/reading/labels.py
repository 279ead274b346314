"""Cleaning sample metadata, so that a sheet as typed equals the tidy one."""

import logging
import re
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd

from bulkrna.cohort.metadata import find_columns, is_missing, squash
from bulkrna.errors import some
from bulkrna.reading.numbers import AmbiguousNumberError, find_decimal, plain_number
from bulkrna.reading.vocabulary import heads_ids, heads_owners

logger = logging.getLogger(__name__)

_SEXES = dict.fromkeys(["male", "m", "man", "men", "boy", "xy", "males"], "male")
_SEXES |= dict.fromkeys(["female", "f", "woman", "women", "w", "girl", "xx", "females"], "female")
_BLANK_AMONG_NUMBERS = {"-", "–", "—", "none", "nd", "n.d."}
_ID_NAME = re.compile(r"(.*[\W_])?(?i:id|ids|barcode|accession)|.*[a-z](ID|Id)")
_CASE_MATTERS = re.compile("genotype|allele|haplotype")
_FULL_WIDTH_NUMBER = re.compile("[０-９．－]+")
_PLAIN_PUNCTUATION = str.maketrans("‘’“”–—", "''\"\"--")
_MOST_EXACT_DIGITS = 15


def standard_sex(text: str) -> str | None:
    """Return "male" or "female" for the usual spellings of them, and None for anything else."""
    return _SEXES.get(_folded(text).strip(" ."))


def clean_metadata(obs: pd.DataFrame, decimal: str | None = None, delimiter: str = ",") -> pd.DataFrame:
    """Return the metadata with tidy labels as categories, numbers as numbers, and ids as text.

    Args:
        obs: One row per sample. Columns that are not text are left as they are.
        decimal: The decimal mark, if the user named it.
        delimiter: The delimiter of the file it came from, which hints at the decimal mark.
    """
    obs = obs.set_axis([tidy(str(name)) for name in obs.columns], axis=1)
    sexes = find_columns(obs, "sex")
    cleaned = {}
    for name, column in obs.items():
        if not (pd.api.types.is_string_dtype(column.dtype) or isinstance(column.dtype, pd.CategoricalDtype)):
            cleaned[name] = column.array
            continue
        codes, distinct = pd.factorize(column)
        labels = [None if is_missing(label := tidy(str(value))) else label for value in distinct]
        # Categories stay categories, though they be numbers: someone chose that.
        if not holds_ids(name) and not isinstance(column.dtype, pd.CategoricalDtype):
            labels, numbers = _read_numbers(name, labels, decimal, delimiter)
            if numbers is not None:
                values = np.append(numbers, np.nan)[codes]
                cleaned[name] = values.astype(np.int64) if _all_whole(values) else values
                continue
        if name in sexes or _spells_sex(name):
            labels = [label and (standard_sex(label) or label) for label in labels]
        if not _CASE_MATTERS.search(squash(name)):
            labels = _merge_case(name, labels, np.bincount(codes[codes >= 0]))
        unchanged = isinstance(column.dtype, pd.CategoricalDtype) and labels == list(map(str, distinct))
        cleaned[name] = (
            column.array if unchanged else pd.Categorical(np.array([*labels, None], object)[codes])
        )
    return pd.DataFrame(cleaned, index=obs.index.rename(None))


def holds_ids(name: str) -> bool:
    """Say whether a column of this name identifies samples or donors, and so is text whatever it holds."""
    return heads_ids(name) or heads_owners(name) or _ID_NAME.fullmatch(name) is not None


def tidy(text: str) -> str:
    """Remove stray spaces, visible or not, and write each accented letter one way."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\ufeff", "")
    return " ".join(text.split())


def _folded(text: str) -> str:
    """Spell text without regard to letter case, full-width characters or a word processor's punctuation."""
    return unicodedata.normalize("NFKC", text).translate(_PLAIN_PUNCTUATION).casefold()


def _spells_sex(name: str) -> bool:
    return re.search(r"(^|[\W_])(sex|gender)([\W_]|$)", name.lower()) is not None


def _all_whole(values: np.ndarray) -> bool:
    return bool(np.all((np.abs(values) < 10**_MOST_EXACT_DIGITS) & (values == np.round(values))))


def _read_numbers(
    name: str, labels: list[str | None], decimal: str | None, delimiter: str
) -> tuple[list[str | None], np.ndarray | None]:
    """Return the labels with decimal points for commas, and their values if all are numbers."""
    labels = [_folded(label) if label and _FULL_WIDTH_NUMBER.fullmatch(label) else label for label in labels]
    present = [label for label in labels if label and label.lower() not in _BLANK_AMONG_NUMBERS]
    # 007 is a name, and so is a number too long to survive as a float.
    if any(re.fullmatch(rf"0\d+|\d{{{_MOST_EXACT_DIGITS + 1},}}", label) for label in present):
        return labels, None
    try:
        decimal = decimal or find_decimal(present, delimiter) or "."
    except AmbiguousNumberError as error:
        logger.warning("Kept %r as text, as %r can be read two ways; --decimal settles it.", name, str(error))
        return labels, None
    plain = {label: number for label in present if (number := plain_number(label, decimal))}
    if len(plain) == len(set(present)) and (present or not any(labels)):
        return labels, np.array([float(plain.get(label or "", "nan")) for label in labels])
    mostly_numbers = 2 * len(plain) > len(present)
    return ([label and plain.get(label, label) for label in labels] if mostly_numbers else labels), None


def _merge_case(name: str, labels: list[str | None], counts: np.ndarray) -> list[str | None]:
    """Write labels that differ only in letter case in their commonest way."""
    spellings: Counter[str] = Counter()
    for label, count in zip(labels, counts, strict=True):
        if label:
            spellings[label] += count
    chosen: dict[str, str] = {}
    for label in sorted(spellings, key=lambda label: (-spellings[label], label)):
        chosen.setdefault(_folded(label), label)
    if rare := sorted(spellings.keys() - set(chosen.values())):
        into = [chosen[_folded(label)] for label in rare]
        logger.info(
            "In %r, read %s as %s: they are one word, typed differently.", name, some(rare), some(into)
        )
    return [label and chosen[_folded(label)] for label in labels]
