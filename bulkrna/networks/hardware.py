"""Which number format the hardware multiplies fastest."""

import torch


def has_fast_bfloat16(device: torch.device) -> bool:
    """Say whether the device has bfloat16 instructions; emulating them is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
