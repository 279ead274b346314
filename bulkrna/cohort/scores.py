"""Scores of predictions, for many weightings of the samples at once so that a bootstrap is cheap.

Axes: b weightings, n samples, c classes.
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

# The first of each is the one that ranks the leaderboard.
METRICS = {"regression": ("r2", "mae"), "classification": ("auroc", "balanced_accuracy", "f1")}
METRIC_NAMES = {
    "r2": "R²",
    "mae": "MAE",
    "auroc": "AUROC",
    "balanced_accuracy": "Balanced accuracy",
    "f1": "Macro F1",
}


def predict_table(estimator: Any, X: Any) -> pd.DataFrame:
    """Return a fitted estimator's `prediction` and, for a classifier, a `p_<class>` column per class.

    An estimator with more to say about each sample gives its own `predict_table`, with further columns.
    """
    if hasattr(estimator, "predict_table"):
        return estimator.predict_table(X)
    if not is_classifier(estimator):
        return pd.DataFrame({"prediction": np.asarray(estimator.predict(X), dtype=float).ravel()})
    return class_table(estimator.classes_, estimator.predict_proba(X))


def class_table(classes: np.ndarray, p_nc: np.ndarray) -> pd.DataFrame:
    """Lay out class probabilities as a `predict_table`."""
    classes, p_nc = np.asarray(classes).astype(str), np.asarray(p_nc, dtype=float)
    table = pd.DataFrame(p_nc, columns=[f"p_{name}" for name in classes])
    table.insert(0, "prediction", classes[p_nc.argmax(axis=1)])
    return table


def score(task: str, truth: np.ndarray, predicted: pd.DataFrame) -> dict[str, float]:
    """Score a `predict_table`. Class scores are means over the classes present in `truth`, NaN if one is."""
    scores = weighted_scores(task, truth, predicted, np.ones((1, len(truth))))
    return {metric: float(value_b[0]) for metric, value_b in scores.items()}


def weighted_scores(
    task: str, truth: np.ndarray, predicted: pd.DataFrame, weight_bn: np.ndarray
) -> dict[str, np.ndarray]:
    """Score once for each row of sample weights. A score that is undefined is NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if task == "regression":
            return _regression(np.asarray(truth, float), predicted["prediction"].to_numpy(float), weight_bn)
        return _classification(np.asarray(truth).astype(str), predicted, weight_bn)


def _regression(y_n: np.ndarray, guess_n: np.ndarray, weight_bn: np.ndarray) -> dict[str, np.ndarray]:
    error_n, y_n = guess_n - y_n, y_n - y_n.mean()
    total_b = weight_bn.sum(axis=1)
    squares_b = weight_bn @ y_n**2
    spread_b = squares_b - (weight_bn @ y_n) ** 2 / total_b
    r2_b = np.where(spread_b > 1e-12 * squares_b, 1 - weight_bn @ error_n**2 / spread_b, np.nan)
    return {"r2": r2_b, "mae": weight_bn @ np.abs(error_n) / total_b}


def _classification(y_n: np.ndarray, predicted: pd.DataFrame, weight_bn: np.ndarray) -> dict[str, np.ndarray]:
    classes = np.unique(y_n)
    is_nc = y_n[:, None] == classes
    said_nc = predicted["prediction"].to_numpy(str)[:, None] == classes
    # A class that the training rows lacked was given no probability.
    p_nc = predicted.reindex(columns=[f"p_{name}" for name in classes]).fillna(0).to_numpy(float)
    true_bc, said_bc, hit_bc = weight_bn @ is_nc, weight_bn @ said_nc, weight_bn @ (is_nc & said_nc)
    auroc_bc = np.stack([_auroc(is_n, p_n, weight_bn) for is_n, p_n in zip(is_nc.T, p_nc.T, strict=True)], 1)
    by_class = (auroc_bc, hit_bc / true_bc, 2 * hit_bc / (true_bc + said_bc))
    present_bc = true_bc > 0
    # With one class there is nothing to balance, and always naming that class would be perfect.
    n_present_b = np.where(present_bc.sum(axis=1) > 1, present_bc.sum(axis=1), np.nan)
    return {
        metric: np.where(present_bc, value_bc, 0).sum(axis=1) / n_present_b
        for metric, value_bc in zip(METRICS["classification"], by_class, strict=True)
    }


def _auroc(positive_n: np.ndarray, p_n: np.ndarray, weight_bn: np.ndarray) -> np.ndarray:
    """The chance that a positive outranks a negative, with ties counting half."""
    order = np.argsort(p_n)
    _, tie_starts = np.unique(p_n[order], return_index=True)
    weight_bn, positive_n = weight_bn[:, order], positive_n[order]
    positives = np.add.reduceat(weight_bn * positive_n, tie_starts, axis=1)
    negatives = np.add.reduceat(weight_bn * ~positive_n, tie_starts, axis=1)
    outranked = np.cumsum(negatives, axis=1) - negatives / 2
    return (positives * outranked).sum(axis=1) / (positives.sum(axis=1) * negatives.sum(axis=1))
