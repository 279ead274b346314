"""What the strategies share: combining the outputs of several fitted estimators.

An *output* is a regressor's predictions, of shape (n,), or a classifier's probabilities, of shape (n, c).
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from bulkrna.heads.wrapper import Wrapper
from bulkrna.tasks.base import Task, class_table
from bulkrna.tasks.classification import Classification
from bulkrna.tasks.regression import Regression


class Strategy(Wrapper):
    """A regressor or classifier, as `estimator` is, made of several fitted copies of it."""

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        output = self._output(X)
        return self.classes_[output.argmax(axis=1)] if is_classifier(self) else output

    @available_if(is_classifier)
    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._output(X)

    @property
    def task(self) -> Task:
        return Classification() if is_classifier(self) else Regression()

    def _output(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def _output_of(self, fitted: Any, X: Any) -> np.ndarray:
        """Return one part's output, with no probability for the classes that its rows lacked."""
        if not is_classifier(self):
            return np.array(fitted.predict(X), dtype=float).ravel()
        known_nc = fitted.predict_proba(X)
        p_nc = np.zeros((len(known_nc), len(self.classes_)))
        p_nc[:, np.searchsorted(self.classes_, fitted.classes_)] = known_nc
        return p_nc

    def _table(self, output: np.ndarray, prefix: str = "") -> pd.DataFrame:
        """Lay out an output as a `predict_table`, with `prefix` before each column's name."""
        if is_classifier(self):
            return class_table(self.classes_, output).add_prefix(prefix)
        return pd.DataFrame({f"{prefix}prediction": output})

    def _scores(self, truth: np.ndarray, table: pd.DataFrame, prefix: str = "") -> dict[str, float]:
        """Score the columns that `_table` made with `prefix`."""
        columns = {column: column.removeprefix(prefix) for column in table if column.startswith(prefix)}
        scores = self.task.score(truth, table[list(columns)].rename(columns=columns))
        return {self.task.metric_labels[metric]: value for metric, value in scores.items()}
