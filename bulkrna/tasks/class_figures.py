"""Figures of predicted classes, drawn on the axes that the report gives."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import auc, confusion_matrix, roc_curve

_MOST_CLASSES_ANNOTATED = 12


def confusion(truth: np.ndarray, call: np.ndarray, axes: Any, order: Sequence[str] = ()) -> pd.DataFrame:
    """Draw counts of actual against predicted classes, shaded by each row's share."""
    classes = list(order or np.union1d(truth, call))
    count_cc = confusion_matrix(truth, call, labels=classes)
    share_cc = count_cc / count_cc.sum(axis=1, keepdims=True).clip(min=1)
    axes.imshow(share_cc, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    if len(classes) <= _MOST_CLASSES_ANNOTATED:
        for (row, column), count in np.ndenumerate(count_cc):
            colour = "white" if share_cc[row, column] > 0.55 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour)
    axes.set_xticks(range(len(classes)), classes, rotation=40, ha="right")
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="Predicted", ylabel="Actual")
    return pd.DataFrame(count_cc, classes, [f"called {name}" for name in classes]).reset_index(names="actual")


def roc(truth: np.ndarray, call: np.ndarray, p_by_class: Mapping[str, np.ndarray], axes: Any) -> pd.DataFrame:
    """Draw each class against the rest, with a dot at the sensitivity and specificity of the calls."""
    parts = []
    for name, p_n in p_by_class.items():
        is_n, called_n = truth == name, call == name
        false_rate, true_rate, threshold = roc_curve(is_n, p_n)
        (line,) = axes.plot(false_rate, true_rate, label=f" {name}: AUROC {auc(false_rate, true_rate):.2f}")
        sensitivity, specificity = called_n[is_n].mean(), 1 - called_n[~is_n].mean()
        point = {"color": line.get_color(), "markeredgecolor": "white", "markersize": 8, "zorder": 3}
        axes.plot(1 - specificity, sensitivity, "o", **point)
        rates = {"sensitivity": [*true_rate, sensitivity], "specificity": [*(1 - false_rate), specificity]}
        parts.append(pd.DataFrame({"class": name, "threshold": [*threshold, "as called"], **rates}))
    label = f"Dot: the calls, with\nsensitivity {sensitivity:.2f}\nspecificity {specificity:.2f}"
    axes.text(0.98, 0.03, label if len(parts) == 1 else "Dots: the calls", ha="right")
    axes.plot([0, 1], [0, 1], color="darkgrey", linewidth=1)
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", aspect="equal")
    return pd.concat(parts)
