"""Figures of predicted classes, drawn on the axes that the report gives."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import auc, confusion_matrix, roc_curve

from bulkrna.cohort.shares import wilson_interval

_MOST_CLASSES_ANNOTATED = 12
_SAMPLES_A_BIN = 15
_MOST_BINS = 8


def confusion(truth: np.ndarray, call: np.ndarray, axes: Any, order: Sequence[str] = ()) -> None:
    """Draw counts of actual against predicted classes, shaded by each row's share."""
    classes = list(order or np.union1d(truth, call))
    count_cc = confusion_matrix(truth, call, labels=classes)
    share_cc = count_cc / count_cc.sum(axis=1, keepdims=True).clip(min=1)
    axes.imshow(share_cc, cmap="Blues", vmin=0, vmax=1)
    if len(classes) <= _MOST_CLASSES_ANNOTATED:
        for (row, column), count in np.ndenumerate(count_cc):
            colour = "white" if share_cc[row, column] > 0.55 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour)
    axes.set_xticks(range(len(classes)), classes, rotation=40, ha="right")
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="Predicted", ylabel="Actual")


def roc(truth: np.ndarray, p_by_class: Mapping[str, np.ndarray], axes: Any) -> None:
    """Draw each class against the rest."""
    for name, p_n in p_by_class.items():
        curve = roc_curve(truth == name, p_n)[:2]
        axes.plot(*curve, linewidth=1.4, label=f"AUROC {auc(*curve):.2f}: {name}")
    axes.plot([0, 1], [0, 1], color="darkgrey", linewidth=1)
    axes.set(xlabel="False positive rate", ylabel="True positive rate", aspect="equal")


def calibration(truth: np.ndarray, p_by_class: Mapping[str, np.ndarray], axes: Any) -> None:
    """Draw how often each class is true against its probability. Pooled, their errors would cancel."""
    for name, p_n in p_by_class.items():
        bins = calibration_bins(truth == name, p_n)
        reach = np.abs(np.array(wilson_interval(bins["true"], bins["samples"])) - bins["true"].to_numpy())
        axes.errorbar(
            bins["p"], bins["true"], reach, fmt="o-", markersize=4, elinewidth=0.8, label=f" {name}"
        )
    axes.plot([0, 1], [0, 1], color="darkgrey", linewidth=1)
    axes.set(xlabel="Predicted probability", ylabel="Share that is true", aspect="equal", ylim=(-0.05, 1.05))


def calibration_bins(true_n: np.ndarray, p_n: np.ndarray) -> pd.DataFrame:
    """Return the mean probability `p`, the share that is `true` and the `samples` in bins of equal size."""
    n_bins = int(np.clip(len(p_n) // _SAMPLES_A_BIN, 2, _MOST_BINS))
    bin_n = np.searchsorted(np.quantile(p_n, np.linspace(0, 1, n_bins + 1)[1:-1]), p_n)
    bins = pd.DataFrame({"p": p_n, "true": true_n}).groupby(bin_n)
    return bins.mean().assign(samples=bins.size())
