"""Headings that say what was measured, as in `TPM`, `S1_count` or `FPKM.S1`, and choosing among them."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from bulkrna.cohort.metadata import squash
from bulkrna.errors import InputError, some

# The known formats: the words by which programs head their values, with the unit, the preferred first.
# An underscore stands for any separator or none. Without a unit, it is told from the values.
_MEASURES: dict[str, str | None] = {
    # featureCounts, HTSeq, RSEM, kallisto, salmon, Firehose, NanoString, vendors
    "(raw_)?(read_|expected_|est_|gene_)?counts?|total_counts|"
    "(raw_|num_|total_gene_)?reads|raw(_frags)?": "counts",
    "unstranded": "counts",  # STAR, GDC
    "": None,  # a sample's bare name, beside its other measures
    "tpm(_unstranded)?": "tpm",
    "[fr]pkm(_unstranded)?": "fpkm",  # Cufflinks, Cuffdiff, Ballgown
    "[cr]pm": "cpm",
    "(normali[sz]ed|norm)_(read_)?counts?|normali[sz]ed|scaled_estimate": None,  # DESeq2, Firehose
    "log(2|10)?_([ct]pm|[fr]pkm|counts?)|vst|rlog": None,
    "(avg_)?signal|intensity|expression|value": None,  # Illumina, Affymetrix
    "forward|reverse|stranded_(first|second)|unique_(gene_reads|counts)": "counts",  # STAR, GDC, CLC
    "fpkm_uq(_unstranded)?": "fpkm",
}
# What programs write about each sample that is not its expression.
_BESIDE = (
    "conf_(lo|hi)|ci_(lower|upper)(_bound)?|status|(abs_)?call|detection(_p_val(ue)?)?|coverage"
    "|(eff(ective)?_)?length|median_length_normalized|bead_std(err|ev)|(avg_)?nbeads|transcript_id"
    "|count_(variance|(uncertainty|dispersion)_var)"
)
_WORDS = {re.compile(words.replace("_", r"[\W_]*"), re.I): unit for words, unit in _MEASURES.items()}
_ANY = "|".join([*filter(None, _MEASURES), _BESIDE]).replace("_", r"[\W_]*")
_HEADINGS = [
    re.compile(form, re.I)
    for form in (
        rf"(?P<sample>)(?P<measure>{_ANY})",
        rf"(?P<sample>.+?)(?:[\s_.:|(\[]+|(?<=\w)-|\s-\s)(?P<measure>{_ANY})[)\]]?",
        rf"(?P<measure>{_ANY})[\s_.:|(\[-]+(?P<sample>.+?)[)\]]?",
    )
]
_LARGEST_LOG = 30


class Heading(NamedTuple):
    """A heading's two parts, of which either may be empty."""

    sample: str
    measure: str


class Choice(NamedTuple):
    """The columns of one measure, each with its sample's name, and their unit if the headings say it."""

    samples: dict[int, str]
    unit: str | None


@lru_cache(maxsize=2**15)
def split_heading(name: str) -> Heading:
    found = next(filter(None, (form.fullmatch(name) for form in _HEADINGS)), None)
    return Heading(found["sample"], found["measure"]) if found else Heading(name, "")


def is_measure(name: str) -> bool:
    """Say whether a heading says what its column holds, and not whose it is."""
    return bool(name) and not split_heading(name).sample


def is_expression(measure: str) -> bool:
    return _rank(measure) < len(_WORDS)


def choose_measure(source: str, measures: list[str], layer: str | None) -> str:
    """Return the measure that `layer` names by its word or its unit, or else the preferred one."""
    offered = sorted(filter(is_expression, measures), key=_rank)
    if layer is None:
        return offered[0]
    named = [name for name in measures if squash(name) == squash(layer)]
    if chosen := named or [name for name in offered if unit_of_measure(name) == layer.lower()]:
        return chosen[0]
    choices = some(filter(None, sorted(measures, key=_rank)), 8)
    raise InputError(f"{source}: there is no {layer!r}; pass --layer as one of {choices}.")


def unit_of_measure(measure: str) -> str | None:
    return next((unit for words, unit in _WORDS.items() if words.fullmatch(measure)), None)


def choose_block(source: str, names: dict[int, str], layer: str | None, n_listed: int) -> Choice | None:
    """Choose one measure's columns, or return None if the table has but one column for each sample.

    Args:
        source: The file, for messages.
        names: The headings of the columns that may be samples.
        layer: The measure that the user asked for.
        n_listed: How many of the headings the sample sheet lists as samples.
    """
    blocks: dict[str, dict[int, str]] = defaultdict(dict)
    for at, name in names.items():
        sample, measure = split_heading(name)
        blocks[measure.lower()][at] = sample
    named = {sample for measure, block in blocks.items() if measure for sample in block.values()}
    # Bare names are a block only if they are those samples again: RAW_1 beside BMDM_1 is a cell line.
    bare = blocks.pop("", {})
    if 2 * len(named & set(bare.values())) > len(named):
        blocks[""] = {at: name for at, name in bare.items() if name in named}
    largest = max(map(len, blocks.values()), default=0)
    measures = [measure for measure, block in blocks.items() if 2 * len(block) > largest]
    is_grid = len(measures) > 1 and ("" in measures or len(bare) < 2 * largest) and n_listed <= largest
    if not any(map(is_expression, measures)) or not (is_grid or layer):
        return None
    chosen = choose_measure(source, measures, layer)
    return Choice(blocks[chosen], unit_of_measure(chosen))


def counts_of_pairs(names: dict[int, str], is_whole: Callable[[int], bool]) -> Choice | None:
    """Find samples that stand twice under any words, once in whole numbers and once not; keep the former."""
    if len(names) % 2 or len(names) < 4:
        return None
    whole = {at: name for at, name in names.items() if is_whole(at)}
    others = [name for at, name in names.items() if at not in whole]
    if len(whole) != len(others):
        return None
    shared = [
        frozenset(re.split(r"[\W_]+", one)) & frozenset(re.split(r"[\W_]+", other))
        for one, other in zip(whole.values(), others, strict=True)
    ]
    # A_1 and B_1 share only a replicate's number, and may be two batches counted differently.
    paired = len(set(shared)) == len(shared) and not any("".join(words).isdecimal() for words in shared)
    return Choice(whole, None) if paired and all(shared) else None


def stated_by_all(names: list[str], largest: float) -> str | None:
    """Return the unit that every heading gives, unless the values are small enough to be its logarithms."""
    units = {unit_of_measure(split_heading(name).measure) for name in names}
    return units.pop() if len(units) == 1 and largest > _LARGEST_LOG else None


@lru_cache
def _rank(measure: str) -> int:
    return next((at for at, words in enumerate(_WORDS) if words.fullmatch(measure)), len(_WORDS))
