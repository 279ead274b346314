"""Our reimplementation of TabFlex as a scikit-learn classifier."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted, validate_data

from bulkrna.errors import InputError
from bulkrna.files import sha256_of
from bulkrna.heads.in_context import encode_classes, in_chunks
from bulkrna.heads.weights import BUNDLED, Weights, own_weights, read_weights

_FEWEST_CHUNK_ROWS = 20_000


def tabflex_weights(choice: str | Path | Weights | None = None) -> Weights:
    """Return the bundled TabFlex weights, or those in a file that `configs/tabflex.yaml` made."""
    if isinstance(choice, Weights):
        return choice
    if choice is None or choice == "bundled":
        path = BUNDLED / "tabflex.safetensors"
        return Weights("bundled TabFlex reimplementation", sha256_of(path), (path,))
    return own_weights(Path(choice).expanduser().absolute())


class TabFlexClassifier(ClassifierMixin, BaseEstimator):
    """In-context classification in time linear in the number of rows, so none is ever left out.

    Args:
        weights: What `tabflex_weights` takes or returns.
        seed: Seeds the random projection of a table that is wider than the network, and the views.
        members: How many views to average. Each has its own projection, or order of columns, and its own
            numbering of the classes.

    Attributes:
        classes_: The classes, in the order of `predict_proba`'s columns.
    """

    def __init__(self, weights: Weights | str | None = None, seed: int = 0, members: int = 4) -> None:
        self.weights = weights
        self.seed = seed
        self.members = members

    def fit(self, X: Any, y: Any) -> Self:
        """Keep the training rows as the context."""
        from bulkrna.networks.tabflex import MOST_CLASSES, TabFlex

        x_ng, y_n = validate_data(self, X, y, dtype=np.float32)
        self.classes_, self.codes_ = encode_classes(y_n, MOST_CLASSES, "TabFlex")
        path = tabflex_weights(self.weights).path_for("classification")
        checkpoint = read_weights(path)
        if checkpoint.get("architecture_name") != "tabflex":
            raise InputError(f"{path} is not a TabFlex model: give one made with configs/tabflex.yaml.")
        self.network_ = TabFlex(**checkpoint["config"]).eval()
        self.network_.load_state_dict(checkpoint["state_dict"])
        self.scaler_ = StandardScaler().fit(x_ng)
        self.context_ = self.scaler_.transform(x_ng)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability, of shape (n, c)."""
        check_is_fitted(self)
        x_ng = self.scaler_.transform(validate_data(self, X, dtype=np.float32, reset=False))
        # Each chunk reads the context again, so chunks grow with it and the time stays linear.
        return in_chunks(self._average_views, x_ng, max(_FEWEST_CHUNK_ROWS, len(self.context_)))

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class of each row."""
        codes_n = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes_n]

    def _average_views(self, x_ng: np.ndarray) -> np.ndarray:
        import torch

        rng, g, d = np.random.default_rng(self.seed), self.n_features_in_, self.network_.most_columns
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        network = self.network_.to(device)
        total_nc = np.zeros((len(x_ng), len(self.classes_)))
        for _ in range(self.members):
            view_gd = (rng.standard_normal((g, d)) if g > d else rng.permutation(np.eye(g))).astype(
                np.float32
            )
            number_c = rng.permutation(len(self.classes_))
            table_nd = torch.from_numpy(np.vstack([self.context_ @ view_gd, x_ng @ view_gd])).to(device)
            with torch.inference_mode():
                logits_nc = network(table_nd[None], torch.from_numpy(number_c[self.codes_]).to(device)[None])[
                    0
                ]
            total_nc += logits_nc.cpu().double().softmax(dim=1).numpy()[:, number_c]
        return total_nc / self.members
