"""Transformers that turn a cohort into the columns a head reads."""
