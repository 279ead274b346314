"""The 2025 BulkFormer built from performer-pytorch and PyG, as its authors build it.

Attributes carry the published names, so its state dict is a checkpoint that bulkrna can load.
"""

import torch
from performer_pytorch import Performer
from torch import Tensor, nn
from torch_geometric.nn import GCNConv

ESM2_WIDTH = 1280
HEADS = 8


class Reference(nn.Module):
    def __init__(
        self, edges: Tensor, weights: Tensor, n_genes: int, width: int, blocks: int, layers: int
    ) -> None:
        super().__init__()
        # A sparse matrix, like the authors' SparseTensor. An edge list would cost PyG another gigabyte.
        adjacency = torch.sparse_coo_tensor(edges, weights, (n_genes, n_genes), check_invariants=True)
        self.register_buffer("graph", adjacency.to_sparse_csr(), persistent=False)
        self.gene_emb = nn.Parameter(torch.randn(n_genes, ESM2_WIDTH))
        self.gene_emb_proj = widened(ESM2_WIDTH, width, width)
        self.expr_emb = nn.Module()
        self.expr_emb.register_buffer("inv_freq", 1 / 100 ** (torch.arange(0, width, 2) / width))
        self.ae_enc = widened(n_genes, width, width)
        self.x_proj = widened(width, width, width)
        self.gb_formers = nn.ModuleList(Block(width, layers) for _ in range(blocks))
        self.layernorm = nn.LayerNorm(width)
        self.head = widened(width, width, 1)

    def forward(self, x_ng: Tensor) -> tuple[Tensor, Tensor]:
        """Return the predicted expression and the final tokens."""
        angle = x_ng[..., None] * self.expr_emb.inv_freq
        tokens = torch.cat([angle.sin(), angle.cos()], dim=-1)
        del angle
        tokens[x_ng == -10] = 0
        tokens = self.x_proj(tokens + self.gene_emb_proj(self.gene_emb) + self.ae_enc(x_ng)[:, None])
        for block in self.gb_formers:
            tokens = block(tokens, self.graph)
        tokens = self.layernorm(tokens)
        return self.head(tokens).relu()[..., 0], tokens


class Block(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.layernorm = nn.LayerNorm(width)
        self.g = GCNConv(width, width, cached=True, add_self_loops=False)
        self.f = nn.Sequential(
            *(Performer(dim=width, depth=1, heads=HEADS, dim_head=width // HEADS) for _ in range(layers))
        )

    def forward(self, tokens: Tensor, graph: Tensor) -> Tensor:
        tokens = self.layernorm(tokens)
        # PyTorch's sparse product takes one float32 sample at a time.
        with torch.autocast(tokens.device.type, enabled=False):
            tokens = tokens + torch.stack([self.g(sample.float(), graph) for sample in tokens])
        return self.f(tokens)


def widened(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, 4 * width), nn.ReLU(), nn.Linear(4 * width, outputs))
