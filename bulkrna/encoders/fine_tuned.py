"""Fine-tuning a pretrained encoder on the target, as scikit-learn estimators."""

import copy
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from bulkrna.cohort.matrix import as_anndata
from bulkrna.cohort.tags import CohortReader
from bulkrna.errors import InputError
from bulkrna.heads.base import ProbabilityClassifier

_BATCH_SIZE = 32
_VALIDATION_SHARE = 0.15


class _FineTuned(CohortReader):
    """Train a copy of an encoder together with a linear head, stopping early on a share of the donors.

    Args:
        encoder: A `FrozenEncoder`, or a `PretrainInFold` to pretrain on the same rows first.
        seed: Seeds the validation donors, the batches and dropout.
        learning_rate: The encoder's step size.
        max_epochs: The most epochs.
        max_steps: Stop with the epoch that reaches this many steps.
        patience: Stop after this many epochs without a better validation loss.

    Attributes:
        module_: The trained encoder and head.
    """

    def __init__(
        self,
        encoder: Any,
        seed: int = 0,
        learning_rate: float = 1e-4,
        max_epochs: int = 100,
        max_steps: int = 1000,
        patience: int = 10,
    ) -> None:
        self.encoder = encoder
        self.seed = seed
        self.learning_rate = learning_rate
        self.max_epochs = max_epochs
        self.max_steps = max_steps
        self.patience = patience

    def _fit(self, X: Any, y_n: np.ndarray, groups: Any, n_outputs: int) -> Self:
        from bulkrna.modules.fine_tuning import FineTuning
        from bulkrna.networks.hardware import seeded
        from bulkrna.training.data import AnnDataModule
        from bulkrna.training.in_memory import fit_in_memory

        encoder = clone(self.encoder)
        encoder = encoder.fit(X, groups=groups) if has_fit_parameter(encoder, "groups") else encoder.fit(X)
        pretrained = copy.deepcopy(encoder.module())
        pretrained.normaliser = encoder.normaliser_
        batch_size = int(np.clip(pretrained.embedding_batch, 2, _BATCH_SIZE))
        data = AnnDataModule(batch_size=batch_size, validation_share=_VALIDATION_SHARE, seed=self.seed)
        data.use(as_anndata(X), groups)
        with seeded(self.seed):
            module = FineTuning(n_outputs, self.learning_rate).start_from(
                pretrained, encoder.transform(X), y_n
            )
            fit_in_memory(module, data, self.max_epochs, self.max_steps, self.patience)
        self.module_ = module
        return self

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.module_.embed_on_best_device(self.module_.normaliser.transform(X)).astype(float)


class FineTunedRegressor(RegressorMixin, _FineTuned):
    """Fine-tune under squared error."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        y_n = np.asarray(y, dtype=float)
        self.mean_, self.scale_ = y_n.mean(), y_n.std() or 1.0
        return self._fit(X, ((y_n - self.mean_) / self.scale_).astype(np.float32), groups, n_outputs=1)

    def predict(self, X: Any) -> np.ndarray:
        return self._outputs(X)[:, 0] * self.scale_ + self.mean_


class FineTunedClassifier(ProbabilityClassifier, _FineTuned):
    """Fine-tune under class-balanced cross-entropy."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        class_n = self._encode(y)
        if len(self.classes_) < 2:
            raise InputError(
                f"The training rows hold one class, {self.classes_[0]!r}: add samples of another."
            )
        return self._fit(X, class_n, groups, len(self.classes_))

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self._outputs(X), axis=1)


def fine_tuned(encoder: Any, task: str, seed: int = 0) -> _FineTuned:
    """Return the estimator that fine-tunes `encoder` for "regression" or "classification"."""
    return (FineTunedRegressor if task == "regression" else FineTunedClassifier)(encoder, seed)
