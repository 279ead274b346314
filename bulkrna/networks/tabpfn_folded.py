"""The per-cell attention of our TabPFN weights, rearranged to give the same answers with less arithmetic.

Each such layer joins very many cells to a dozen tokens. Its projections are therefore folded into the tokens,
and never applied to the cells.

Axes: b batch, n cells, t tokens, h heads, d a head's width, e the embedding's width, j heads times tokens.
"""

from importlib.metadata import version
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# These layers are private to `tabpfn`, so only the release that the tests compare with is rearranged.
_KNOWN_RELEASE = version("tabpfn").startswith("10.5.")
# A chunk's activations then stay in the processor's cache.
_CPU_CHUNK_CELLS, _CPU_CHUNK_COLUMNS = 2**15, 8
_VECTOR_WIDTH = 16


def fold_for_cpu(model: Any) -> None:
    """Rearrange, in place, a TabPFN v3 that will only predict."""
    if not _KNOWN_RELEASE:
        return
    model.inference_chunk_cells, model.inference_col_chunk_size = _CPU_CHUNK_CELLS, _CPU_CHUNK_COLUMNS
    for layer in model.feature_distribution_embedder.layers:
        layer.cross_attn_block1 = _TokensReadCells(layer.cross_attn_block1)
        layer.cross_attn_block2 = _CellsReadTokens(layer.cross_attn_block2)
    if len(model.column_aggregator.blocks) == 1:  # after an earlier block, each row has its own tokens
        model.column_aggregator = _RowSummary(model.column_aggregator)


class _Folded(nn.Module):
    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.stock = stock


class _TokensReadCells(_Folded):
    def forward(self, tokens_bte: Tensor, cells_bne: Tensor) -> Tensor:
        block, attention = self.stock, self.stock.attn
        query_bthd = _by_head(attention.q_projection(block.layernorm_q(tokens_bte)), attention)
        query_bthd = attention.softmax_scaling_layer(query_bthd, cells_bne.shape[1])
        unit_bne = _unit(cells_bne, block.layernorm_kv)
        probe_bje = _probes(query_bthd, attention.k_projection, block.layernorm_kv)
        pooled_bje = (probe_bje @ unit_bne.mT).softmax(dim=-1) @ unit_bne
        tokens_bte = tokens_bte + _read_out(pooled_bje, attention, block.layernorm_kv)
        return tokens_bte + block.mlp(block.layernorm2(tokens_bte))


class _CellsReadTokens(_Folded):
    def forward(self, cells_bne: Tensor, tokens_bte: Tensor) -> Tensor:
        block, attention = self.stock, self.stock.attn
        tokens_bte = block.layernorm_kv(tokens_bte)
        key_bthd = _by_head(attention.k_projection(tokens_bte), attention)
        value_bthd = _by_head(attention.v_projection(tokens_bte), attention)
        out_ehd = _by_head(attention.out_projection.weight, attention)
        message_bje = torch.einsum("bthd,ehd->bhte", value_bthd, out_ehd).flatten(1, 2)
        probe_bje = _probes(key_bthd, attention.q_projection, block.layernorm_q)
        # Cells beyond the last whole vector would be rounded differently, so the order of rows would matter.
        n_cells, unit_bne = cells_bne.shape[1], _unit(cells_bne, block.layernorm_q)
        logit_bjn = probe_bje @ functional.pad(unit_bne, (0, 0, 0, -n_cells % _VECTOR_WIDTH)).mT
        share_bjn = logit_bjn.unflatten(1, (attention.num_heads, -1)).softmax(dim=2).flatten(1, 2)
        cells_bne = torch.baddbmm(cells_bne, share_bjn[..., :n_cells].mT, message_bje)

        (widen, activation, narrow), norm = block.mlp, block.layernorm2
        hidden = activation(functional.linear(_unit(cells_bne, norm), widen.weight * norm.weight))
        cells_bne.flatten(0, 1).addmm_(hidden.flatten(0, 1), narrow.weight.T)
        return cells_bne


class _RowSummary(_Folded):
    """Each row's tokens read its cells. They start alike in every row, so each column has its own probes."""

    def forward(self, x_BRiCE: Tensor, **_: Any) -> Tensor:
        (block,), tokens_te, rope = self.stock.blocks, self.stock.cls_tokens, self.stock.rope
        attention, norm, cells_bne = block.attention, block.layernorm, x_BRiCE.flatten(0, 1)
        unit_bne = _unit(torch.cat([tokens_te.expand(len(cells_bne), -1, -1), cells_bne], dim=1), norm)
        query_thd = _by_head(attention.q_projection(norm(tokens_te)), attention)
        # Turning a key by its position is the same as turning the query back by it.
        turn_nt = torch.arange(len(tokens_te)) - torch.arange(unit_bne.shape[1])[:, None]
        angle_nt1d = turn_nt[..., None, None] * rope.freqs.repeat(2)
        first, second = query_thd.chunk(2, dim=-1)
        query_nthd = query_thd * angle_nt1d.cos() + torch.cat([-second, first], dim=-1) * angle_nt1d.sin()
        logit_njb = _probes(query_nthd, attention.k_projection, norm) @ unit_bne.permute(1, 2, 0)
        pooled_bje = logit_njb.permute(2, 1, 0).contiguous().softmax(dim=-1) @ unit_bne
        tokens_bte = tokens_te + _read_out(pooled_bje, attention, norm)
        tokens_bte = tokens_bte + block.mlp(block.layernorm_mlp(tokens_bte))
        return self.stock.out_ln(tokens_bte).unflatten(0, x_BRiCE.shape[:2])


def _by_head(x: Tensor, attention: Any) -> Tensor:
    return x.unflatten(-1, (attention.num_heads, -1))


def _unit(x: Tensor, norm: Any) -> Tensor:
    """Apply an RMS norm without its weights, which go with the next projection."""
    square = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square() / x.shape[-1]
    return x * torch.rsqrt(square + (norm.eps or torch.finfo(x.dtype).eps))


def _probes(tokens_bthd: Tensor, projection: Any, norm: Any) -> Tensor:
    """Return the vectors (b, j, e) whose products with a cell's `_unit` are the logits of attention."""
    n_heads, width = tokens_bthd.shape[2:]
    weight_hde = (projection.weight * norm.weight / width**0.5).unflatten(0, (n_heads, width))
    return torch.einsum("bthd,hde->bhte", tokens_bthd, weight_hde).flatten(1, 2)


def _read_out(pooled_bje: Tensor, attention: Any, norm: Any) -> Tensor:
    """Project the cells' weighted means, which is the weighted mean of their projections."""
    weight_hde = (attention.v_projection.weight * norm.weight).unflatten(0, (attention.num_heads, -1))
    value_bthd = torch.einsum("bhte,hde->bthd", pooled_bje.unflatten(1, (len(weight_hde), -1)), weight_hde)
    return attention.out_projection(value_bthd.flatten(2))
