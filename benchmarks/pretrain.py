"""Samples per second of each objective, against the plain way to train the same network.

    python benchmarks/pretrain.py

The plain way is a bare PyTorch loop in float32 over a per-sample Dataset, with default AdamW. Both ways
start from the same weights, use the same batch size, and validate after every epoch. The data is simulated.
"""

import argparse
import json
import time
from collections.abc import Callable

import numpy as np
import torch
from lightning import Trainer
from lightning.pytorch.callbacks import LambdaCallback
from torch.utils.data import DataLoader, TensorDataset

from bulkrna.cohort.simulation import simulate
from bulkrna.encoders.in_fold import objective_class
from bulkrna.modules.base import EncoderModule
from bulkrna.networks.hardware import best_device, seeded
from bulkrna.training.data import AnnDataModule
from bulkrna.training.hardware import best_precision
from bulkrna.training.quiet import quiet_lightning
from bulkrna.training.stopping import KeepBest

OBJECTIVES = ("mgm", "contrastive", "vae", "autoencoder")
DEVICE = best_device()


def train_ours(
    module: EncoderModule, data: AnnDataModule, epochs: int, clock: Callable[[], float]
) -> tuple[list[float], dict[str, torch.Tensor]]:
    """Train as `bulkrna train` does. Return the time at each epoch's end, and the initial weights."""
    times: list[float] = []
    initial: dict[str, torch.Tensor] = {}
    watch = LambdaCallback(
        on_train_start=lambda *_: initial.update({k: v.clone() for k, v in module.state_dict().items()}),
        on_train_epoch_end=lambda *_: times.append(clock()),
    )
    with quiet_lightning():
        Trainer(
            accelerator=DEVICE.type,
            devices=1,
            precision=best_precision(DEVICE.type),
            max_epochs=epochs,
            callbacks=[KeepBest(patience=None), watch],
            logger=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
            num_sanity_val_steps=0,
        ).fit(module, datamodule=data)
    return times, initial


def train_plain(
    module: EncoderModule, parts: list[torch.Tensor], batch_size: int, epochs: int, clock: Callable[[], float]
) -> tuple[list[float], float]:
    """Return the time at each epoch's end, and the best validation loss."""
    loader = DataLoader(TensorDataset(parts[0]), batch_size, shuffle=True)
    optimiser = torch.optim.AdamW(module.parameters(), module.learning_rate, weight_decay=module.weight_decay)
    times, losses = [], []
    for _ in range(epochs):
        module.train()
        for (x_ng,) in loader:
            optimiser.zero_grad()
            module.losses(x_ng.to(DEVICE))["loss"].backward()
            optimiser.step()
        losses.append(validation_loss(module, parts[1], batch_size))
        times.append(clock())
    return times, min(losses)


@torch.no_grad()
def validation_loss(module: EncoderModule, x_ng: torch.Tensor, batch_size: int) -> float:
    """Judge both ways alike: in float32, on the same masks and noise."""
    module.to(DEVICE).eval()
    with seeded(0, DEVICE):
        losses = [module.losses(batch.to(DEVICE))["loss"] for batch in x_ng.split(batch_size)]
    return float(torch.stack(losses).mean())


def compare(objective: str, args: argparse.Namespace) -> dict[str, float]:
    clock = time.process_time if args.cpu_time else time.perf_counter
    # Whole batches only, so that both ways take the same steps: one sample a donor, a fifth held out.
    cohort = simulate(n_samples=args.steps * args.batch_size * 5 // 4, n_genes=args.genes * 11 // 10)
    data = AnnDataModule(n_genes=args.genes, batch_size=args.batch_size, validation_share=0.2, group="none")
    torch.manual_seed(0)
    ours = objective_class(objective)()
    our_times, initial = train_ours(ours, data.use(cohort), args.epochs, clock)
    ours.trainer = None
    blocks = [list(data.blocks(data.rows(part))) for part in ("train", "validation")]
    parts = [torch.from_numpy(np.concatenate(block)) for block in blocks]
    plain = ours.untrained().to(DEVICE)
    plain.load_state_dict(initial)
    plain_times, plain_loss = train_plain(plain, parts, args.batch_size, args.epochs, clock)
    # The first epoch warms up kernels and allocates the optimiser's state.
    our_rate, plain_rate = (
        len(parts[0]) / float(np.median(np.diff(times))) for times in (our_times, plain_times)
    )
    return {
        "genes": ours.n_genes,
        "samples_per_second": round(our_rate, 1),
        "plain_samples_per_second": round(plain_rate, 1),
        "ratio": round(our_rate / plain_rate, 2),
        "validation_loss": round(validation_loss(ours, parts[1], args.batch_size), 4),
        "plain_validation_loss": round(plain_loss, 4),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--objectives", nargs="+", default=OBJECTIVES)
    parser.add_argument("--genes", type=int, default=10_000)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--steps", type=int, default=16, help="batches in an epoch")
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; use with one thread")
    args = parser.parse_args()
    results = {}
    for objective in args.objectives:
        results[objective] = compare(objective, args)
        print(objective, results[objective], flush=True)
    machine = {"device": DEVICE.type, "threads": torch.get_num_threads(), "precision": best_precision("auto")}
    print(json.dumps({"ratio": min(result["ratio"] for result in results.values()), **machine, **results}))


if __name__ == "__main__":
    main()
