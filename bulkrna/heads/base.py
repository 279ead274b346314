"""What every classifier here shares."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets


class ProbabilityClassifier(ClassifierMixin):
    """A classifier that predicts its most probable class. Subclasses give `predict_proba`."""

    def predict(self, X: Any) -> np.ndarray:
        p_nc = self.predict_proba(X)
        return self.classes_[p_nc.argmax(axis=1)]

    def _encode(self, y: Any) -> np.ndarray:
        """Set `classes_` and return each sample's position in it."""
        check_classification_targets(y)
        self.classes_, class_n = np.unique(y, return_inverse=True)
        return class_n
