"""Our reimplementation of TabFlex (Zeng et al., arXiv 2506.05584): in-context learning in linear time."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

MOST_CLASSES = 10
# Channels beside the features: a row's label, the evidence for each class, and room to work.
SPARE_WIDTH = 32
_STURDY = ("label", "bias", "output")


class TabFlex(nn.Module):
    """A classifier with one token a row, in which every row reads the training rows only.

    Args:
        most_columns: Narrower tables are padded with zeros to this width.
        layers: Layers of linear attention, each followed by a small MLP.
    """

    name = "tabflex"
    task = "classification"

    def __init__(self, most_columns: int = 128, layers: int = 6) -> None:
        super().__init__()
        self.most_columns = most_columns
        width = most_columns + SPARE_WIDTH
        self.embed_features = nn.Linear(most_columns, width)
        self.embed_label = nn.Embedding(MOST_CLASSES, width)
        self.blocks = nn.ModuleList(_Block(width) for _ in range(layers))
        self.output = nn.Linear(width, MOST_CLASSES)
        self._start_as_gradient_descent()

    def forward(self, x_bnd: Tensor, context_bm: Tensor) -> Tensor:
        """Return class logits for the rows after the first m, of shape (b, n - m, 10)."""
        m, d = context_bm.shape[1], x_bnd.shape[2]
        spread_b1d, mean_b1d = torch.std_mean(x_bnd[:, :m], dim=1, keepdim=True, correction=0)
        x_bnd = ((x_bnd - mean_b1d) / spread_b1d.masked_fill(spread_b1d == 0, torch.inf)).clamp(-6, 6)
        # Scaled so that padding does not change the length of a row.
        x_bnd = F.pad(x_bnd * (self.most_columns / d) ** 0.5, (0, self.most_columns - d))
        labels_bm = context_bm.long()
        h_bnd = self.embed_features(x_bnd) + F.pad(self.embed_label(labels_bm), (0, 0, 0, x_bnd.shape[1] - m))
        for block in self.blocks:
            h_bnd = block(h_bnd, m)
        absent_b1c = F.one_hot(labels_bm, MOST_CLASSES).sum(dim=1, keepdim=True) == 0
        return self.output(h_bnd[:, m:]).masked_fill(absent_b1c, -1e4)

    def sensitive_parameters(self) -> list[nn.Parameter]:
        """Return the weights that decide which rows are alike. Large steps would scramble the features."""
        return [w for name, w in self.named_parameters() if not any(part in name for part in _STURDY)]

    def checkpoint(self) -> dict[str, Any]:
        """Return the constructor's arguments and the weights."""
        return {
            "architecture_name": "tabflex",
            "config": {"most_columns": self.most_columns, "layers": len(self.blocks)},
            "state_dict": self.state_dict(),
            "bulkrna": {"format": 1},
        }

    @torch.no_grad()
    def _start_as_gradient_descent(self) -> None:
        """Make each layer a step of kernel regression, which random weights are slow to find."""
        d, eye = self.most_columns, torch.eye(MOST_CLASSES)
        label, evidence = slice(d, d + MOST_CLASSES), slice(d + MOST_CLASSES, d + 2 * MOST_CLASSES)
        self.embed_features.weight.zero_()[:d] = torch.eye(d)
        self.embed_features.bias.zero_()[-1] = d**0.5
        self.embed_label.weight.zero_()[:, label] = 2 * eye
        for block in self.blocks:
            assert isinstance(block, _Block)
            # Below zero, elu + 1 is the exponential, which sharpens the kernel.
            for projection in (block.query, block.key):
                projection.weight.zero_()[:d, :d] = 1.2 * torch.eye(d)
                projection.bias.fill_(-1)[d:] = -4
            block.value.weight[:MOST_CLASSES] = 0
            block.value.weight[:MOST_CLASSES, label] = eye
            block.value.weight[:MOST_CLASSES, evidence] = -eye
            block.out.weight.zero_()[evidence, :MOST_CLASSES] = 2 * eye
        self.output.weight.zero_()[:, evidence] = 2.5 * eye
        self.output.bias.zero_()


def linear_attention(query_bnd: Tensor, key_bmd: Tensor, value_bmd: Tensor) -> Tensor:
    """Attend with the kernel (elu(q) + 1) . (elu(k) + 1), never forming the n by m matrix."""
    query_bnd, key_bmd = F.elu(query_bnd) + 1, F.elu(key_bmd) + 1
    summary_bdd = key_bmd.mT @ value_bmd / key_bmd.shape[1]
    return query_bnd @ summary_bdd / (query_bnd @ key_bmd.mean(dim=1)[..., None] + 1e-6)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(width, elementwise_affine=False)
        self.query, self.key = nn.Linear(width, width), nn.Linear(width, width)
        self.value = nn.Linear(width, SPARE_WIDTH, bias=False)
        self.out = nn.Linear(SPARE_WIDTH, width, bias=False)
        self.expand, self.contract = nn.Linear(width, 64), nn.Linear(64, width, bias=False)
        nn.init.zeros_(self.contract.weight)

    def forward(self, h_bnd: Tensor, m: int) -> Tensor:
        normed_bnd = self.norm(h_bnd)
        context_bmd = normed_bnd[:, :m]
        read_bnd = linear_attention(self.query(normed_bnd), self.key(context_bmd), self.value(context_bmd))
        h_bnd = h_bnd + self.out(read_bnd)
        return h_bnd + self.contract(F.gelu(self.expand(self.norm(h_bnd))))
