"""Gene identifiers: which names mean the same gene."""

from bulkrna.genes.matching import match_genes

__all__ = ["match_genes"]
