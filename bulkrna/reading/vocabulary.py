"""The words that head columns and rows which are not genes or samples."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile

from bulkrna.cohort.metadata import spells_role, squash
from bulkrna.genes.ids import ensembl_id
from bulkrna.genes.table import hgnc

_ID = "(id|ids|name|names|symbol|symbols|identifier|accession|barcode|number|no)"
_GENE = "(ensembl|ensg|entrez|ncbi|hgnc|hugo|mgi|external|gene|genes|feature|transcript|tx|probe|tracking)"
_SAMPLE = "(sample|samples|run|library|specimen|aliquot|gsm|geo|biosample)"
# These are matched against a name in lower case, with everything but letters and digits removed.
_GENE_HEADING = re.compile(
    rf"{_GENE}+(stable|short|set)?{_ID}{{0,2}}(version)?|symbol|targetid|idref|(hybridization|compositeelement)ref"
)
_SAMPLE_HEADING = re.compile(rf"{_SAMPLE}{_ID}?|barcode|sampid|filename")
_SYMBOL_HEADING = re.compile(r".*symbol|(external)?gene(short)?name|description")
_TOTAL = r"(grand|row|col|column)?[ _]?(total|sum|mean|average)s?[ _]?(counts|reads)?|lib(rary)?[ _.]?size"
_LENGTH = r"(gene|exon|exonic|transcript|tx|eff|effective|mean|merged)?[ _]?(length|width)(bp|kb)?"
# An annotation's heading is made of these facts and qualifiers alone, or holds a word that no sample does.
_FACT = (
    "(total|sum|mean|average|avg|median|min|max|sd|std|cv|var(iance)?|len(gth)?|width|size|start|end|stop"
    "|pos(ition)?(?<!^pos)|chr(om)?|seqnames?|strand|gc|type|description|locus|location|exons?|rank|stat(istic)?"
    "|score|fc|lfc|ratio|log(2|10)?cpm|dispersion|pvalue|padj|fdr|isopct|taxid|taxon|unnamed\\d+|index)"
)
_QUALIFIER = (
    rf"({_GENE}|{_ID}|row|grand|lib(rary)?|counts?|reads|expr(ession)?|exonic|eff(ective)?|merged|cds|utr|bp|kb"
    r"|percent(age)?|pct|content|num|of|test|wald|[tzf](?=stat|score))"
)
_GENE_FACT = re.compile(rf"{_QUALIFIER}*{_FACT}({_QUALIFIER}|{_FACT})*")
_NEVER_A_SAMPLE = re.compile(
    r"entrez|ncbigene|geneid|chromosome|biotype|foldchange|log\d*(fc|ratio|p$|pval|fdr)|lfcse|basemean|aveexpr"
    r"|stdev|stderr"
)
_GROUP_SUMMARY = re.compile(r"(.*[\W_])?(mean|average|avg|median)([\W_]\D*)?|.+[\W_](sum|sem|ci|fc)", re.I)
_P_VALUE = re.compile(r"p(val|adj)|adjp|qval|svalue|fdr|fwer|bonferroni|prob|^p$")
# Statistics named as samples might be, each with the headings of the program that writes it.
_SHORT_STATISTICS = {
    "t": {"aveexpr", "adjpval"},  # limma
    "b": {"aveexpr", "adjpval"},
    "f": {"aveexpr", "logcpm"},  # and edgeR
    "lr": {"logcpm"},
}
_SUMMARY = re.compile(
    r"__.*|N_(unmapped|multimapping|noFeature|ambiguous)|Unassigned_.*"
    r"|no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique"
    rf"|{_TOTAL}|{_LENGTH}",
    re.IGNORECASE,
)
_NON_GENE = re.compile(rf"{_SUMMARY.pattern}|(?-i:(POS|NEG)_[A-H])(\([\d.]+\))?", re.IGNORECASE)  # NanoString
# Ensembl gives these names, which HGNC lacks, to families of RNA genes.
_GENE_FAMILIES = ("Metazoa_SRP", "Telomerase-vert", "Vault", "uc")
_WORM_GENE = re.compile(r"[a-z]{3,4}-\d+(\.\d+)?")
_METADATA_WORDS = frozenset(
    """age sex gender donor patient subject participant individual sample batch study cohort tissue site
    diagnosis disease condition group label class target outcome phenotype status response treatment stage
    grade score fold split bmi rin pmi weight height time visit survival event""".split()  # noqa: SIM905
)
_ALSO_GENES = ("rin", "pmi")  # of flies and plants


def heads_genes(name: str) -> bool:
    """Say whether a column of this name holds gene ids."""
    return _GENE_HEADING.fullmatch(squash(name)) is not None


def heads_samples(name: str) -> bool:
    """Say whether a column of this name holds sample names."""
    return _SAMPLE_HEADING.fullmatch(squash(name)) is not None


def heads_ids(name: str) -> bool:
    """Say whether a column of this name holds the names of the rows, whatever they are."""
    return heads_genes(name) or heads_samples(name) or squash(name) in {"id", "name", "rownames"}


def heads_symbols(name: str) -> bool:
    """Say whether a column of this name, beside gene ids, holds their symbols."""
    return _SYMBOL_HEADING.fullmatch(squash(name)) is not None


def heads_owners(name: str) -> bool:
    """Say whether a column of this name says whose each row is: a sample's or a donor's."""
    return heads_samples(name) or spells_role(name, "donor")


@lru_cache(maxsize=2**15)
def describes_genes(name: str) -> bool:
    """Say whether a column of this name, among samples, is a fact about each gene, such as its length."""
    key = squash(name)
    is_fact = _GENE_FACT.fullmatch(key) or _NEVER_A_SAMPLE.search(key)
    is_summary = _GROUP_SUMMARY.fullmatch(name) and "signal" not in key
    return heads_genes(name) or bool(is_fact or is_summary)


def mentions_p_value(name: str) -> bool:
    return _P_VALUE.search(squash(name)) is not None


def is_statistic(name: str, neighbours: Iterable[str], squashed_headings: set[str]) -> bool:
    """Say whether a heading such as `t` is a test statistic: it stands among those of its program."""
    companions = _SHORT_STATISTICS.get(name.lower(), set())
    return bool(companions & squashed_headings and {*companions, "pvalue"} & set(map(squash, neighbours)))


def is_summary(name: str) -> bool:
    """Say whether a name, among genes or samples, marks a total, a length or unassigned reads."""
    return _SUMMARY.fullmatch(name) is not None


def is_non_gene(name: str) -> bool:
    """Say whether a name, among genes, marks a summary or an instrument's own control."""
    return not name.startswith("ENS") and _NON_GENE.fullmatch(name) is not None


