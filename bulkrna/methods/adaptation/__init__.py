"""Learning a new lab's shift from a batch of its samples, in front of any fitted method.

Axes: n samples, g genes, k numbers that stand for a label, d axes or scores, s studies, m possible mixes.
"""
