"""A panel with its head."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from bulkrna.features.depth import evened
from bulkrna.methods.pipeline import Method, fit_with_groups


class PanelMethod(Method):
    """The steps are a `Panel` and a linear head. Calibration reuses the panel's own inner folds."""

    def fit_held_out(self, X: Any, y: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit, and return the rows with their held-out predictions or, for classes, probabilities."""
        panel, head = self[0], self[-1]
        for_head_nk, held_out_nk = panel.cross_fit(evened(X, y), y, groups)
        fit_with_groups(head, for_head_nk, y, groups)
        return np.arange(len(y)), (head.predict_proba if is_classifier(head) else head.predict)(held_out_nk)
