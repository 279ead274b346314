"""The name that a file gives to its one sample."""

import re
from pathlib import PurePath

_FILE_ENDING = re.compile(
    r"([._-]?(ReadsPerGene|Aligned|accepted_hits)|[._-](out|tab|tsv|csv|txt|gct|sf|xlsx|parquet|gz|bz2|zst|bam"
    r"|sam|cram|fastq|fq|sortedByCoord|sorted|markdup|dedup|genes?|isoforms|results|quant|abundance|htseq"
    r"|featureCounts|counts?|reads|tpm|rna_seq|augmented_star|star|xls|rcc|abund|fpkm|tracking|rsem))+$",
    re.IGNORECASE,
)
_FIXED_FILE_NAMES = ("", "quant", "abundance", "counts", "count", "htseq", "gene", "genes", "featurecounts")


def sample_name(path: str | PurePath) -> str:
    """Name a sample after its file, without the endings that programs add, or else after its folder."""
    *folders, file = re.split(r"[/\\]", str(path))
    stem = _FILE_ENDING.sub("", file)
    return folders[-1] if folders and stem.lower() in _FIXED_FILE_NAMES else stem or file


def distinct_names(paths: list[str]) -> list[str]:
    """Name samples after their files or, if those are all named alike, the nearest folders that differ."""
    names = [sample_name(path) for path in paths]
    levels = zip(*(PurePath(path).parts[-2::-1] for path in paths), strict=False)
    differing = (list(folders) for folders in levels if len(set(folders)) > 1)
    return names if len(set(names)) > 1 else next(differing, names)
