"""The words that head columns and rows which are not genes or samples."""

import re
from collections.abc import Iterable, Sequence

from bulkrna.cohort.metadata import squash
from bulkrna.genes.ids import ensembl_id
from bulkrna.genes.table import hgnc

_ID = "(id|ids|name|names|symbol|symbols|identifier|accession|barcode|number|no)"
_GENE = "(ensembl|ensg|entrez|ncbi|hgnc|hugo|mgi|external|gene|genes|feature|transcript|tx|probe|tracking)"
_SAMPLE = "(sample|samples|run|library|specimen|aliquot|gsm|geo|biosample)"
# These are matched against a name in lower case, with everything but letters and digits removed.
_GENE_HEADING = re.compile(rf"{_GENE}+(stable)?{_ID}?(version)?|symbol|targetid|idref|hybridizationref")
_SAMPLE_HEADING = re.compile(rf"{_SAMPLE}{_ID}?|barcode|sampid|filename")
_SYMBOL_HEADING = re.compile(r".*symbol|(external)?genename|description")
_TOTAL = r"(grand|row|col|column)?[ _]?(total|sum|mean|average)s?[ _]?(counts|reads)?|lib(rary)?[ _.]?size"
_LENGTH = r"(gene|exon|exonic|transcript|tx|eff|effective|mean|merged)?[ _]?(length|width)(bp|kb)?"
_GENE_ANNOTATION = re.compile(
    rf"{_TOTAL}|{_LENGTH}|(gene|chrom)?(start|end|stop)(position|pos|bp)?|chr|chrom|chromosome(name)?|seqnames?"
    r"|strand|(percent|pct)?gc(content|percent)?|(gene)?(bio)?type|description|locus|basemean|log2foldchange"
    r"|logfc|logcpm|lfcse|pvalue|padj|fdr"
)
_SUMMARY = re.compile(
    r"__.*|N_(unmapped|multimapping|noFeature|ambiguous)|Unassigned_.*"
    r"|no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique"
    rf"|{_TOTAL}|{_LENGTH}",
    re.IGNORECASE,
)
# Ensembl gives these names, which HGNC lacks, to families of RNA genes.
_GENE_FAMILIES = ("Metazoa_SRP", "Telomerase-vert", "Vault", "uc")
_METADATA_WORDS = frozenset(
    """age sex gender donor patient subject participant individual sample batch study cohort tissue site
    diagnosis disease condition group label class target outcome phenotype status response treatment stage
    grade score fold split bmi rin pmi weight height time visit survival event y""".split()  # noqa: SIM905
)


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


def describes_genes(name: str) -> bool:
    """Say whether a column of this name, among samples, is a fact about each gene, such as its length."""
    return heads_genes(name) or _GENE_ANNOTATION.fullmatch(squash(name)) is not None


def is_summary(name: str) -> bool:
    """Say whether a name, among genes or samples, marks a total, a length or unassigned reads."""
    return _SUMMARY.fullmatch(name) is not None


def find_metadata(names: Sequence[str], sheet_columns: Iterable[str]) -> list[int]:
    """Find which of a table's supposed genes are facts about samples, such as `age`.

    Taken for a gene, such a column would hand the label to the model.
    """
    words = _METADATA_WORDS | {squash(column) for column in sheet_columns}
    wordy = {at for at, name in enumerate(names) if name != name.upper() and not ensembl_id(name)}
    wordy -= {at for at in wordy if names[at] in _GENE_FAMILIES}
    found = {at for at, name in enumerate(names) if name.lower() in words}
    phrases = {at for at, name in enumerate(names) if "_" in name or " " in name}
    found |= {
        at for at in wordy | phrases if not words.isdisjoint([squash(names[at]), *_words_of(names[at])])
    }
    if 2 * len(wordy) < len(names):
        # Among ids in capitals, a word at either end of the table was added to it.
        for edge in (range(len(names)), reversed(range(len(names)))):
            for at in edge:
                if at not in found and (at not in wordy or re.search(r"\d", names[at])):
                    break
                found.add(at)
    found = {at for at in found if not is_summary(names[at])}
    return sorted(at for at in found if hgnc().find(names[at].upper(), depth=1) is None)


def _words_of(name: str) -> list[str]:
    # Digits stay with their word, since Rin1 and Bmi1 are genes.
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z\d]+|[A-Z\d]+", name) if len(word) > 2]
