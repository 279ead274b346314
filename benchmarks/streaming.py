"""Peak memory and speed of a streamed epoch and export, as the file grows tenfold.

    python benchmarks/streaming.py

Each size is trained in a process of its own, whose peak resident memory is read when it ends. The data is
simulated, and the network is narrow so that reading, not arithmetic, is what gets measured.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.simulation import simulate

ROOT = Path(__file__).resolve().parents[1]


def write_corpus(path: Path, block: AnnData, repeats: int) -> None:
    """Write a block of samples many times over, under new names, without holding the whole."""
    obs = pd.DataFrame(index=[f"sample_{number}" for number in range(block.n_obs * repeats)])
    AnnData(obs=obs, var=block.var, uns=block.uns).write_h5ad(path)
    with h5py.File(path, "a") as file:
        stored = file.create_dataset("X", (len(obs), block.n_vars), "float32")
        stored.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
        for start in range(0, len(obs), block.n_obs):
            stored[start : start + block.n_obs] = block.X


def measure(path: Path) -> dict[str, float]:
    command = [sys.executable, ROOT / "train.py", "fit", "--config", ROOT / "configs/mgm.yaml"]
    command += [f"--data.path={path}", f"--trainer.default_root_dir={path.with_suffix('')}"]
    command += ["--data.stream=true", "--trainer.max_epochs=1", "--model.hidden=[64]"]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit("Training failed.")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "file_mb": round(path.stat().st_size / 1e6),
        "peak_mb": round(peak_bytes / 1e6),
        "seconds": round(time.perf_counter() - start, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--thousands", type=int, default=5, help="samples in the smaller file")
    parser.add_argument("--genes", type=int, default=10_000)
    args = parser.parse_args()
    block, results = simulate(1000, args.genes), {}
    with tempfile.TemporaryDirectory() as folder:
        for size, repeats in (("small", args.thousands), ("large", 10 * args.thousands)):
            write_corpus(path := Path(folder, f"{size}.h5ad"), block, repeats)
            results[size] = {"samples": repeats * block.n_obs, **measure(path)}
    print(
        json.dumps(
            {"memory_growth": round(results["large"]["peak_mb"] / results["small"]["peak_mb"], 2), **results}
        )
    )


if __name__ == "__main__":
    main()
