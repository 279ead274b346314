"""Predict a phenotype from bulk RNA-seq."""
