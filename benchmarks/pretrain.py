"""Time to the best validation loss of a plain, tuned training loop.

    python benchmarks/pretrain.py

The baseline trains the paper's network in a bare PyTorch loop with fused AdamW, under autocast where
bfloat16 is native, until its validation loss stops falling. Ours is `bulkrna train`'s default network on the
same objective, rows and batch size, timed until it has matched that loss. Both clocks include normalising,
and ours the principal components. `same_network_ratio` compares epochs of the paper's network alone. The
data is simulated.
"""

import argparse
import json
import time
from typing import Any

import numpy as np
import torch
from anndata import AnnData
from lightning import Trainer
from lightning.pytorch.callbacks import LambdaCallback
from torch.utils.data import DataLoader, TensorDataset

from bulkrna.cohort.simulation import simulate
from bulkrna.encoders.in_fold import objective_class
from bulkrna.features.normaliser import Normaliser
from bulkrna.modules.base import EncoderModule
from bulkrna.networks.hardware import best_device, has_fast_bfloat16, seeded
from bulkrna.training.data import AnnDataModule
from bulkrna.training.hardware import best_precision
from bulkrna.training.quiet import quiet_lightning
from bulkrna.training.stopping import steps_before_training

# The paper's settings on both sides, so that the losses are of the same task.
OBJECTIVES: dict[str, dict[str, Any]] = {
    "mgm": {"mask_share": 0.15},
    "contrastive": {"temperature": 0.1, "neighbours": 0},
    "vae": {},
    "autoencoder": {},
}
DEVICE = best_device()
PATIENCE = 3

# The seconds since the start, and the validation loss, at each validation.
Curve = list[tuple[float, float]]


def data_module(cohort: AnnData, args: argparse.Namespace) -> AnnDataModule:
    options = {"n_genes": args.genes, "batch_size": args.batch_size, "validation_share": 0.2, "group": "none"}
    return AnnDataModule(**options).use(cohort)


def train_ours(module: EncoderModule, data: AnnDataModule, epochs: int, goal: float, clock: Any) -> Curve:
    curve: Curve = []

    def note(trainer: Trainer, _: Any) -> None:
        curve.append((clock() - began, float(trainer.callback_metrics["val_loss"])))
        trainer.should_stop = curve[-1][1] <= goal

    began = clock()
    with quiet_lightning():
        Trainer(
            accelerator=DEVICE.type,
            devices=1,
            precision=best_precision(DEVICE),
            max_epochs=epochs,
            callbacks=[LambdaCallback(on_validation_end=note)],
            logger=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
            num_sanity_val_steps=steps_before_training(module),
        ).fit(module, datamodule=data)
    return curve


def train_plain(module: EncoderModule, cohort: AnnData, args: argparse.Namespace, clock: Any) -> Curve:
    rows = [data_module(cohort, args).rows(part) for part in ("train", "validation")]
    began = clock()
    x_ng = torch.from_numpy(Normaliser(n_genes=args.genes).fit(cohort[rows[0]]).transform(cohort))
    module.build(x_ng.shape[1])
    module.to(DEVICE)
    loader = DataLoader(TensorDataset(x_ng[rows[0]]), args.batch_size, shuffle=True)
    optimiser = torch.optim.AdamW(module.parameters(), module.learning_rate, fused=True)

    def loss_of(batch_ng: torch.Tensor) -> torch.Tensor:
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=has_fast_bfloat16(DEVICE)):
            return module.losses(batch_ng.to(DEVICE))["loss"]

    curve: Curve = []
    for epoch in range(args.epochs):
        module.train()
        for (batch_ng,) in loader:
            optimiser.zero_grad()
            loss_of(batch_ng).backward()
            optimiser.step()
        module.eval()
        losses = []
        for index, batch_ng in enumerate(x_ng[rows[1]].split(args.batch_size)):
            with torch.no_grad(), seeded(index, DEVICE):  # the masks and noise that ours is judged on
                losses.append(float(loss_of(batch_ng)))
        curve.append((clock() - began, float(np.mean(losses))))
        if epoch - np.argmin([loss for _, loss in curve]) >= PATIENCE:
            break
    return curve


def compare(objective: str, args: argparse.Namespace) -> dict[str, float]:
    clock = time.process_time if args.cpu_time else time.perf_counter
    # Whole batches only, so that both ways take the same steps: one sample a donor, a fifth held out.
    cohort = simulate(n_samples=args.steps * args.batch_size * 5 // 4, n_genes=args.genes * 11 // 10)

    def module(network: str) -> EncoderModule:
        torch.manual_seed(0)
        return objective_class(objective)(network=network, **OBJECTIVES[objective])

    plain = train_plain(module("paper"), cohort, args, clock)
    plain_seconds, goal = min(plain, key=lambda point: point[1])
    same = train_ours(module("paper"), data_module(cohort, args), 2, -np.inf, clock)
    ours = train_ours(module("pca"), data_module(cohort, args), args.epochs, goal, clock)
    seconds, loss = next((point for point in ours if point[1] <= goal), ours[-1])
    plain_epoch, same_epoch = (np.median(np.diff([at for at, _ in curve])) for curve in (plain, same))
    return {
        "ratio": round(plain_seconds / seconds, 2) if loss <= goal else 0.0,
        "seconds": round(seconds, 2),
        "plain_seconds": round(plain_seconds, 2),
        "validation_loss": round(loss, 4),
        "plain_validation_loss": round(goal, 4),
        "plain_epochs": len(plain),
        "same_network_ratio": round(float(plain_epoch / same_epoch), 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--objectives", nargs="+", default=list(OBJECTIVES))
    parser.add_argument("--genes", type=int, default=10_000)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--steps", type=int, default=16, help="batches in an epoch")
    parser.add_argument("--epochs", type=int, default=30, help="the most on either side")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; use with one thread")
    args = parser.parse_args()
    results = {}
    for objective in args.objectives:
        results[objective] = compare(objective, args)
        print(objective, results[objective], flush=True)
    machine = {"device": DEVICE.type, "threads": torch.get_num_threads(), "precision": best_precision(DEVICE)}
    print(json.dumps({"ratio": min(result["ratio"] for result in results.values()), **machine, **results}))


if __name__ == "__main__":
    main()
