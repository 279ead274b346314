"""TabPFN as the last step of a method, through the `tabpfn` package's estimators."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from bulkrna.cohort.sharing import once
from bulkrna.cores import keep_openmp_to_share
from bulkrna.errors import InputError
from bulkrna.heads.base import ProbabilityClassifier
from bulkrna.heads.in_context import InContextHead, check_class_count, choose_rows, in_chunks
from bulkrna.heads.survival_regressors import SurvivalByRegression
from bulkrna.heads.views import FEWEST_ROWS_FOR_CURVES, views_of
from bulkrna.weights import ESTIMATORS, Weights, read_weights, resolve_weights

MOST_ROWS = 10_000
# Each chunk of test rows reads the whole context again, so they are as large as memory allows.
_CHUNK_ROWS = 4096
_TABLE: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}


class TabPFNHead(InContextHead):
    """In-context prediction.

    Args:
        weights: What `resolve_weights` takes or returns.
        seed: Seeds the choice of rows and `tabpfn`'s ensemble.
        most_rows: Above this many training rows, or the checkpoint's limit if lower, a random subset is
            the context. Classes keep their shares.
        members: The size of `tabpfn`'s ensemble. By default the checkpoint decides.
        steady: Run official weights as ours always run: in float32 and without `tabpfn`'s fingerprint of each
            row, which turns rounding noise in computed columns into jumps. Otherwise they run as shipped.

    Attributes:
        weights_: The resolved weights.
        rows_: The positions of the training rows that form the context.
        columns_: The positions of the columns that vary within it.
        context_: Those rows and columns; `labels_` is their target, as numbers.
        curved_: Whether a wide context is shown as kernel components (see `views_of`).
        stock_: Whether `tabpfn` runs with its own precision and fingerprint.
    """

    task: ClassVar[str]

    def __init__(
        self,
        weights: Weights | str | None = None,
        seed: int = 0,
        most_rows: int = MOST_ROWS,
        members: int | None = None,
        steady: bool = False,
    ) -> None:
        self.weights = weights
        self.seed = seed
        self.most_rows = most_rows
        self.members = members
        self.steady = steady

    def fit(self, X: Any, y: Any) -> Self:
        """Keep the training rows as the context.

        Raises:
            InputError: If the weights do not suit the task, or there are more classes or columns than they
                take. Weights that `bulkrna` pretrained take any number of columns (see `views_of`).
        """
        x_nd, y_n = validate_data(self, X, y, **_TABLE)
        self.weights_ = resolve_weights(self.weights)
        specs, is_ours = once([], (self.weights_, self.task), lambda: _load(self.weights_, self.task))
        self.stock_ = not (is_ours or self.steady)
        limits = specs.inference_config
        y_n, strata_n = self._as_numbers(y_n, limits.MAX_NUMBER_OF_CLASSES)
        self.rows_ = choose_rows(strata_n, min(self.most_rows, limits.MAX_NUMBER_OF_SAMPLES), self.seed)
        x_nd = x_nd[self.rows_]
        self.columns_ = np.flatnonzero(np.fmax.reduce(x_nd) > np.fmin.reduce(x_nd))
        if len(self.columns_) > limits.MAX_NUMBER_OF_FEATURES and not is_ours:
            raise InputError(
                f"The table has {len(self.columns_)} columns and TabPFN ({self.weights_.name}) takes "
                f"{limits.MAX_NUMBER_OF_FEATURES}: keep fewer genes, or reduce them as pca_tabpfn does."
            )
        self.context_, self.labels_ = x_nd[:, self.columns_], y_n[self.rows_]
        self.curved_ = len(self.rows_) >= FEWEST_ROWS_FOR_CURVES
        self._engine = self._fit_models(specs, is_ours)
        return self

    @cached_property
    def _engine(self) -> list[Any]:
        return self._fit_models(*_load(self.weights_, self.task))

    def _fit_models(self, specs: Any, is_ours: bool) -> list[Any]:
        if not self.context_.size or np.ptp(self.labels_) == 0:
            # With nothing to learn from or nothing to learn, tabpfn would fail where the answer is plain.
            models = [DummyRegressor() if self.task == "regression" else DummyClassifier()]
        elif is_ours:
            most_columns = specs.inference_config.MAX_NUMBER_OF_FEATURES
            views = views_of(self.context_, most_columns, self.curved_, self.seed)
            each = max(1, (self.members or specs.inference_config.N_ESTIMATORS) // len(views))
            models = [make_pipeline(view, self._tabpfn(specs, each, i)) for i, view in enumerate(views)]
        else:
            models = [self._tabpfn(specs, self.members or "auto")]
        return [model.fit(self.context_, self.labels_) for model in models]

    def _tabpfn(self, specs: Any, members: int | str, view: int = 0) -> Any:
        import tabpfn
        import torch

        from bulkrna.networks.hardware import best_device

        steady = {"inference_precision": torch.float32, "inference_config": {"FINGERPRINT_FEATURE": False}}
        return getattr(tabpfn, f"TabPFN{ESTIMATORS[self.task].title()}")(
            model_path=specs,
            n_estimators=members,
            random_state=self.seed + view,
            device=best_device(),  # its default is every GPU at once
            # This lifts its cap of 1,000 rows on a CPU, and with it the limits that `fit` has enforced.
            ignore_pretraining_limits=True,
            **({} if self.stock_ else steady),
        )

    def _average(self, method: str, X: Any) -> np.ndarray:
        check_is_fitted(self)
        x_nd = validate_data(self, X, reset=False, **_TABLE)[:, self.columns_]
        answers = [in_chunks(getattr(model, method), x_nd, _CHUNK_ROWS) for model in self._engine]
        return np.mean(answers, axis=0, dtype=float)

    def _as_numbers(self, y_n: np.ndarray, most_classes: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the target as numbers, and the strata that a subset of rows must keep."""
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
        return self._average("predict", X) + self.centre_

    def _as_numbers(self, y_n: np.ndarray, most_classes: int) -> tuple[np.ndarray, np.ndarray]:
        y_n = y_n.astype(float)
        # tabpfn answers in float32, which would round away the spread of a target such as a date.
        self.centre_ = float(y_n.mean())
        return y_n - self.centre_, np.zeros(len(y_n))


