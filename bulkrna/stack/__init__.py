"""`stack`: fast experts read all genes, and TabPFN reads their held-out predictions.

Axes: n training samples, m other samples, h held-out samples, g genes, c target columns, e experts.
"""

from bulkrna.stack.estimator import StackClassifier, StackRegressor, stack

__all__ = ["StackClassifier", "StackRegressor", "stack"]
