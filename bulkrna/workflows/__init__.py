"""Whole jobs, from a cohort to files, as the commands and notebooks call them."""
