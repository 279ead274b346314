"""A pretrained encoder and a linear head, trained together on a target."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bulkrna.modules.base import EncoderModule
from bulkrna.modules.batch import AnyBatch


class FineTuning(EncoderModule):
    """Fine-tune on standardised numbers (one output) or on balanced classes (one output each).

    Args:
        n_outputs: 1 for regression, else the number of classes.
        learning_rate: The encoder's step size.
        head_learning_rate: The head's step size.
    """

    name = "fine_tuned"
    y_n: Tensor
    mean_d: Tensor
    scale: Tensor

    def __init__(
        self,
        n_outputs: int = 1,
        learning_rate: float = 1e-4,
        head_learning_rate: float = 1e-3,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(learning_rate, weight_decay)
        self.n_outputs, self.head_learning_rate = n_outputs, head_learning_rate

    def attach(self, pretrained: EncoderModule, width: int) -> None:
        """Take over an encoder, which training will change, and put a head on its embedding."""
        self.pretrained, self.normaliser = pretrained, pretrained.normaliser
        self.embedding_batch = pretrained.embedding_batch
        self.provenance, self.provenance_complete = pretrained.provenance, pretrained.provenance_complete
        # A head of zeros sends no gradient back until it has learned something, which spares the features.
        self.head = nn.Linear(width, self.n_outputs)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.register_buffer("mean_d", torch.zeros(width))
        self.register_buffer("scale", torch.tensor(1.0))

    def start_from(self, pretrained: EncoderModule, z_nd: np.ndarray, y_n: np.ndarray) -> Self:
        """Prepare to train, given the encoder's embedding and the target of each corpus row."""
        self.attach(pretrained, z_nd.shape[1])
        self.mean_d = torch.from_numpy(z_nd.mean(axis=0))
        self.scale.fill_(float(z_nd.var(axis=0).mean()) ** 0.5 or 1.0)
        self.register_buffer("y_n", torch.from_numpy(y_n), persistent=False)
        return self.train()

    def train(self, mode: bool = True) -> Self:
        """Keep the pretrained batch statistics, which a few labelled samples would only blur."""
        super().train(mode)
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm1d):
                layer.eval()
        return self

    def embed(self, x_ng: Tensor) -> Tensor:
        """Return the head's outputs: the standardised prediction, or a logit per class."""
        return self.head((self.pretrained.embed(x_ng) - self.mean_d) / self.scale).float()

    def batch_losses(self, batch: AnyBatch) -> dict[str, Tensor]:
        output_nc, y_n = self.embed(batch.x_ng), self.y_n[batch.row_n]
        if self.n_outputs == 1:
            return {"loss": functional.mse_loss(output_nc[:, 0], y_n)}
        weight_c = len(self.y_n) / (self.n_outputs * self.y_n.bincount())
        return {"loss": functional.cross_entropy(output_nc, y_n, weight_c, reduction="none").mean()}

    def configure_optimizers(self) -> Any:
        groups = [
            {"params": self.pretrained.parameters()},
            {"params": self.head.parameters(), "lr": self.head_learning_rate},
        ]
        return self.adamw(groups)
