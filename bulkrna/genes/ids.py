"""What can be told from the spelling of a gene id, without any table."""

import re
from collections import Counter
from collections.abc import Iterable

# The version and whatever follows it: ENSG00000000003.14, ENSG00000000003.14_TSPAN6, ENSG00000000003|TSPAN6.
_ENSEMBL = re.compile(r"(?:gene[:-])?(ENS[A-Z]{0,6}[GT]\d{11})(?:\.\d+)?(?:[_|: ].*)?", re.IGNORECASE)
_SYMBOL_THEN_ENSEMBL = re.compile(r".+[_|: (](ENS[A-Z]{0,6}G\d{11})(?:\.\d+)?\)?")
# The group is the name to go by. Where a symbol is lost, as in "?|7157", that is the number.
_DECORATED = re.compile(
    r"\? ?[|(](\d+)\)?"
    r"|(?:M?STRG\.\d+|XLOC_\d+|gene[:-][^|]+|\d+(?=\|\D))\|(.+)"  # an assembler's locus, then the symbol
    r"|(.+)(?:\|\d+(?:_calculated)?| \(\d+\)|\.\.\d+\.)"  # then an Entrez id: TCGA, DepMap, R
    r"|(?:gene[:-]|GeneID:)(.+)"  # the ID of a GFF3 file
    r"|(.+)\|\5"
)
_PROBE = re.compile(r".+_[as]t|ILMN_\d+|A_\d\d_P\d+|TC\w{8,10}\.(hg|mm)\.\d")
_RODENT_CASE = re.compile(r"[A-Z]\d*(?!orf)[a-z]")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(
    rf"\d\d?[-. ]+{_MONTH}(?:[- ]\d+)?|{_MONTH}-\d\d"
    r"|\d\d?[/.]\d\d?[/.]\d{2,4}|\d{4}-\d\d-\d\d(?: [\d:]+)?",
    re.IGNORECASE,
)


def ensembl_id(name: str) -> str | None:
    """The Ensembl id within a name, without its version or a ``_PAR_Y`` mark, or None."""
    found = _ENSEMBL.fullmatch(name) or _SYMBOL_THEN_ENSEMBL.fullmatch(name)
    return found[1].upper() if found else None


def plain_id(name: str) -> str:
    """One spelling for all the ways of writing an id.

    Only Ensembl ids lose their version, as symbols hold dots too (``CU104787.1``). Letter case is ignored,
    except that ``Actb`` is how rodent genes are written and must not pass for the human ``ACTB``.
    """
    name = name.strip()
    if name.isalnum() and name == name.upper():  # most names, and no pattern below would change them
        return name
    if ensembl := ensembl_id(name):
        return ensembl
    if decorated := _DECORATED.fullmatch(name):
        name = next(filter(None, decorated.groups()))
    return name if _RODENT_CASE.match(name) else name.upper()


def is_date(name: str) -> bool:
    """Whether a name is what a spreadsheet makes of symbols such as MARCH1 and SEPT7."""
    return _DATE.fullmatch(name) is not None


def is_probe(name: str) -> bool:
    """Whether a name is that of an Affymetrix, Illumina or Agilent probe."""
    return _PROBE.fullmatch(name) is not None


def id_type(names: Iterable[str]) -> str:
    """The commonest kind of id among the names, in words."""
    return Counter(map(_kind, names)).most_common(1)[0][0]


def _kind(name: str) -> str:
    if ensembl := ensembl_id(name):
        return "Ensembl transcript ids" if ensembl[-12] == "T" else "Ensembl ids"
    if name.isdigit():
        return "Entrez ids"
    return "array probe ids" if is_probe(name) else "symbols"
