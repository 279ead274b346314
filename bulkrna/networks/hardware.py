"""Where, and in which number format, this machine multiplies fastest."""

import torch
from torch import Tensor
from torch.nn import functional


def best_device() -> torch.device:
    """Return a CUDA GPU if there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_fast_bfloat16(device: torch.device) -> bool:
    """Say whether the device has bfloat16 instructions; emulating them is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fast_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `functional.linear(x, weight, bias)` by the quickest kernel at hand."""
    # PyTorch sends float32 products to MKL, which runs at half of oneDNN's speed on AMD processors.
    # The oneDNN operator has no gradient and ignores autocast.
    suits_onednn = (
        x.is_cpu
        and x.dtype == torch.float32
        and not (torch.is_grad_enabled() and (x.requires_grad or weight.requires_grad))
        and not torch.is_autocast_enabled("cpu")
        and torch.backends.mkl.is_available()
        and torch.backends.mkldnn.is_available()
    )
    if not suits_onednn:
        return functional.linear(x, weight, bias)
    # On strided input it falls back to a kernel that is hundreds of times slower.
    return torch.ops.mkldnn._linear_pointwise(x.contiguous(), weight.contiguous(), bias, "none", [], "")