def find_metadata(
    names: Sequence[str], sheet_columns: Iterable[str], *, in_columns: bool = False
) -> list[int]:
    """Find which of a table's supposed genes are facts about samples, such as `age`.

    Taken for a gene, such a column would hand the label to the model. A usual word counts wherever it stands.
    A name that could also be a gene's counts only at either end, where people add labels.

    Args:
        names: The supposed genes, in order.
        sheet_columns: The sample sheet's headings.
        in_columns: The names head columns, where `y` is the usual name of a label.
    """
    words = _METADATA_WORDS | {key for key in map(squash, sheet_columns) if len(key) > 1}
    unsure = [(at, name) for at, name in enumerate(names) if not name.startswith("ENS")]
    wordy = {at for at, name in unsure if name != name.upper() and not ensembl_id(name)}
    in_capitals = 2 * len(wordy) < len(names)
    wordy -= {at for at in wordy if names[at] in _GENE_FAMILIES or _WORM_GENE.fullmatch(names[at])}
    phrases = {at for at, name in unsure if "_" in name or " " in name}
    spelled = {at for at, name in unsure if name.lower() in words}
    spelled |= {at for at in wordy | phrases if squash(names[at]) in words}
    mentioned = {at for at in wordy | phrases if not words.isdisjoint(_words_of(names[at]))}
    if 2 * sum(" " in names[at] for at in wordy) > len(names):
        mentioned.clear()  # the genes go by descriptions, such as "stress response protein"
    found = (
        spelled | mentioned if in_capitals else {at for at in spelled if names[at].lower() not in _ALSO_GENES}
    )

    def is_added(at: int) -> bool:
        if names[at].lower() == "y":
            return in_columns and in_capitals
        # Among ids in capitals, any word was added to the table.
        return (
            at in spelled
            or at in mentioned
            or (in_capitals and at in wordy and not re.search(r"\d", names[at]))
        )

    for end in (range(len(names)), reversed(range(len(names)))):
        found.update(takewhile(is_added, end))
    found = {at for at in found if not is_summary(names[at])}
    return sorted(at for at in found if hgnc().find(names[at].upper(), depth=1) is None)


def _words_of(name: str) -> list[str]:
    # Digits stay with their word, since Rin1 and Bmi1 are genes.
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z\d]+|[A-Z\d]+", name) if len(word) > 2]
