"""Our reimplementation of TabFlex as a scikit-learn classifier."""

from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted, validate_data

from bulkrna.errors import InputError
from bulkrna.files import sha256_of
from bulkrna.heads.base import ProbabilityClassifier
from bulkrna.heads.in_context import InContextHead, check_class_count, in_chunks
from bulkrna.weights import BUNDLED, Weights, own_weights, read_weights

_FEWEST_CHUNK_ROWS = 20_000


def tabflex_weights(choice: str | Path | Weights | None = None) -> Weights:
    """Return the bundled TabFlex weights, or those in a file that `configs/tabflex.yaml` made."""
    if isinstance(choice, Weights):
        return choice
    if choice is None or choice == "bundled":
        path = BUNDLED / "tabflex.safetensors"
        return Weights("bundled TabFlex reimplementation", sha256_of(path), (path,))
    path = Path(choice).expanduser().absolute()
    if not path.is_file():
        raise InputError(
            f"There are no TabFlex weights {str(choice)!r}: give bundled, or a checkpoint's path."
        )
    return own_weights(path)


class TabFlexClassifier(ProbabilityClassifier, InContextHead):
    """In-context classification in time linear in the number of rows, so none is ever left out.

    Args:
        weights: What `tabflex_weights` takes or returns.
        seed: Seeds the random projection of a table that is wider than the network, and the views.
        members: How many views to average. Each has its own projection, or order of columns, and its own
            numbering of the classes.

    Attributes:
        classes_: The classes, in the order of `predict_proba`'s columns.
        weights_: The resolved weights.
        context_: The standardised training rows; `labels_` is each one's position in `classes_`.
    """

    def __init__(self, weights: Weights | str | None = None, seed: int = 0, members: int = 4) -> None:
        self.weights = weights
        self.seed = seed
        self.members = members

    def fit(self, X: Any, y: Any) -> Self:
        """Keep the training rows as the context."""
        from bulkrna.networks.tabflex import MOST_CLASSES

        x_ng, y_n = validate_data(self, X, y, dtype=np.float32)
        self.labels_ = self._encode(y_n)
        check_class_count(self.classes_, MOST_CLASSES, "TabFlex")
        self.weights_ = tabflex_weights(self.weights)
        self._engine = _load(self.weights_)
        self.scaler_ = StandardScaler().set_output(transform="default").fit(x_ng)
        self.context_ = self.scaler_.transform(x_ng)
        return self

    @cached_property
    def _engine(self) -> Any:
        return _load(self.weights_)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability, of shape (n, c)."""
        check_is_fitted(self)
        x_ng = self.scaler_.transform(validate_data(self, X, dtype=np.float32, reset=False))
        # Each chunk reads the context again, so chunks grow with it and the time stays linear.
        return in_chunks(self._average_views, x_ng, max(_FEWEST_CHUNK_ROWS, len(self.context_)))

    def _average_views(self, x_ng: np.ndarray) -> np.ndarray:
        import torch

        network, rng = self._engine, np.random.default_rng(self.seed)
        g, d, device = self.n_features_in_, network.most_columns, next(network.parameters()).device
        total_nc = np.zeros((len(x_ng), len(self.classes_)))
        for _ in range(self.members):
            view_gd = np.float32(rng.standard_normal((g, d)) if g > d else rng.permutation(np.eye(g)))
            number_c = rng.permutation(len(self.classes_))
            table_nd = np.vstack([self.context_ @ view_gd, x_ng @ view_gd])
            inputs = (
                torch.from_numpy(array[None]).to(device) for array in (table_nd, number_c[self.labels_])
            )
            with torch.inference_mode():
                total_nc += network(*inputs)[0].cpu().double().softmax(dim=1).numpy()[:, number_c]
        return total_nc / self.members


def _load(weights: Weights) -> Any:
    import torch

    from bulkrna.networks.hardware import best_device
    from bulkrna.networks.tabflex import TabFlex

    path = weights.path_for("classification")
    checkpoint = read_weights(path)
    if checkpoint.get("architecture_name") != "tabflex":
        raise InputError(f"{path} is not a TabFlex model: give one made with configs/tabflex.yaml.")
    # Building a network draws random weights, which must not disturb the caller's generator.
    with torch.random.fork_rng([]):
        network = TabFlex(**checkpoint["config"])
    network.load_state_dict(checkpoint["state_dict"])
    return network.eval().to(best_device())
