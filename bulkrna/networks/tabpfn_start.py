"""Starting weights that make a TabPFN v3 model a linear predictor before any training.

From random weights, four attention steps must line up by chance before a wide table lowers the loss at
all, which costs more than a CPU can give. So the first head of each step starts as one step of a linear
discriminant, and training refines it:

1. In each column, summary k averages the values of class k (for regression, of rows tilted to high or low y).
2. Each cell multiplies its value by those averages, which is its evidence for each class.
3. Each row adds up the evidence of its cells.
4. The output layer reads that sum as log-odds, or as the mean of the target.

On uncorrelated columns, such as principal components, this is shrunken least squares.
"""

import math
from typing import Any

import torch
from torch import nn

# The channels of a cell's embedding. A large constant keeps RMS normalisation close to the identity.
CONSTANT, VALUE, NEIGHBOURS = 0, 1, slice(2, 4)
LABEL, EVIDENCE, MARKER = slice(4, 14), slice(14, 24), 24
HEAD = 16
# Where each class sits on the target's scale when the task is regression.
TILT = torch.linspace(-1, 1, 10)


@torch.no_grad()
def start_as_linear_model(model: Any) -> None:
    """Overwrite part of a new model's weights. Its heads within columns and rows must be 16 wide."""
    for module in model.modules():
        if hasattr(module, "base_mlp"):
            module.base_mlp[-1].weight.zero_()
            module.base_mlp[-1].bias.fill_(1)
    _embed(model)
    _weigh_cells(model.feature_distribution_embedder.layers[0], model.emsize, model.task_type)
    _sum_rows(model.column_aggregator, model.emsize)
    _centre_evidence(model.icl_blocks[0].icl_attention, model.emsize)
    _read_out(model)


def _clear_first_head(attention: Any, keys: int, values: int) -> tuple[torch.Tensor, ...]:
    """Make room for a circuit. Spare keys and values stay random, because zero times zero never learns."""
    q, k, v, out = (getattr(attention, f"{name}_projection").weight for name in ("q", "k", "v", "out"))
    q[:HEAD] = k[:keys] = v[:values] = 0
    return q, k, v, out


def _embed(model: Any) -> None:
    model.x_embed.weight.zero_()[VALUE : NEIGHBOURS.stop] = torch.eye(3)
    model.x_embed.bias.zero_()[CONSTANT] = math.sqrt(model.emsize)
    for encoder, size in ((model.col_y_encoder, 1.0), (model.icl_y_encoder, 2.0)):
        if isinstance(encoder, nn.Linear):
            encoder.weight.zero_()[LABEL, 0] = size * TILT
            encoder.bias.zero_()
        else:
            encoder.embedding.weight.zero_()[:, LABEL] = 1.5 * size * torch.eye(10)


def _weigh_cells(layer: Any, width: int, task_type: str) -> None:
    summaries = layer.inducing_vectors.zero_()
    summaries[10:, MARKER:].normal_()
    summaries[:, CONSTANT] = math.sqrt(width) / 2
    summaries[:10, LABEL] = 4 * torch.eye(10)

    q, k, v, out = _clear_first_head(layer.cross_attn_block1.attn, keys=10, values=1)
    # A steep tilt would rest on the few rows with extreme targets, so it is gentle and then amplified.
    sharpness, gain = (1.2, 1.2) if task_type == "multiclass" else (0.55, 2.6)
    q[:10, LABEL] = k[:10, LABEL] = sharpness * torch.eye(10)
    v[0, VALUE] = out[VALUE, 0] = gain
    # Averages are small, so some units start steep enough to tell a real one from noise.
    steep = layer.cross_attn_block1.mlp[0].weight[:24].mul_(0.2)
    steep[:, VALUE] = (torch.logspace(0, 1, 12)[:, None] * torch.tensor([1, -1])).flatten()
    steep[:, CONSTANT] = -0.3

    q, k, v, out = _clear_first_head(layer.cross_attn_block2.attn, keys=1, values=10)
    q[0, VALUE] = k[0, VALUE] = 1.2
    # Centred, so that a cell that attends evenly gives no evidence.
    v[:10, LABEL] = 2 * (torch.eye(10) - 0.1)
    out[EVIDENCE, :10] = 4 * torch.eye(10)


