"""Checks of whether a score means what it seems to."""
