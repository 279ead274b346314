"""A table of expression values, whatever its layout: its header, the role of each column, its numbers."""
