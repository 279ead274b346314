"""Finding the rows of a sample sheet that describe each sample."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import mode

import pandas as pd

from bulkrna.cohort.metadata import find_columns, is_missing, spells_role, squash
from bulkrna.errors import InputError, some
from bulkrna.reading.file_names import sample_name
from bulkrna.reading.numbers import is_number
from bulkrna.reading.sample_names import ids_within, pair_names
from bulkrna.reading.vocabulary import heads_ids

# A barcode's groups name the donor, the sample, and its vial. R writes dots for the hyphens.
_BARCODES = [
    re.compile(pattern.replace("-", "[-._]"), re.IGNORECASE)
    for pattern in (
        r"(TCGA-\w\w-\w{4}|TARGET-\d\d-\w{6})(?:(-\d\d)([ABCDEFGH])?(?:-.*)?)?",
        r"(GTEX-[^\W_]{4,5})(?:(-\d{4}(?:-R\d+\w)?)(?:-SM.*)?)?",
    )
]


@dataclass(frozen=True)
class Match:
    """Which rows belong to which sample.

    Attributes:
        column: The sheet's column that names them.
        keys: For each row, the name it goes by.
        pairs: For each sample that was found, its rows' name. Several samples may share one.
        same_names: Each of those is the sample's own name, perhaps spelled differently.
    """

    column: str
    keys: pd.Series
    pairs: dict[str, str]
    same_names: bool = False

    @property
    def is_most(self) -> bool:
        return 2 * len(set(self.pairs.values())) > self.keys.nunique()


def match_rows(names: pd.DataFrame, table: pd.DataFrame, column: str | None, source: str) -> Match:
    """Match samples to rows through the first of their names that most of either side share.

    Args:
        names: For each sample, the names it goes by, its own first: also its file, or ids in other sheets.
        table: The sheet.
        column: The sheet's column of names, if the user gave it.
        source: The sheet's name, for messages.
    """
    groups = [[column]] if column is not None else _likely_columns(table, len(names))
    first = next(name for group in [*groups, table.columns] for name in group)
    best, donors = Match(first, table[first], {}), find_columns(table, "donor")
    for shared, heading, group in _attempts(names, groups):
        ours, is_own = names[heading].dropna(), heading == names.columns[0]
        # A donor's row may describe another of their samples, if the sheet names samples at all.
        names_samples = bool(best.pairs) and best.column not in donors
        if shared and names_samples:
            break
        usable = [name for name in group if is_own or not (names_samples and name in donors)]
        found = [
            _match(ours, table, name, shared and name in [*donors, column], is_own)
            for name in usable
            if is_own or _may_be_same_id(heading, ours, name)
        ]
        most = max((len(match.pairs) for match in found), default=0)
        leaders = [match for match in found if len(match.pairs) == most > len(best.pairs)]
        if len({_rows_of(match) for match in leaders}) > 1 and not _nested(leaders):
            columns = some(match.column for match in leaders)
            raise InputError(f"{source}: {columns} could each name the samples; pass --sample-column.")
        best = max(leaders, key=lambda match: match.keys.nunique(), default=best)
        is_enough = best.is_most or 2 * len(best.pairs) > len(names)
        if is_enough and (shared or len(best.pairs) == len(names) or best.column not in [*donors, column]):
            break
    if column is None and (finer := _finer_column(best, table)):
        return Match(finer, table[finer], {})
    return best


def donor_of_barcode(name: str) -> str | None:
    """Return the donor that a TCGA, TARGET or GTEx barcode names."""
    return next(iter(_levels(name)), None)


def _attempts(names: pd.DataFrame, groups: list[list[str]]) -> Iterator[tuple[bool, str, list[str]]]:
    """List the ways to match, the safest first. Only the later let a donor's id stand within a name."""
    yield from ((False, heading, group) for heading in names for group in groups)
    yield from ((True, names.columns[0], group) for group in groups)


