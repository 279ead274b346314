"""Pairing the names that samples have in the data with those in a sheet."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from bulkrna.reading.labels import tidy
from bulkrna.reading.quantifiers import sample_name

_FILE = re.compile(r".*[/\\].*|.*\.(bam|sam|cram|gz|tsv|txt|tab)", re.IGNORECASE)
_ACCESSION = re.compile(r"(?<![a-z])(?:gsm|[sed]r[rx])\d+", re.IGNORECASE)


def pair_names(data: Iterable[str], sheet: Iterable[str]) -> dict[str, str]:
    """Map names in the data to names in the sheet, by ever looser spellings.

    Two names are paired only if, under one spelling, each is the other's sole counterpart.
    """
    ours, theirs = set(data), set(sheet) - {""}
    pairs = {name: name for name in ours & theirs}
    for spellings in _SPELLINGS:
        ours, theirs = ours - pairs.keys(), theirs - set(pairs.values())
        holders = defaultdict(set)
        for name in theirs if ours else ():
            for key in spellings(name, True):
                holders[key].add(name)
        claims = {
            name: set().union(*(holders.get(key, ()) for key in spellings(name, False))) for name in ours
        }
        claimants = defaultdict(list)
        for name, claimed in claims.items():
            for other in claimed:
                claimants[other].append(name)
        pairs |= {
            names[0]: other for other, names in claimants.items() if len(names) == 1 == len(claims[names[0]])
        }
    return pairs


def _as_r_writes(name: str) -> str:
    """Spell a name as R's make.names would, less the X that it puts before a digit."""
    return re.sub(r"^X(?=[\d._])", "", re.sub(r"\W", ".", tidy(name)))


def _loose(name: str) -> str:
    return re.sub(r"[._]+", ".", _as_r_writes(name.upper())).strip(".")


def _within_path(name: str, in_sheet: bool) -> list[str]:
    """List the folders of a path and the beginnings of its file's name, which may each be the sample."""
    if in_sheet or not _FILE.fullmatch(name):
        # A short number in a path is a lane or a replicate.
        return [_loose(name)] if in_sheet and not re.fullmatch(r"\d\d?", name) else []
    *folders, file = re.split(r"[/\\]", name)
    words = _loose(sample_name(file)).split(".")
    beginnings = [".".join(words[:end]) for end in range(1, len(words))]
    # R turns a path's slashes into dots, which leaves the file's name at the end.
    endings = [] if folders else [_loose(part) for part in _tails(sample_name(file))]
    return [*map(_loose, folders), *beginnings, *endings]


def _tails(name: str) -> list[str]:
    return [name[dot.end() :] for dot in re.finditer(r"\.", name)]


# Each takes a name and whether it is the sheet's, and lists the keys that it goes by.
_SPELLINGS: tuple[Callable[[str, bool], list[str]], ...] = (
    lambda name, _: [_as_r_writes(name)],
    lambda name, _: [_loose(name)],
    lambda name, _: [_loose(sample_name(name))],
    lambda name, in_sheet: [_loose(name.partition(",")[0] if in_sheet else name)],  # GEO titles
    lambda name, _: [accession.upper() for accession in _ACCESSION.findall(name)],
    _within_path,
    lambda name, _: [re.sub(r"^0+(?=\d+$)|\.0$", "", _as_r_writes(name))],  # a spreadsheet made 7 of 007
)
