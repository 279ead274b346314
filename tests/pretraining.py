"""Tiny pretraining runs for tests."""

from pathlib import Path

import pandas as pd

from bulkrna.commands import main

ROOT = Path(__file__).resolve().parents[1]
TINY = {"width": 8, "hidden": [32]}


def train_args(data, folder, *extra, objective="mgm", epochs=2):
    return [
        *("fit", "--config", str(ROOT / "configs" / f"{objective}.yaml")),
        *("--data.path", str(data), "--trainer.default_root_dir", str(folder)),
        *("--model.width=8", "--model.hidden=[32]", "--data.batch_size=16", "--export.weights=bundled"),
        *(f"--trainer.max_epochs={epochs}", "--trainer.accelerator=cpu", *map(str, extra)),
    ]


def train(data, folder, *extra, **options):
    """Run `bulkrna train` and return its exit code."""
    return main(["train", *train_args(data, folder, *extra, **options)])


def saved(adata, path):
    adata.write_zarr(path) if path.suffix == ".zarr" else adata.write_h5ad(path)
    return path


def logged(folder):
    """Every row of a run's CSV logs."""
    return pd.concat(map(pd.read_csv, sorted(folder.glob("logs/*/metrics.csv"))), ignore_index=True)
