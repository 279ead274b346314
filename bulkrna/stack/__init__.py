"""`stack`: ridge experts that weigh the genes in different ways, blended by their record on held-out donors.

Axes: n training samples, m other samples, h held-out samples, g genes, c target columns, e experts,
s strata, f fixed effects, k components.
"""

from bulkrna.stack.estimator import StackClassifier, StackRegressor, stack

__all__ = ["StackClassifier", "StackRegressor", "stack"]
