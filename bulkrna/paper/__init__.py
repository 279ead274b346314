"""The paper's experiments, under its own protocol and the grouped one, with their report."""
