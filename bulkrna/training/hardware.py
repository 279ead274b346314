"""Trainer settings that follow from the machine."""

from typing import Literal

import torch

from bulkrna.networks.hardware import has_fast_bfloat16


def uses_gpu(accelerator: object) -> bool:
    """Say whether Lightning's `accelerator` option leads to CUDA here."""
    return accelerator in ("auto", "gpu", "cuda") and torch.cuda.is_available()


def best_precision(accelerator: object) -> Literal["bf16-mixed", "32-true"]:
    """Multiply in bfloat16 where that is native. Weights and optimiser state stay float32."""
    on_apple_gpu = accelerator != "cpu" and torch.backends.mps.is_available()
    device = torch.device("cuda" if uses_gpu(accelerator) else "mps" if on_apple_gpu else "cpu")
    return "bf16-mixed" if has_fast_bfloat16(device) else "32-true"
