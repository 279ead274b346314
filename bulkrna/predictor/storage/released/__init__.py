"""Formats 1 and 2, which are only read. They named classes by paths that need not exist any more."""
