"""Random forests and XGBoost, with settings that follow the size of the table."""

import importlib
import sys
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, is_classifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_is_fitted, validate_data

from bulkrna.heads.base import ProbabilityClassifier
from bulkrna.heads.forest import Forest


class _Trees(BaseEstimator):
    def __init__(self, n_trees: int = 300, seed: int = 0) -> None:
        self.n_trees = n_trees
        self.seed = seed

    def _build(self, n_samples: int, n_columns: int) -> Any:
        raise NotImplementedError

    def _kept(self, fitted: Any) -> Any:
        """Return what predicting needs, in a form that outlives the library's version."""
        raise NotImplementedError

    def _from_trees(self, x_ng: np.ndarray) -> np.ndarray:
        """Return one column of predictions, or a probability for each class."""
        raise NotImplementedError

    def _fit(self, x_ng: np.ndarray, y_n: np.ndarray, weight_n: np.ndarray | None = None) -> Self:
        self.trees_ = self._kept(self._build(*x_ng.shape).fit(x_ng, y_n, sample_weight=weight_n))
        return self

    def _output(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._from_trees(validate_data(self, X, reset=False))


class _TreeRegressor(RegressorMixin, _Trees):
    def fit(self, X: Any, y: Any) -> Self:
        return self._fit(*validate_data(self, X, y, y_numeric=True))

    def predict(self, X: Any) -> np.ndarray:
        return self._output(X)[:, 0]


class _TreeClassifier(ProbabilityClassifier, _Trees):
    def fit(self, X: Any, y: Any) -> Self:
        x_ng, y = validate_data(self, X, y)
        class_n = self._encode(y)
        return self._fit(x_ng, class_n, compute_sample_weight("balanced", class_n))

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._output(X)


class _Forest(_Trees):
    def _build(self, n_samples: int, n_columns: int) -> Any:
        shared = {"n_estimators": self.n_trees, "random_state": self.seed, "n_jobs": -1}
        if is_classifier(self):
            return RandomForestClassifier(min_samples_leaf=2, **shared)
        # Breiman's third of the columns, capped so that a whole transcriptome stays affordable.
        tried = round(max(np.sqrt(n_columns), min(n_columns / 3, 100)))
        return RandomForestRegressor(max_features=tried, min_samples_leaf=3, **shared)

    def _kept(self, fitted: Any) -> Forest:
        return Forest.of(fitted)

    def _from_trees(self, x_ng: np.ndarray) -> np.ndarray:
        return self.trees_.predict(x_ng)


class _Boosting(_Trees):
    def _build(self, n_samples: int, n_columns: int) -> Any:
        xgboost = _xgboost()
        large = n_samples > 10_000
        return (xgboost.XGBClassifier if is_classifier(self) else xgboost.XGBRegressor)(
            n_estimators=self.n_trees,
            learning_rate=0.1 if large else 0.04,
            max_depth=7 if large else 4,
            min_child_weight=1 if is_classifier(self) else 5,
            subsample=0.7,
            colsample_bytree=float(np.clip(300 / n_columns, 0.1, 0.5)),
            max_bin=32,
            random_state=self.seed,
        )

    def _kept(self, fitted: Any) -> np.ndarray:
        return np.frombuffer(fitted.get_booster().save_raw("ubj"), np.uint8)

    def _from_trees(self, x_ng: np.ndarray) -> np.ndarray:
        booster = _xgboost().Booster(model_file=bytearray(self.trees_))
        output_nc = booster.inplace_predict(x_ng).reshape(len(x_ng), -1)
        two_classes = is_classifier(self) and output_nc.shape[1] == 1
        return np.hstack([1 - output_nc, output_nc]) if two_classes else output_nc


def _xgboost() -> Any:
    """On macOS, XGBoost's OpenMP is reported to crash beside torch's if it loads first or starts threads."""
    if sys.platform == "darwin":
        importlib.import_module("torch")
        importlib.import_module("xgboost").set_config(nthread=1)
    return importlib.import_module("xgboost")


class ForestRegressor(_TreeRegressor, _Forest):
    """A random forest."""


class ForestClassifier(_TreeClassifier, _Forest):
    """A class-balanced random forest."""


class BoostingRegressor(_TreeRegressor, _Boosting):
    """XGBoost with shallow trees, a slow learning rate, and rows and columns subsampled."""


class BoostingClassifier(_TreeClassifier, _Boosting):
    """Class-balanced XGBoost with shallow trees, a slow learning rate, and rows and columns subsampled."""
