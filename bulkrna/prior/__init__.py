"""Synthetic prediction tasks that look like transcriptomics, for pretraining in-context models."""
