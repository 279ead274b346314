"""Trainer settings that follow from the machine."""

import os
from typing import Any, Literal

import torch
from lightning.pytorch.plugins.environments import LightningEnvironment

from bulkrna.networks.hardware import best_device, has_fast_bfloat16


def best_precision(device: torch.device) -> Literal["bf16-mixed", "32-true"]:
    """Multiply in bfloat16 where that is native. Weights and optimiser state stay float32."""
    return "bf16-mixed" if has_fast_bfloat16(device) else "32-true"


def fit_to_machine(options: Any) -> None:
    """Settle the Trainer's options that the user left to us."""
    if options.accelerator == "auto" and torch.cuda.is_available():
        options.accelerator = best_device().type
    on_cuda = options.accelerator in ("gpu", "cuda") and torch.cuda.is_available()
    on_apple_gpu = options.accelerator != "cpu" and torch.backends.mps.is_available()
    device = torch.device("cuda" if on_cuda else "mps" if on_apple_gpu else "cpu")
    options.precision = options.precision or best_precision(device)
    options.sync_batchnorm &= on_cuda  # torch cannot do it elsewhere


def lone_process_plugins(options: Any) -> list[Any]:
    """Keep Lightning from taking a SLURM job's other tasks for partners of a run on one device."""
    is_lone = options.devices in (1, "1") and options.num_nodes == 1 and options.strategy == "auto"
    return [LightningEnvironment()] if is_lone and os.environ.get("SLURM_NTASKS", "1") != "1" else []
