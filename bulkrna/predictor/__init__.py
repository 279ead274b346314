"""A fitted method with all that a new cohort needs: units, missing genes, intervals and a file format."""
