"""A linear layer for thousands of genes that trains in bfloat16 on a CPU without asking for memory.

Autocast makes three weight-sized tensors a step: the weights in bfloat16, their gradient, and that
gradient in float32. At this size each comes fresh from the operating system, whose page faults cost more
than the multiplications. This layer computes the same values in memory that it keeps.

Axes: n samples, i inputs, o outputs.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable


class WideLinear(nn.Linear):
    """`nn.Linear`, with the same parameters and results.

    As after `zero_grad(set_to_none=False)`, a gradient's memory is reused: clone it to keep it.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self._kept: dict[str, Tensor] = {}

    def forward(self, x_ni: Tensor) -> Tensor:
        in_bfloat16 = torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu") == torch.bfloat16
        training_on_cpu = torch.is_grad_enabled() and self.weight.requires_grad and x_ni.is_cpu
        if not (in_bfloat16 and training_on_cpu and x_ni.ndim == 2) or torch.compiler.is_compiling():
            return super().forward(x_ni)
        if not self._kept:
            self._kept = {name: torch.empty_like(self.weight, dtype=torch.bfloat16) for name in _HALVES}
        if self.weight.grad is not None:
            self._kept["last_gradient"] = self.weight.grad
        return _Product.apply(x_ni.bfloat16(), self.weight, self.bias.bfloat16(), self._kept)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_kept": {}}


_HALVES = ("weight", "gradient")


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x_ni: Tensor, weight_oi: Tensor, bias_o: Tensor, kept: dict[str, Tensor]) -> Tensor:
        ctx.save_for_backward(x_ni, weight_oi)
        ctx.kept = kept
        return torch.addmm(bias_o, x_ni, kept["weight"].copy_(weight_oi).T)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, output_no: Tensor) -> tuple[Tensor | None, Tensor, Tensor, None]:
        (x_ni, weight_oi), kept = ctx.saved_tensors, ctx.kept
        half_oi = torch.mm(output_no.T, x_ni, out=kept["gradient"])
        spare_oi = kept.pop("last_gradient", None)
        # While gradients accumulate over several batches, the last one is still in use.
        reusable = spare_oi is not None and weight_oi.grad is None
        gradient_oi = spare_oi.copy_(half_oi).detach() if reusable else half_oi.to(weight_oi.dtype)
        input_ni = output_no @ kept["weight"] if ctx.needs_input_grad[0] else None
        return input_ni, gradient_oi, output_no.sum(dim=0), None
