"""Scores made of a few genes: panels that are chosen here, and signatures that others have published."""
