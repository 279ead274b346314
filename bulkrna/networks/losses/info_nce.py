"""InfoNCE between two views of each sample, with negatives from every process."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn import functional


def info_nce(first_nd: Tensor, second_nd: Tensor, temperature: float) -> Tensor:
    """Cross-entropy of picking a sample's other view out of the global batch, by cosine similarity.

    The result is the mean over local samples and both directions. Every process must pass the same
    number of rows, n; the global batch has m.
    """
    views_2nd = functional.normalize(torch.stack([first_nd, second_nd]).float(), dim=-1)
    everyone_2md, start = views_2nd, 0
    if dist.is_available() and dist.is_initialized():
        everyone_2md = torch.cat(_Gather.apply(views_2nd).unbind(), dim=1)
        start = dist.get_rank() * len(first_nd)
    # Dividing by a small temperature would magnify bfloat16's rounding.
    with torch.autocast(first_nd.device.type, enabled=False):
        logits_2nm = views_2nd @ everyone_2md.flip(0).mT / temperature
    own_n = torch.arange(start, start + len(first_nd), device=first_nd.device)
    return functional.cross_entropy(logits_2nm.flatten(0, 1), own_n.repeat(2))


class _Gather(torch.autograd.Function):
    """Stack a tensor from every process and send gradients back, so that many learn what one would."""

    @staticmethod
    def forward(ctx: Any, local: Tensor) -> Tensor:
        parts = [torch.empty_like(local) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, local.contiguous())
        return torch.stack(parts)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        total = gradients[0].clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total[dist.get_rank()]
