"""Where, and in which number format, this machine multiplies fastest."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from bulkrna.devices import placement
from bulkrna.errors import InputError

logger = logging.getLogger(__name__)

# The choices of the `use_device` blocks that are open, innermost last.
_choices = ["auto"]
# The operator is private, so it is used only in the release that tests/networks/test_hardware.py has passed.
_HAS_ONEDNN_LINEAR = (
    torch.__version__.startswith("2.13.")
    and torch.backends.mkl.is_available()
    and torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
)


@contextmanager
def use_device(name: str) -> Iterator[None]:
    """Choose what `best_device` returns inside the block, for all threads of this process.

    Args:
        name: cpu, cuda, cuda:N, mps, or auto for a CUDA GPU if there is one.

    Raises:
        InputError: If this machine has no such device.
    """
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9]\d*))?", name):
        raise InputError(f"Unknown device {name!r}: choose auto, cpu, cuda, cuda:N or mps.")
    if name == "mps" and not torch.backends.mps.is_available():
        raise InputError("torch sees no Apple GPU here: choose the device auto or cpu.")
    if name.startswith("cuda") and int(name.partition(":")[2] or 0) >= (count := torch.cuda.device_count()):
        raise InputError(
            f"torch sees {count} CUDA GPU(s) here, so not {name}: choose the device auto or cpu."
        )
    _choices.append(name)
    try:
        yield
    finally:
        _choices.pop()


def best_device() -> torch.device:
    """Return the device that `use_device` chose, or the CPU if this torch cannot run on it.

    Folds that run at once take the GPUs in turn, unless one was named.
    """
    name = _choices[-1]
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and (turn := placement.get().turn) is not None:
        name = f"cuda:{turn % torch.cuda.device_count()}"
    return torch.device(name if name == "cpu" or _runs_kernels(name) else "cpu")


def has_fast_bfloat16(device: torch.device) -> bool:
    """Say whether the device has bfloat16 instructions; emulating them is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the CPU's generator and one device's inside the block, and leave them as they were."""
    gpus = [] if device is None or device.type == "cpu" else [device]
    with torch.random.fork_rng(gpus, device_type=gpus[0].type if gpus else "cuda"):
        torch.default_generator.manual_seed(seed)  # `torch.manual_seed` would seed every GPU
        for gpu in gpus:
            state = torch.Generator(gpu).manual_seed(seed).get_state()
            torch.get_device_module(gpu).set_rng_state(state, gpu)
        yield


def fast_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `functional.linear(x, weight, bias)` by the quickest kernel at hand."""
    # PyTorch sends float32 products to MKL, which runs at half of oneDNN's speed on AMD's with AVX-512.
    # The oneDNN operator has no gradient and ignores autocast.
    suits_onednn = (
        _HAS_ONEDNN_LINEAR
        and x.is_cpu
        and x.dtype == torch.float32
        and not (torch.is_grad_enabled() and (x.requires_grad or weight.requires_grad))
        and not torch.is_autocast_enabled("cpu")
    )
    if not suits_onednn:
        return functional.linear(x, weight, bias)
    # On strided input it falls back to a kernel that is hundreds of times slower.
    return torch.ops.mkldnn._linear_pointwise(x.contiguous(), weight.contiguous(), bias, "none", [], "")


@cache
def _runs_kernels(name: str) -> bool:
    try:
        torch.ones(1, device=name).add(1).item()
    except RuntimeError as error:
        logger.warning("Using the CPU: this torch cannot run on %s (%s).", name, str(error).splitlines()[0])
        return False
    return True
