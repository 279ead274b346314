"""The ways in which a sample sheet, or the samples' names, might group samples by donor."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bulkrna.cohort.donors.headings import names_a_setting, setting_columns
from bulkrna.cohort.metadata import as_labels

FEWEST_GROUPS = 5
_LARGEST_SHARE = 0.4
# A column with this share of distinct values holds names of samples, such as GEO's titles.
_SHARE_DISTINCT = 0.9
_ROWS_INSPECTED = 50
_UNIT = r"\s?(?:h|hrs?|min|dpi|[muµn]M|[muµn]g|Gy)(?![^\W_])"

_FIELD, _GAP = r"[^\W_]+", r"[\W_]+"
# Saved models hold hashes of these patterns, so one that is reworded no longer recognises its donors.
BARCODE = r"(?i)^(TCGA.\w{2}.[^\W_]{4}|TARGET.\d{2}.[^\W_]{6}|GTEX.[^\W_]{4,5})(?![^\W_])"
STARTS = (
    BARCODE,
    *(rf"^({_FIELD}(?:{_GAP}{_FIELD}){{{count}}}){_GAP}" for count in range(6)),
    # For names of varying length, and for those without separators, such as P01a and P01T0.
    rf"^(.*[^\W_]){_GAP}{_FIELD}$",
    rf"^(\D*\d+)(?!{_UNIT})\D",
    rf"^(.*\d)(?!{_UNIT})\D+\d*$",
)
PARTS = (
    *STARTS,
    *(rf"^(?:{_FIELD}{_GAP}){{{count}}}({_FIELD})" for count in range(1, 7)),
    *(rf"^(?:{_FIELD}{_GAP}){{{count}}}(.+)" for count in (1, 2)),
    r"^(.*[^\W\d_])\d+$",
)


@dataclass(frozen=True)
class Source:
    """Where ids stand.

    Attributes:
        column: A column, or None for the samples' names.
        pattern: A regular expression that takes the id out of what stands there, or None for all of it.
    """

    column: str | None
    pattern: str | None = None

    def ids(self, obs: pd.DataFrame) -> pd.Series:
        """Return each sample's id, or NaN."""
        text = (
            pd.Series(obs.index.astype(str), obs.index)
            if self.column is None
            else as_labels(obs[self.column])
        )
        return text if self.pattern is None else text.astype(object).str.extract(self.pattern, expand=False)


def candidates(obs: pd.DataFrame, skipped: Collection[str]) -> dict[Source, np.ndarray]:
    """Return the distinct groupings, finest first, as `codes_of` gives them.

    Args:
        obs: The sample sheet.
        skipped: Columns that are not themselves candidates, though parts of their values may be.
    """
    settings = setting_columns(obs)
    columns = [name for name in obs if name not in settings and not _is_measurement(obs[name])]
    titles = [
        name
        for name in columns
        if not pd.api.types.is_numeric_dtype(obs[name]) and obs[name].nunique() >= _SHARE_DISTINCT * len(obs)
    ]
    some = obs.iloc[:: -(-len(obs) // _ROWS_INSPECTED)]
    parts = [Source(name, pattern) for name in [None, *titles] for pattern in PARTS]
    # Of equal groupings the first is kept: a column says more to a reader than a part of the names.
    sources = [Source(name) for name in columns if name not in skipped]
    sources += [source for source in parts if may_name_donors(source.ids(some))]
    distinct: dict[bytes, tuple[Source, np.ndarray]] = {}
    for source in sources:
        code_n = codes_of(source.ids(obs))
        sizes = np.bincount(code_n[code_n >= 0])
        if len(sizes) >= FEWEST_GROUPS and 1 < sizes.max() <= _LARGEST_SHARE * len(obs):
            distinct.setdefault(code_n.tobytes(), (source, code_n))
    return dict(sorted(distinct.values(), key=lambda each: -count_groups(each[1])))


def codes_of(ids: pd.Series) -> np.ndarray:
    """Number ids in the order of their first appearance, whatever their case. A blank gets -1."""
    return pd.factorize(ids.map(str.casefold, na_action="ignore"))[0]


def count_groups(code_n: np.ndarray) -> int:
    """Count the groups, a sample without an id being one of its own."""
    return int(code_n.max() + 1 + np.count_nonzero(code_n < 0))


def may_name_donors(ids: pd.Series) -> bool:
    """Say whether there are ids, and most do not end in a setting, such as plate3, run_12 or 10uM."""
    settings = [
        names_a_setting(re.findall(r"[^\W\d_]+", id_)[-1:]) or bool(re.search(rf"\d{_UNIT}$", id_))
        for id_ in ids.dropna()
    ]
    return 2 * sum(settings) < len(settings)


def _is_measurement(values: pd.Series) -> bool:
    return pd.api.types.is_float_dtype(values) and bool((values.dropna() % 1 != 0).any())
