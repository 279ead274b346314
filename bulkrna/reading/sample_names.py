"""Pairing the names that samples have in the data with those in a sheet."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations

from bulkrna.reading.file_names import sample_name
from bulkrna.reading.labels import tidy

_FILE = re.compile(r".*[/\\].*|.*\.(bam|sam|cram|gz|tsv|txt|tab)", re.IGNORECASE)
# Illumina numbers a run's samples S1, S2 and so on, whatever their owners call them.
_SEQUENCER_ENDING = re.compile(r"_S\d+_(L\d{3}|R[12]).*")
_MOST_WORDS = 24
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
        pairs |= _sole_pairs(
            (name, other) for name in ours for key in spellings(name, False) for other in holders.get(key, ())
        )
    if pairs:  # beside names that match in full, S3 and S3_rerun are two samples
        return pairs
    within_theirs = _sole_pairs((name, other) for other, name in _contained(theirs, ours))
    found = within_theirs or _sole_pairs(_contained(ours, theirs))
    # A naming scheme holds for all; a few such pairs are chance.
    return found if len(found) >= 0.8 * min(len(ours), len(theirs)) else {}


def ids_within(names: Iterable[str], ids: Iterable[str]) -> dict[str, str]:
    """Map each name that holds exactly one of the ids, as `P7_week2` holds `P7`, to that id."""
    found = defaultdict(list)
    for name, id_ in _contained(names, ids):
        found[name].append(id_)
    return {name: held[0] for name, held in found.items() if len(held) == 1}


def _sole_pairs(claims: Iterable[tuple[str, str]]) -> dict[str, str]:
    distinct = set(claims)
    ours, theirs = Counter(name for name, _ in distinct), Counter(other for _, other in distinct)
    return {name: other for name, other in distinct if ours[name] == theirs[other] == 1}


def _contained(longer: Iterable[str], shorter: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield each longer name with the shorter ones that stand in it as whole words, and in no other such."""
    by_words = defaultdict(list)
    for name in shorter:
        # A short number within a name is a lane, a day or a replicate.
        if not re.fullmatch(r"\d{0,2}", key := _loose(name)):
            by_words[key].append(name)
    for name in longer if by_words else ():
        words = _loose(_SEQUENCER_ENDING.sub("", name)).split(".")[:_MOST_WORDS]
        runs = (".".join(words[start:end]) for start, end in combinations(range(len(words) + 1), 2))
        held = [run for run in runs if run in by_words]
        for run in held:
            if not any(run != other and f".{run}." in f".{other}." for other in held):
                yield from ((name, short) for short in by_words[run])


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