def _likely_columns(table: pd.DataFrame, n_samples: int) -> list[list[str]]:
    """Return the columns headed as names, then the others that could hold them, then donors' ids."""
    donors = find_columns(table, "donor")
    headed = [name for name in table if heads_ids(name)]
    rest = [name for name in table if name not in headed + donors]
    varied = [
        name
        for name in rest
        if name == table.columns[0] or 2 * table[name].nunique() > min(len(table), n_samples)
    ]
    numbers = [name for name in varied if all(map(is_number, filter(None, table[name][:100])))]
    # Row numbers match samples named 1, 2, 3 whatever the order of the sheet, and so may ages or scores.
    numbering = [name for name in numbers if _numbers_rows(table[name])]
    codes = [name for name in numbers if table[name].is_unique and name not in numbering]
    others = [name for name in varied if name not in numbers or name in codes]
    groups = [
        headed,
        others,
        [name for name in donors if name not in headed],
        [] if headed else list(filter(None, numbering))[:1],
    ]
    # Barcodes cut to the donor would give a normal sample the row of its donor's tumour.
    depths = {name: len(_levels(max(table[name][:20], key=len))) for name in table}
    deepest = max(depths[name] for group in groups for name in group) if any(groups) else 0
    return [[name for name in group if depths[name] != 1 or deepest == 1] for group in groups]


def _match(ours: pd.Series, table: pd.DataFrame, column: str, shared: bool, is_own: bool) -> Match:
    keys = table[column].mask(table[column].map(is_missing))
    names, theirs = ours.unique(), keys.dropna().unique()
    if depth := _shared_depth(names, theirs):
        keys = keys.map(lambda name: _cut(name, depth), na_action="ignore")
        known = set(keys.dropna())
        pairs, is_own = {name: key for name in names if (key := _cut(name, depth)) in known}, False
    else:
        pairs = pair_names(names, theirs)
        if shared:
            pairs, is_own = ids_within(names, theirs) | pairs, False
    return Match(
        column, keys, {sample: pairs[name] for sample, name in ours.items() if name in pairs}, is_own
    )


def _shared_depth(ours: list[str], theirs: list[str]) -> int:
    """Return how many levels the barcodes on both sides reach, or 0 unless those on one side are longer."""
    sides = [[name for name in side if _levels(name)] for side in (ours, theirs)]
    if 2 * len(sides[0]) <= len(ours) or not sides[1] or not set(ours).isdisjoint(theirs):
        return 0
    if len({mode(map(len, side)) for side in sides}) == 1:
        return 0
    return min(mode(len(_levels(name)) for name in side) for side in sides)


def _levels(name: str) -> list[str]:
    found = next(filter(None, (pattern.fullmatch(name) for pattern in _BARCODES)), None)
    return [re.sub("[._]", "-", level).upper() for level in found.groups() if level] if found else []


def _cut(name: str, depth: int) -> str:
    return "".join(_levels(name)[:depth]) or name


def _finer_column(match: Match, table: pd.DataFrame) -> str | None:
    """Where `P1_normal` was taken for donor `P1`, return a column that says the row is about `P1_tumour`."""
    within = ids_within(match.pairs, set(match.pairs.values()))
    extended = [
        name for name, key in within.items() if squash(sample_name(name)) != squash(key) and not _levels(key)
    ]
    if not extended or match.column not in find_columns(table, "donor"):
        return None
    for name in table.columns.drop(match.column):
        longer = set(table[name]) - set(match.keys)
        if 2 * len(ids_within(longer, match.keys.dropna().unique())) > len(table):
            return name
    return None


def _may_be_same_id(heading: str, ours: pd.Series, column: str) -> bool:
    """Short numbers match by chance, so they must stand under the same heading in both places."""
    if not ours.str.fullmatch(r"\d{1,4}").any():
        return True
    return squash(heading) == squash(column) or all(spells_role(name, "donor") for name in (heading, column))


def _numbers_rows(column: pd.Series) -> bool:
    return any(list(column) == [str(start + at) for at in range(len(column))] for start in (0, 1))


def _rows_of(match: Match) -> frozenset[tuple[str, int]]:
    rows = match.keys.groupby(match.keys).indices
    return frozenset((sample, row) for sample, key in match.pairs.items() for row in rows[key])


def _nested(matches: list[Match]) -> bool:
    """Say whether one match's rows are among every other's, as a run's are among its sample's."""
    rows = sorted(map(_rows_of, matches), key=len)
    return all(rows[0] <= other for other in rows)
