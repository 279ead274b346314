"""SOAP (Vyas et al., arXiv 2409.11321): Adam in the eigenbasis of each weight matrix's gradients."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


class Soap(torch.optim.Optimizer):
    """Adam for vectors; for matrices, Adam after rotating rows and columns to decorrelate the gradient.

    Args:
        params: Parameters or parameter groups.
        lr: The learning rate.
        betas: The decay of the momentum, and of the second moments.
        refresh: Steps between updates of the rotations.
    """

    def __init__(
        self, params: Any, lr: float, betas: tuple[float, float] = (0.95, 0.99), refresh: int = 10
    ) -> None:
        super().__init__(params, {"lr": lr, "betas": betas, "refresh": refresh})

    def step(self, closure: Callable[[], float] | None = None) -> float | None:  # type: ignore[override]
        """Take one step."""
        loss = closure() if closure else None
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    self._update(weight, weight.grad, group)
        return loss

    @torch.no_grad()
    def _update(self, weight: Tensor, grad: Tensor, group: dict[str, Any]) -> None:
        state, (beta1, beta2) = self.state[weight], group["betas"]
        if not state:
            state.update(step=0, momentum=torch.zeros_like(grad), square=torch.zeros_like(grad))
        state["step"] += 1
        momentum = state["momentum"].lerp_(grad, 1 - beta1)
        if grad.ndim == 2:
            left = self._basis(state, "left", grad @ grad.T, group)
            right = self._basis(state, "right", grad.T @ grad, group)
            grad, momentum = left.T @ grad @ right, left.T @ momentum @ right
        change = momentum / (state["square"].lerp_(grad.square(), 1 - beta2).sqrt() + 1e-8)
        if grad.ndim == 2:
            change = left @ change @ right.T
        unbias = (1 - beta2 ** state["step"]) ** 0.5 / (1 - beta1 ** state["step"])
        # Just after a rotation the second moments are stale, and could let one step run away.
        change *= unbias / (unbias * change.square().mean().sqrt()).clamp(min=1)
        weight.sub_(change, alpha=group["lr"])

    @staticmethod
    def _basis(state: dict[str, Any], side: str, product: Tensor, group: dict[str, Any]) -> Tensor:
        covariance = state.setdefault(side, product).lerp_(product, 1 - group["betas"][1])
        if state["step"] % group["refresh"] == 0 or state["step"] < group["refresh"]:
            # The rotations need float64, which Apple's GPUs lack.
            precise = (covariance.cpu() if covariance.is_mps else covariance).double()
            scaled = precise / (precise.trace() + 1e-30)
            steady = scaled + 1e-9 * torch.eye(len(scaled), device=scaled.device)
            if state["step"] <= 2 * group["refresh"]:
                basis = torch.linalg.eigh(steady).eigenvectors.flip(1)
            else:
                # One power iteration follows the eigenvectors without reordering them.
                basis = torch.linalg.qr(steady @ state[f"{side}_basis"].to(steady.device).double()).Q
            state[f"{side}_basis"] = basis.to(product.dtype).to(product.device)
        return state[f"{side}_basis"]