class TabPFNHeadClassifier(ProbabilityClassifier, TabPFNHead):
    """`TabPFNHead` for classes, which `classes_` lists in the order of `predict_proba`'s columns."""

    task = "classification"

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability, of shape (n, c)."""
        p_nc = self._average("predict_proba", X)
        return p_nc / p_nc.sum(axis=1, keepdims=True)

    def _as_numbers(self, y_n: np.ndarray, most_classes: int) -> tuple[np.ndarray, np.ndarray]:
        class_n = self._encode(y_n)
        check_class_count(self.classes_, min(most_classes, self.most_rows), f"TabPFN ({self.weights_.name})")
        return class_n, class_n


def tabpfn_head(task: str, weights: Weights | str | None = None, seed: int = 0, **settings: Any) -> Any:
    """Return the head for a task, by its name. `settings` are further arguments of `TabPFNHead`."""
    if task == "survival":
        return SurvivalByRegression(TabPFNHeadRegressor(weights, seed, **settings), seed=seed)
    return (TabPFNHeadRegressor if task == "regression" else TabPFNHeadClassifier)(weights, seed, **settings)


def _load(weights: Weights, task: str) -> tuple[Any, bool]:
    """Build the model, and say whether `bulkrna` pretrained it."""
    from tabpfn.base import ModelSpecs
    from tabpfn.model_loading import load_model

    from bulkrna.networks.hardware import best_device
    from bulkrna.networks.tabpfn_folded import fold_for_cpu

    keep_openmp_to_share()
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
    if (is_ours := "bulkrna" in checkpoint) and best_device().type == "cpu":
        fold_for_cpu(model)
    specs = ModelSpecs(model, config, inference, criterion if task == "regression" else None)
    return specs, is_ours
