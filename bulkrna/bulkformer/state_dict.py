"""Reads the layout and size of a published checkpoint from its tensors, and renames them to ours."""

import re
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from bulkrna.errors import InputError, some
from bulkrna.networks.bulkformer import BulkFormer
from bulkrna.networks.gene_graph import GeneGraph

# Copies of other tensors, and a layer that the authors' forward pass never calls.
_UNUSED = re.compile(r"\.(proj_updater|which_b)\.")

# Applied in order to each published name.
_RENAMES = (
    (r"^module\.", ""),
    (r"^(gene_emb|gene_emb_onehot_layer\.weight)$", "gene_vectors"),
    (r"^gene_emb_proj\.", "identity."),
    (r"^(ae_enc|global_expr_proj)\.", "context."),
    (r"^expr_emb\.inv_freq$", "frequencies"),
    (r"^x_proj\.", "mixer."),
    (r"^gb_formers\.", "blocks."),
    (r"\blayernorm\.", "norm."),
    (r"\.g\.(lin\.)?", ".convolution."),
    (r"\.f\.(\d+)\.net\.layers\.0\.", r".layers.\1:"),
    (r":0\.norm\.", ".attention_norm."),
    (r":0\.fn\.fast_attention\.projection_matrix", ".attention.directions_me"),
    (r":0\.fn\.to_q\.", ".attention.query."),
    (r":0\.fn\.to_k\.", ".attention.key."),
    (r":0\.fn\.to_v\.", ".attention.value."),
    (r":0\.fn\.to_out\.", ".attention.out."),
    (r":1\.norm\.", ".feed_forward.0."),
    (r":1\.fn\.fn\.w1\.", ".feed_forward.1."),
    (r":1\.fn\.fn\.w2\.", ".feed_forward.3."),
)


def rename(published: dict[str, Tensor]) -> dict[str, Tensor]:
    """The tensors that the network uses, in float32 and under its names."""
    state = {}
    for name, tensor in published.items():
        if not _UNUSED.search(name):
            for pattern, replacement in _RENAMES:
                name = re.sub(pattern, replacement, name)
            state[name] = tensor.float()
    return state


def read_architecture(state: dict[str, Tensor], source: str | Path) -> dict[str, Any]:
    """The arguments of the `BulkFormer` that these renamed tensors belong to. Errors name `source`."""
    directions = [name for name in state if name.endswith(".directions_me")]
    if not directions or not {"gene_vectors", "norm.weight"} <= state.keys():
        raise InputError(
            f"{source} is not a BulkFormer of the 2025 or 2026 layout: use one of those releases."
        )
    n_genes, identity_width = state["gene_vectors"].shape
    width = len(state["norm.weight"])
    layers = sum(name.startswith("blocks.0.") for name in directions)
    return {
        "n_genes": n_genes,
        "width": width,
        "blocks": len(directions) // layers,
        "layers": layers,
        "heads": width // state[directions[0]].shape[1],
        "identity_width": identity_width,
        "layout": 2026 if "head.3.weight" in state else 2025,
    }


def build_network(state: dict[str, Tensor], edges: Tensor, weights: Tensor, source: str | Path) -> BulkFormer:
    """A network in eval mode that holds these renamed tensors and this graph."""
    architecture = read_architecture(state, source)
    # On the meta device no time or memory goes to 149M random numbers that would be replaced.
    with torch.device("meta"):
        network = BulkFormer(**architecture)
    network.graph = GeneGraph(architecture["n_genes"])
    network.graph.connect(edges, weights)
    state = (
        state | network.graph.state_dict(prefix="graph.") | {"mean_g": torch.zeros(architecture["n_genes"])}
    )
    shapes = [
        {(name, tensor.shape) for name, tensor in side.items()} for side in (state, network.state_dict())
    ]
    if odd := sorted({name for name, _ in shapes[0] ^ shapes[1]}):
        raise InputError(
            f"{source} departs from the {architecture['layout']} layout at {some(odd, 3)}: "
            "use a checkpoint of that release."
        )
    network.load_state_dict(state, assign=True)
    return network.eval()
