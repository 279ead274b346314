"""What is particular to the programs that write one file per sample."""

import re
from pathlib import PurePath
from typing import NamedTuple

from bulkrna.errors import InputError, some

STAR_COLUMNS = ["gene_id", "unstranded", "forward", "reverse"]
# For each program, the columns that all describe one sample, with their units. The first is the default.
_PROGRAMS = {
    "STAR": dict.fromkeys(STAR_COLUMNS[1:], "counts"),
    "GDC": dict.fromkeys(["unstranded", "stranded_first", "stranded_second"], "counts")
    | {"tpm_unstranded": "tpm", "fpkm_unstranded": "fpkm", "fpkm_uq_unstranded": "fpkm"},
    "RSEM": {"expected_count": "counts", "tpm": "tpm", "fpkm": "fpkm"},
    "salmon": {"numreads": "counts", "tpm": "tpm"},
    "kallisto": {"est_counts": "counts", "tpm": "tpm"},
    "StringTie": {"tpm": "tpm", "fpkm": "fpkm"},
}
# Headings of a lone column of values that say what it holds, and not whose it is.
_UNNAMED_VALUES = dict.fromkeys(["count", "counts", "reads", "raw_count", "read_count"], "counts")
_UNNAMED_VALUES |= {"tpm": "tpm", "cpm": "cpm", "fpkm": "fpkm", "rpkm": "fpkm"}
_NO_NAME = ("", "x", "value", "expression")

_FILE_ENDING = re.compile(
    r"([._-]?(ReadsPerGene|Aligned|accepted_hits)|[._-](out|tab|tsv|csv|txt|gct|sf|xlsx|parquet|gz|bz2|zst|bam"
    r"|sam|cram|fastq|fq|sortedByCoord|sorted|markdup|dedup|genes?|isoforms|results|quant|abundance|htseq"
    r"|featureCounts|counts?|reads|tpm|rna_seq|augmented_star|star))+$",
    re.IGNORECASE,
)
_FIXED_FILE_NAMES = ("", "quant", "abundance", "counts", "count", "htseq", "genes", "featurecounts")


class OneSample(NamedTuple):
    """The column to read from a file about one sample, and its unit if known."""

    column: int
    unit: str | None


def find_program_column(source: str, names: list[str], layer: str | None) -> OneSample | None:
    """Recognise a program by its columns, and pick its counts or the column that `layer` names."""
    lowered = [name.lower().replace(" ", "_") for name in names]
    for program, units in _PROGRAMS.items():
        if set(list(units)[:3]) <= set(lowered):
            offered = [name for name in units if name in lowered]
            chosen = (layer or offered[0]).lower()
            if chosen not in offered:
                raise InputError(f"{source}: {program} has no {layer!r}; pass --layer as {some(offered, 6)}.")
            return OneSample(lowered.index(chosen), units[chosen])
    return None


def lone_column(column: int, name: str) -> OneSample | None:
    """Describe a table's only column of values, unless its heading is a sample's name."""
    name = name.lower()
    return OneSample(column, _UNNAMED_VALUES.get(name)) if name in (*_UNNAMED_VALUES, *_NO_NAME) else None


def sample_name(path: str | PurePath) -> str:
    """Name a sample after its file, without the endings that programs add, or else after its folder."""
    *folders, file = re.split(r"[/\\]", str(path))
    stem = _FILE_ENDING.sub("", file)
    return folders[-1] if folders and stem.lower() in _FIXED_FILE_NAMES else stem or file