def _sum_rows(aggregator: Any, width: int) -> None:
    """Give each of a row's three tokens a sum of evidence, and a few of the leading columns themselves."""
    markers = slice(MARKER, MARKER + 3)
    aggregator.cls_tokens.zero_()[:, markers] = 4 * torch.eye(3)
    attention = aggregator.blocks[-1].attention
    q, k, v, out = (
        getattr(attention, f"{name}_projection").weight.zero_() for name in ("q", "k", "v", "out")
    )
    # A query times a key is a logit once their inputs' sizes and the softmax's scale are divided out.
    unit = math.sqrt(HEAD) / width

    # Rotary channels 3 and 4 turn slowly, so the three tokens favour all, the early and the first columns.
    # Channel 6 hardly turns, and brings the first column's logit back to zero.
    k[[3, 4, 6], CONSTANT] = 0.5
    k[[5, 13, 14, 15], MARKER + 3 :] = torch.randn(4, width - MARKER - 3)
    q[3:5, markers] = 2 * unit * torch.tensor([[0.0, 0.3, 3.0], [0.3, 3.0, 6.0]])
    q[6] = -q[3:5].sum(dim=0)
    # The tokens mostly attend to each other, which turns the average over columns into a sum.
    k[7, markers] = 0.5
    q[7, markers] = 2 * unit * 4.6
    v[:10, EVIDENCE] = out[EVIDENCE, :10] = 13 * torch.eye(10)
    v[10:HEAD].normal_(0, 0.3)

    # In the second head, token t looks sharply at column 2t, which lies 3 + t places after it.
    angle = aggregator.rope.freqs[:4, None] * (3 + torch.arange(3))
    k[HEAD : HEAD + 4, CONSTANT] = 1
    q[HEAD : HEAD + 4, markers] = 4 * unit * angle.cos()
    q[HEAD + 8 : HEAD + 12, markers] = 4 * unit * angle.sin()
    v[HEAD : HEAD + 3, VALUE : NEIGHBOURS.stop] = torch.eye(3)
    v[HEAD + 3 :].normal_(0, 0.1)
    out[VALUE : NEIGHBOURS.stop, HEAD : HEAD + 3] = torch.eye(3)


def _centre_evidence(attention: Any, width: int) -> None:
    """Subtract the context's mean evidence, since a small bias in every cell adds up in a wide row."""
    channels = torch.arange(3 * width).view(3, width)[:, EVIDENCE].flatten()
    attention.q_projection.weight[: attention.head_dim] = 0
    attention.v_projection.weight[:30] = torch.eye(3 * width)[channels]
    attention.out_projection.weight[:, :30] = -torch.eye(3 * width)[:, channels]


def _read_out(model: Any) -> None:
    if model.task_type == "multiclass":
        decoder = model.many_class_decoder
        for projection, channels in ((decoder.q_projection, EVIDENCE), (decoder.k_projection, LABEL)):
            projection.weight.mul_(0.2)[:10] = 0
            projection.weight[:10, channels] = 1.7 * torch.eye(10)
            projection.bias.zero_()
        return
    hidden, _, output = model.output_projection
    # GELU(a) - GELU(-a) = a, and logits linear in a bucket's centre shift a bell curve.
    hidden.weight[:2] = 0
    hidden.bias[:2] = 0
    hidden.weight[0, EVIDENCE], hidden.weight[1, EVIDENCE] = TILT / 3, -TILT / 3
    borders = model.regression_borders
    centre = (borders[1:] + borders[:-1]) / 2
    output.weight.zero_()[:, :2] = torch.stack([centre, -centre], dim=1)
    output.bias.copy_(borders.diff().log() - centre**2 / 1.4)
