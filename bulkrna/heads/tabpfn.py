"""TabPFN as the last step of a method, through the `tabpfn` package's estimators."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from bulkrna.errors import InputError
from bulkrna.features.components import Components
from bulkrna.heads.in_context import choose_rows, encode_classes, in_chunks
from bulkrna.heads.weights import ESTIMATORS, Weights, read_weights, resolve_weights

MOST_ROWS = 10_000
# Each chunk of test rows reads the whole context again, so they are as large as memory allows.
_CHUNK_ROWS = 4096


class TabPFNHead(BaseEstimator):
    """In-context prediction. A row's result does not depend on the rows predicted with it.

    Args:
        weights: What `resolve_weights` takes or returns.
        seed: Seeds the choice of rows and `tabpfn`'s ensemble.
        most_rows: Above this many training rows, or the checkpoint's limit if lower, a random subset is
            the context. Classes keep their shares.
        members: The size of `tabpfn`'s ensemble. By default the checkpoint decides.

    Attributes:
        weights_: The resolved weights.
        rows_: The positions of the training rows that form the context.
        columns_: The positions of the columns that vary within it.
        model_: The fitted estimator of the `tabpfn` package.
    """

    task: ClassVar[str]

    def __init__(
        self,
        weights: Weights | str | None = None,
        seed: int = 0,
        most_rows: int = MOST_ROWS,
        members: int | None = None,
    ) -> None:
        self.weights = weights
        self.seed = seed
        self.most_rows = most_rows
        self.members = members

    def fit(self, X: Any, y: Any) -> Self:
        """Keep the training rows as the context.

        Raises:
            InputError: If the weights do not suit the task, or there are more classes or columns than they
                take. Weights pretrained by `bulkrna` take any number of columns: a table that is too wide
                for the network is standardised and reduced by `Components`.
        """
        x_nd, y_n = validate_data(self, X, y, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan")
        self.weights_ = resolve_weights(self.weights)
        specs, self._is_ours = _load(self.weights_, self.task)
        limits = specs.inference_config
        y_n, strata_n = self._encode(y_n, limits.MAX_NUMBER_OF_CLASSES)
        self.rows_ = choose_rows(strata_n, min(self.most_rows, limits.MAX_NUMBER_OF_SAMPLES), self.seed)
        x_nd, y_n = x_nd[self.rows_], y_n[self.rows_]

        self.columns_ = np.flatnonzero(np.fmax.reduce(x_nd) > np.fmin.reduce(x_nd))
        self._reducer = None
        if len(self.columns_) > limits.MAX_NUMBER_OF_FEATURES:
            if not self._is_ours:
                raise InputError(
                    f"The table has {len(self.columns_)} columns and TabPFN ({self.weights_.name}) takes "
                    f"{limits.MAX_NUMBER_OF_FEATURES}: keep fewer genes, or reduce them as pca_tabpfn does."
                )
            width = min(Components().n_components, limits.MAX_NUMBER_OF_FEATURES)
            steps = StandardScaler(), FunctionTransformer(np.nan_to_num), Components(width, seed=self.seed)
            self._reducer = make_pipeline(*steps).set_output(transform="default").fit(x_nd[:, self.columns_])
        # With nothing to learn from or nothing to learn, tabpfn would fail where the answer is plain.
        trivial = not len(self.columns_) or np.ptp(y_n) == 0
        self.model_ = self._constant_model() if trivial else self._tabpfn(specs)
        self.model_.fit(self._table(x_nd), y_n)
        return self

    def _tabpfn(self, specs: Any) -> Any:
        import tabpfn
        import torch

        return getattr(tabpfn, f"TabPFN{ESTIMATORS[self.task].title()}")(
            model_path=specs,
            n_estimators=self.members or "auto",
            random_state=self.seed,
            # In bfloat16, or with a fingerprint of each row, rounding noise shows in the predictions.
            inference_precision=torch.float32,
            inference_config={"FINGERPRINT_FEATURE": False},
            # This lifts its cap of 1,000 rows on a CPU, and with it the limits that `fit` has enforced.
            ignore_pretraining_limits=True,
        )

    def _table(self, x_nd: np.ndarray) -> np.ndarray:
        x_nd = x_nd[:, self.columns_]
        if self._reducer is not None:
            x_nd = self._reducer.transform(x_nd)
        # As in `SmallTabPFN.forward`: the architecture will move the first column to the end.
        return np.roll(x_nd, 1, axis=1) if self._is_ours else x_nd

    def _predict(self, method: str, X: Any) -> np.ndarray:
        check_is_fitted(self)
        x_nd = validate_data(
            self, X, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan", reset=False
        )
        predict = getattr(self.model_, method)
        return in_chunks(lambda chunk_nd: predict(self._table(chunk_nd)), x_nd, _CHUNK_ROWS).astype(float)

    def _encode(self, y_n: np.ndarray, most_classes: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the target as numbers, and the strata that a subset of rows must keep."""
        raise NotImplementedError

    def _constant_model(self) -> Any:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class TabPFNHeadRegressor(RegressorMixin, TabPFNHead):
    """`TabPFNHead` for a numeric target."""

    task = "regression"

    def predict(self, X: Any) -> np.ndarray:
        """Return the mean of each row's predicted distribution."""
        return self._centre + self._predict("predict", X)

    def _encode(self, y_n: np.ndarray, most_classes: int) -> tuple[np.ndarray, np.ndarray]:
        y_n = y_n.astype(float)
        # tabpfn answers in float32, which would round away the spread of a target such as a date.
        self._centre = y_n.mean()
        return y_n - self._centre, np.zeros(len(y_n))

    def _constant_model(self) -> Any:
        return DummyRegressor()


class TabPFNHeadClassifier(ClassifierMixin, TabPFNHead):
    """`TabPFNHead` for classes, which `classes_` lists in the order of `predict_proba`'s columns."""

    task = "classification"

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability, of shape (n, c)."""
        p_nc = self._predict("predict_proba", X)
        return p_nc / p_nc.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class of each row."""
        codes_n = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes_n]

    def _encode(self, y_n: np.ndarray, most_classes: int) -> tuple[np.ndarray, np.ndarray]:
        self.classes_, codes_n = encode_classes(y_n, most_classes, f"TabPFN ({self.weights_.name})")
        if len(self.classes_) > self.most_rows:
            raise InputError(
                f"{self.most_rows} rows cannot show {len(self.classes_)} classes: raise most_rows."
            )
        return codes_n, codes_n

    def _constant_model(self) -> Any:
        return DummyClassifier()


def tabpfn_head(task: str, weights: Weights | str | None = None, seed: int = 0) -> TabPFNHead:
    """Return the head for "regression" or "classification"."""
    return {"regression": TabPFNHeadRegressor, "classification": TabPFNHeadClassifier}[task](weights, seed)


def _load(weights: Weights, task: str) -> tuple[Any, bool]:
    """Build the model, and say whether `bulkrna` pretrained it."""
    from tabpfn.base import ModelSpecs
    from tabpfn.model_loading import load_model

    path, estimator = weights.path_for(task), ESTIMATORS[task]
    # Read as tensors first: an environment variable can make tabpfn's own reading run a file's code.
    checkpoint = read_weights(path)
    unfit = InputError(f"{path} is not a TabPFN {estimator}: give one that is, or use --weights bundled.")
    try:
        model, criterion, config, inference = load_model(path=path, estimator_type=estimator)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise unfit from error
    if task == "regression" and getattr(model, "task_type", None) == "multiclass":
        raise unfit
    specs = ModelSpecs(model, config, inference, criterion if task == "regression" else None)
    return specs, "bulkrna" in checkpoint
