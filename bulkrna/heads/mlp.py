"""The paper's strongest baseline: a three-layer perceptron, stopped early on held-out donors."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted, validate_data

from bulkrna.cohort.splits import holdout
from bulkrna.heads.base import ProbabilityClassifier

_BATCHES_AN_EPOCH = 8
_FEWEST_VALUES_FOR_BFLOAT16 = 2**25


class _Perceptron(BaseEstimator):
    def __init__(
        self,
        hidden: tuple[int, ...] = (256, 64),
        dropout: float = 0.2,
        learning_rate: float = 1e-3,
        max_epochs: int = 100,
        patience: int = 10,
        seed: int = 0,
    ) -> None:
        self.hidden = hidden
        self.dropout = dropout
        self.learning_rate = learning_rate
        self.max_epochs = max_epochs
        self.patience = patience
        self.seed = seed

    def _train(self, x_ng: np.ndarray, y_n: np.ndarray, groups: Any, n_outputs: int, loss: Any) -> Self:
        import torch

        from bulkrna.networks.hardware import best_device, has_fast_bfloat16, seeded
        from bulkrna.networks.mlp import mlp

        train, stop = map(torch.from_numpy, holdout(len(y_n), groups, 0.125, self.seed, y_n))
        device = best_device()
        # Below this size the products are too small to repay the conversions.
        halved = x_ng.size >= _FEWEST_VALUES_FOR_BFLOAT16 and has_fast_bfloat16(device)
        x, y = (
            torch.as_tensor(np.require(x_ng, requirements=["C", "W"]), device=device),
            torch.tensor(y_n, device=device),
        )
        n_batches = -(-len(train) // int(np.clip(len(train) // _BATCHES_AN_EPOCH, 32, 256)))
        with seeded(self.seed, device):
            network = mlp([x.shape[1], *self.hidden, n_outputs], "layer", self.dropout).to(device)
            first, *rest = network.parameters()
            # Adam moves every weight by the same step, which adds up over thousands of genes.
            first_rate = self.learning_rate * min(1, 500 / x.shape[1])
            layers: list[dict[str, Any]] = [{"params": [first], "lr": first_rate}, {"params": rest}]
            optimiser = torch.optim.AdamW(layers, self.learning_rate, fused=True)
            # A large random start is noise that a few hundred samples never train away.
            first.data *= 0.1
            best_loss, best_epoch = np.inf, 0
            for epoch in range(self.max_epochs):
                network.train()
                for rows in train[torch.randperm(len(train))].tensor_split(n_batches):
                    optimiser.zero_grad()
                    with torch.autocast(device.type, torch.bfloat16, enabled=halved):
                        outputs = network(x[rows])
                    loss(outputs.float(), y[rows]).backward()
                    optimiser.step()
                with torch.no_grad():
                    stop_loss = loss(network.eval()(x[stop]), y[stop]).item()
                if stop_loss < best_loss or epoch == 0:
                    best_loss, best_epoch = stop_loss, epoch
                    best = {name: value.clone() for name, value in network.state_dict().items()}
                elif epoch - best_epoch >= self.patience:
                    break
        self.weights_ = {name: value.cpu().numpy() for name, value in best.items()}
        self.widths_, self.n_epochs_ = [x.shape[1], *self.hidden, n_outputs], best_epoch + 1
        return self

    def _outputs(self, X: Any) -> np.ndarray:
        import torch

        from bulkrna.networks.mlp import mlp

        check_is_fitted(self)
        x = torch.tensor(validate_data(self, X, reset=False, dtype=np.float32))
        with torch.device("meta"):
            network = mlp(self.widths_, "layer", self.dropout).eval()
        network.load_state_dict(
            {name: torch.tensor(value) for name, value in self.weights_.items()}, assign=True
        )
        with torch.no_grad():
            return network(x).double().numpy()


class MLPRegressor(RegressorMixin, _Perceptron):
    """Three linear layers trained with AdamW on the squared error of the standardised target."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        x_ng, y_n = validate_data(self, X, y, dtype=np.float32, y_numeric=True)
        self.mean_, self.scale_ = y_n.mean(), y_n.std() or 1
        z_n = ((y_n - self.mean_) / self.scale_).astype(np.float32)
        return self._train(x_ng, z_n, groups, 1, lambda output, z: (output[:, 0] - z).square().mean())

    def predict(self, X: Any) -> np.ndarray:
        return self._outputs(X)[:, 0] * self.scale_ + self.mean_


class MLPClassifier(ProbabilityClassifier, _Perceptron):
    """Three linear layers trained with AdamW on class-balanced cross-entropy."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        import torch

        x_ng, y = validate_data(self, X, y, dtype=np.float32)
        class_n = self._encode(y)
        weight_c = torch.tensor(compute_class_weight("balanced", classes=np.unique(class_n), y=class_n))

        def loss(logits: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
            # Smoothing keeps confident mistakes from ending training before the classes are ranked well.
            return torch.nn.functional.cross_entropy(
                logits, classes, weight_c.to(logits), label_smoothing=0.1
            )

        return self._train(x_ng, class_n, groups, len(self.classes_), loss)

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self._outputs(X), axis=1)
