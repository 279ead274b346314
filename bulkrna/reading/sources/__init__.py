"""Public data: GEO series, the IBD biopsies of GSE193677, and ARCHS4."""
