"""Time the way to a report: default `evaluate` and `fit` as whole processes, on simulated cohorts.

    python benchmarks/report_time.py [--samples 500 5000] [--only evaluate fit predict targets]

Times are also given in products: the time that this machine takes to multiply a float32 matrix of 5,000
samples with its transpose. `predict` reads 20 samples from a text file, and `targets` sets many numeric
targets against one. Both use the smallest cohort.
"""

import argparse
import json
import sys
import tempfile
import timeit
from contextlib import chdir
from typing import Any

import numpy as np
from anndata import AnnData
from processes import time_command

import bulkrna

PARTS = ("evaluate", "fit", "predict", "targets")
_PRODUCT_ROWS, _NEW_SAMPLES = 5000, 20


def product_seconds(n_genes: int) -> float:
    x_ng = np.random.default_rng(0).standard_normal((_PRODUCT_ROWS, n_genes), dtype=np.float32)
    return min(timeit.repeat(lambda: x_ng @ x_ng.T, number=1, repeat=2))


def with_traits(adata: AnnData, count: int) -> list[str]:
    """Add numeric targets that each follow some genes, and return their names."""
    rng, names = np.random.default_rng(0), [f"trait_{number}" for number in range(count)]
    for name in names:
        share_ng = (adata.X[:, rng.choice(adata.n_vars, 50)] + 1) / adata.X.sum(axis=1, keepdims=True)
        signal_n = np.log(share_ng) @ rng.normal(size=50)
        adata.obs[name] = signal_n / signal_n.std() + rng.normal(0, 0.5, adata.n_obs)
    return names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, nargs="+", default=[500, 5000])
    parser.add_argument("--genes", type=int, default=20_000)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--targets", type=int, default=20)
    parser.add_argument("--methods", nargs="+", default=["ridge", "stack", "defaults"], help="for `targets`")
    args = parser.parse_args()
    product = product_seconds(args.genes)
    figures: dict[str, Any] = {"product_seconds": round(product, 2)}

    def measure(label: str, command: str) -> float:
        seconds, gb = time_command(f"{command} --overwrite").values()
        row = {"seconds": seconds, "products": seconds / product, "peak_gb": gb}
        figures[label] = {key: round(value, 2) for key, value in row.items()}
        print(label, figures[label], file=sys.stderr, flush=True)
        return seconds

    for n_samples in args.samples:
        smallest = n_samples == min(args.samples)
        adata = bulkrna.simulate(n_samples + _NEW_SAMPLES, args.genes, seed=1)
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            adata[n_samples:].to_df().T.to_csv("new.csv")
            adata = adata[:n_samples].copy()
            adata.write_h5ad("cohort.h5ad")
            if "evaluate" in args.only:
                measure(
                    f"evaluate {n_samples}", "evaluate cohort.h5ad --target age --weights bundled --out run"
                )
            if "fit" in args.only or (smallest and "predict" in args.only):
                measure(f"fit {n_samples}", "fit cohort.h5ad --target age --out clock.model")
            if smallest and "predict" in args.only:
                measure("predict", "predict clock.model new.csv --out predicted.csv")
            if smallest and "targets" in args.only:
                names = with_traits(adata, args.targets)
                adata.write_h5ad("cohort.h5ad")
                for methods in args.methods:
                    chosen = "--weights bundled" if methods == "defaults" else f"--methods {methods}"
                    command = f"evaluate cohort.h5ad {chosen} --out traits --target"
                    one = measure(f"{methods}, one target", f"{command} {names[0]}")
                    many = measure(
                        label := f"{methods}, {len(names)} targets", f"{command} {','.join(names)}"
                    )
                    figures[label]["times_one"] = round(many / one, 1)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
