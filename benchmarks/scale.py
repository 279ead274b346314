"""Time, memory and accuracy of `stack` on a simulated cohort of the paper's size, and on a tenth of it.

    python benchmarks/scale.py

Each method runs in a process of its own, whose peak memory includes the cohort. At full size `mlp` and
`ridge` are slow, so they cover the first `--compared-folds`, and all three are compared on those.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import anndata
from folds import predict_folds, score_folds

from bulkrna.cohort.simulation import simulate
from bulkrna.evaluation.plan import plan_folds
from bulkrna.methods.spec import make_method
from bulkrna.options import PlanOptions

FOLDS = 5


def write_cohort(path: Path, n_samples: int, n_genes: int) -> None:
    simulate(n_samples, n_genes, n_tissues=8).write_h5ad(path)


def measure(name: str, path: Path, n_folds: int, n_compared: int, args: argparse.Namespace) -> dict[str, Any]:
    design = plan_folds(anndata.read_h5ad(path), args.target, PlanOptions(folds=FOLDS))
    method = make_method(name, design.task.name, weights=args.weights)
    started, cpu_started = time.perf_counter(), time.process_time()
    tables = predict_folds(method, design, n_folds)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    metric = design.task.metrics[0].key
    return {
        "folds": n_folds,
        "seconds": round(time.perf_counter() - started, 1),
        "cpu_seconds": round(time.process_time() - cpu_started, 1),
        "peak_gb": round(peak / 1e9, 2),
        metric: round(score_folds(design, tables)[metric], 4),
        f"{metric}_on_compared_folds": round(score_folds(design, tables[:n_compared])[metric], 4),
    }


def in_new_process(function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, nargs="+", default=[5787, 57_873], help="one run per size")
    parser.add_argument("--genes", type=int, default=10_000)
    parser.add_argument("--target", default="age", choices=["age", "diagnosis"])
    parser.add_argument("--folds", type=int, default=FOLDS, choices=range(1, FOLDS + 1), help="for stack")
    parser.add_argument("--compared-folds", type=int, default=1, choices=range(1, FOLDS + 1))
    parser.add_argument("--peers", nargs="*", default=["mlp", "ridge"])
    parser.add_argument("--weights", default="bundled")
    args = parser.parse_args()
    n_compared = min(args.compared_folds, args.folds)

    results: dict[int, dict[str, Any]] = {}
    for n_samples in args.samples:
        with tempfile.TemporaryDirectory() as folder:
            path, results[n_samples] = Path(folder) / "cohort.h5ad", {}
            in_new_process(write_cohort, path, n_samples, args.genes)
            for name in ("stack", *args.peers):
                n_folds = args.folds if name == "stack" else n_compared
                results[n_samples][name] = in_new_process(measure, name, path, n_folds, n_compared, args)
                print(n_samples, name, results[n_samples][name], flush=True)
    setting = {"data": "simulated", "genes": args.genes, "target": args.target, "weights": args.weights}
    print(json.dumps(setting | {"compared_folds": n_compared, "samples": results}))


if __name__ == "__main__":
    main()
