"""A fitted panel written out, so that it can be worked by hand. Axes: m genes, k scores, c outputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from bulkrna.cohort.units import LINEAR_UNITS
from bulkrna.methods.panels.candidates import as_log2
from bulkrna.methods.panels.scores import gene_scores_in, method_in


@dataclass(frozen=True)
class Formula:
    """Each output is its intercept plus each gene's coefficient times its value, in log2 if `unit` is linear.

    Attributes:
        coefficients: A row per gene, and a column per output. That is "" for a number, one class of two for
            its log-odds, or each of more classes for a score whose softmax is its probability.
        is_whole: No further model, for covariates or for grades, reads the output.
    """

    coefficients: pd.DataFrame
    intercepts: pd.Series
    unit: str
    is_whole: bool


def formula_of(estimator: Any, positive: str | None) -> Formula | None:
    """Return the formula of a fitted panel, with any calibration folded in, or None for another method."""
    if (panel := gene_scores_in(estimator)) is None:
        return None
    method, n_scores = method_in(estimator), panel.weight_mk_.shape[1]
    # The head is linear, so its answers at zero and along each axis are all there is to it.
    probe_pk = np.vstack([np.zeros(n_scores), np.eye(n_scores)])
    calibrates = getattr(estimator, "estimator_", None) is method and hasattr(estimator, "bias_")
    if is_classifier(method):
        output = pd.DataFrame(np.log(method[-1].predict_proba(probe_pk)), columns=method.classes_.astype(str))
        output = estimator.slope_ * output + estimator.bias_ if calibrates else output
        output = output.sub(output.mean(axis=1), axis=0)
        if output.shape[1] == 2:
            output = 2 * output[[positive or output.columns[1]]]
    else:
        output = pd.DataFrame({"": method[-1].predict(probe_pk)})
    per_log2 = pd.DataFrame(panel.weight_mk_, panel.genes_).dot((output[1:] - output.loc[0]).to_numpy())
    per_log2.columns = output.columns
    log2_per_unit = 1.0 if panel.unit_ in LINEAR_UNITS else as_log2(np.ones(1), panel.unit_).item()
    intercepts = output.loc[0] - panel.mean_m_ @ per_log2
    return Formula(per_log2 * log2_per_unit, intercepts, panel.unit_, estimator is method or calibrates)
