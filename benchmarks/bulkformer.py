"""Time BulkFormer's embedding against the same model built from performer-pytorch and PyG.

Both get the same random weights, graph, samples and precision. Each side runs in a fresh process, so that its
peak memory is its own. Needs the `benchmarks` extra, and Linux for the CPU's memory figures.
"""

import argparse
import ctypes
import gc
import json
import multiprocessing
import re
import statistics
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch
from bulkformer_reference import Reference
from torch import Tensor

from bulkrna.bulkformer.state_dict import build_network, rename
from bulkrna.networks.bulkformer import MISSING
from bulkrna.networks.hardware import has_fast_bfloat16
from bulkrna.networks.losses.masked_mse import masked_mse

EDGES_PER_GENE = 20
SIDES = ("reference_float32", "float32", "reference_bfloat16", "bfloat16")


def measure(side: str, args: argparse.Namespace) -> dict[str, Any]:
    """Build one side, then time each batch. Returns the median, the peak memory and the embeddings."""
    warnings.filterwarnings("ignore", "Sparse ")  # PyG uses a part of PyTorch that is in beta
    torch.manual_seed(0)
    receivers = torch.arange(args.genes).repeat_interleave(EDGES_PER_GENE)
    edges = torch.stack([receivers, torch.randint_like(receivers, args.genes)]).unique(dim=1)
    weights = torch.rand(edges.shape[1])
    pooled = torch.randperm(args.genes)[: args.genes // 50 * 10].to(args.device)
    x_ng = (2 + 2 * torch.randn(args.repeats * args.batch, args.genes)).relu().to(args.device)
    masked_ng = (torch.rand(x_ng.shape) < 0.15).to(args.device)

    model = Reference(edges, weights, args.genes, args.width, args.blocks, args.layers)
    parameters = sum(parameter.numel() for parameter in model.parameters())
    is_reference, mixed = side.startswith("reference"), side.endswith("bfloat16")
    if not is_reference:
        model = build_network(rename(model.state_dict()), edges, weights, "The reference")
    model.to(args.device).train(args.training)
    optimiser = torch.optim.AdamW(model.parameters())

    def work(rows: slice) -> Tensor:
        given_ng = x_ng[rows].masked_fill(masked_ng[rows], MISSING)
        with (
            torch.autocast(args.device, torch.bfloat16, enabled=mixed),
            torch.set_grad_enabled(args.training),
        ):
            if not args.training:
                return (
                    model(given_ng)[1][:, pooled].mean(1) if is_reference else model.embed(given_ng, pooled)
                )
            predicted_ng = model(given_ng)[0] if is_reference else model(given_ng)
            loss = masked_mse(predicted_ng, x_ng[rows], masked_ng[rows])
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        return loss.detach().view(1, 1)

    peak_megabytes = watch_memory(args.device)
    outputs, seconds = [], []
    for start in range(0, len(x_ng), args.batch):
        began = time.perf_counter()
        outputs += work(slice(start, start + args.batch)).tolist()  # tolist waits for the GPU
        seconds.append((time.perf_counter() - began) / args.batch)
    return {
        "seconds": statistics.median(seconds),
        "megabytes": peak_megabytes(),
        "outputs": outputs,
        "parameters": parameters,
    }


def watch_memory(device: str) -> Callable[[], float]:
    """Return a function that gives the peak memory above what is in use now, in megabytes."""
    gc.collect()
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        held = torch.cuda.memory_allocated()
        return lambda: (torch.cuda.max_memory_allocated() - held) / 1e6

    def high_water_mark() -> float:
        return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6

    ctypes.CDLL(None).malloc_trim(0)  # or memory freed while building would be reused unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the mark
    resident = high_water_mark()
    return lambda: high_water_mark() - resident


def largest_error(outputs: list[list[float]], expected: list[list[float]]) -> float:
    """The largest relative error of any sample's output."""
    actual_nd, expected_nd = torch.tensor(outputs), torch.tensor(expected)
    return float(((actual_nd - expected_nd).norm(dim=1) / expected_nd.norm(dim=1)).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="batches timed on each side")
    parser.add_argument("--batch", type=int, default=1, help="samples in a batch")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--training", action="store_true", help="time a training step, not embedding")
    for name, size in {"genes": 20_010, "width": 640, "blocks": 3, "layers": 4}.items():
        parser.add_argument(f"--{name}", type=int, default=size)
    args = parser.parse_args()

    # Without native bfloat16 the default precision is float32, and emulating it would take minutes.
    sides = SIDES if has_fast_bfloat16(torch.device(args.device)) else SIDES[:2]
    results = {}
    for side in sides:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            result = results[side] = process.submit(measure, side, args).result()
        print(f"{side:>18}: {result['seconds']:7.2f} s a sample, {result['megabytes']:6.0f} MB", flush=True)

    ratios, memory_shares = {}, []
    for precision in sides[1::2]:
        ours, reference = results[precision], results[f"reference_{precision}"]
        ratios[f"{precision}_ratio"] = round(reference["seconds"] / ours["seconds"], 2)
        memory_shares.append(ours["megabytes"] / reference["megabytes"])
    figures = {
        "parameters": results["float32"]["parameters"],
        "threads": torch.get_num_threads(),
        **{
            f"{side}_{key}": round(results[side][key], 3)
            for key in ("seconds", "megabytes")
            for side in sides
        },
        "ratio": min(ratios.values()),
        **ratios,
        "memory_share": round(max(memory_shares), 3),
        "float32_error": largest_error(
            results["float32"]["outputs"], results["reference_float32"]["outputs"]
        ),
        "default_error": largest_error(results[sides[-1]]["outputs"], results["float32"]["outputs"]),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
