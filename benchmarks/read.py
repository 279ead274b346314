"""Time `read_cohort` against pandas and plain Arrow on a simulated count table of the IBD cohort's size.

Each reader runs in a fresh process, so that its peak memory is its own. Memory is the growth of the
process during the read, as a multiple of the float32 matrix.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
from pyarrow import csv

from bulkrna.reading import read_cohort


def write_table(path: Path, n_samples: int, n_genes: int) -> float:
    """Write negative-binomial counts with genes in rows, and return their total."""
    rng, total = np.random.default_rng(0), 0.0
    names = ["gene_id", *(f"biopsy_{number}" for number in range(n_samples))]
    with pa.output_stream(path) as file:
        for start in range(0, n_genes, 4000):
            ids = [f"ENSG{number:011d}" for number in range(start, min(start + 4000, n_genes))]
            mean_g = rng.lognormal(1.5, 3, len(ids)).clip(max=2e5)
            counts_ng = rng.poisson(mean_g * rng.gamma(4, 0.25, (n_samples, len(ids))))
            options = csv.WriteOptions(include_header=start == 0, delimiter="\t", quoting_style="none")
            csv.write_csv(pa.table([ids, *counts_ng], names=names), file, options)
            total += counts_ng.sum()
    return total


def read_with_arrow(path: Path) -> pa.Table:
    """Parse with Arrow's defaults, on all cores. This makes no matrix and checks nothing."""
    return csv.read_csv(path, parse_options=csv.ParseOptions(delimiter="\t")).drop_columns("gene_id")


READERS: dict[str, Callable[[Path], Any]] = {
    "bulkrna": lambda path: read_cohort(path).X,
    "pandas": lambda path: pd.read_csv(path, sep="\t", index_col=0),
    "pyarrow": read_with_arrow,
}


def measure(reader: str, path: Path) -> dict[str, float]:
    before, start, cpu_start = psutil.Process().memory_info().rss, time.perf_counter(), time.process_time()
    values = READERS[reader](path)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    parts = values.columns if isinstance(values, pa.Table) else [values]
    total = float(sum(np.asarray(part).sum(dtype=np.float64) for part in parts))
    return {
        "seconds": seconds,
        "cpu_seconds": cpu_seconds,
        "bytes": peak - before,
        "peak": peak,
        "total": total,
    }


def in_fresh_process(function: Any, *args: object) -> Any:
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n-samples", type=int, default=2490)
    parser.add_argument("--n-genes", type=int, default=56_000)
    parser.add_argument("--repeats", type=int, default=2, help="the fastest run of each reader counts")
    parser.add_argument("--gzip", action="store_true")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / ("counts.tsv.gz" if args.gzip else "counts.tsv")
        total = in_fresh_process(write_table, path, args.n_samples, args.n_genes)
        file_bytes = path.stat().st_size
        runs = [
            {name: in_fresh_process(measure, name, path) for name in READERS} for _ in range(args.repeats)
        ]
    if any(result["total"] != total for run in runs for result in run.values()):
        raise SystemExit("A reader's total differs from the table's.")

    matrix_bytes = 4 * args.n_samples * args.n_genes
    figures = {"samples": args.n_samples, "genes": args.n_genes, "file_mb": round(file_bytes / 1e6)}
    for name in READERS:
        figures[f"{name}_seconds"] = round(min(run[name]["seconds"] for run in runs), 2)
        figures[f"{name}_cpu_seconds"] = round(min(run[name]["cpu_seconds"] for run in runs), 2)
        figures[f"{name}_memory_over_matrix"] = round(
            max(run[name]["bytes"] for run in runs) / matrix_bytes, 2
        )
    figures["bulkrna_process_peak_over_matrix"] = round(
        max(run["bulkrna"]["peak"] for run in runs) / matrix_bytes, 2
    )
    figures["ratio"] = round(figures["pandas_seconds"] / figures["bulkrna_seconds"], 2)
    figures["ratio_to_pyarrow"] = round(figures["pyarrow_seconds"] / figures["bulkrna_seconds"], 2)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
