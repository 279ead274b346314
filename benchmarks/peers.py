"""Seconds for five folds of `stack`, GeneICL, a tuned elastic net and XGBoost, on real cohorts.

    python benchmarks/peers.py

Every method starts from the values as read, and is run once on a toy cohort first so that imports are not
timed. `elastic_net` and `xgboost` are our methods of those names. `stock_elastic_net` differs for numeric
targets only, where it is scikit-learn's `ElasticNetCV` with its default search; that is so slow that it runs
only if named in `--peers`. `ratio` is GeneICL's time over ours, on the cohorts that it finishes.
"""

import argparse
import json
import time
from collections.abc import Callable
from typing import Any

import torch
from folds import add_cohort_arguments, predict_folds, read_design, score_folds
from geneicl_peer import MOST_SAMPLES, geneicl_method
from sklearn.linear_model import ElasticNetCV

from bulkrna.cohort.simulation import simulate
from bulkrna.evaluation.plan import CVPlan, plan_folds
from bulkrna.features.normaliser import Normaliser
from bulkrna.heads.tuned import DonorTuned
from bulkrna.methods.pipeline import Method
from bulkrna.methods.spec import make_method
from bulkrna.options import PlanOptions

STOCK = "stock_elastic_net"
PEERS = ("geneicl", "elastic_net", "xgboost")


def cross_validate(name: str, design: CVPlan, clock: Callable[[], float]) -> dict[str, float]:
    task = design.task.name
    if name == "geneicl":
        method = geneicl_method(task == "regression")
    elif name == STOCK and task == "regression":
        method = Method([("genes", Normaliser()), ("head", DonorTuned(ElasticNetCV()))])
    else:
        method = make_method("elastic_net" if name == STOCK else name, task)
    started = clock()
    tables = predict_folds(method, design)
    seconds, metric = clock() - started, design.task.metrics[0].key
    return {"seconds": round(seconds, 2), metric: round(score_folds(design, tables)[metric], 3)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_cohort_arguments(parser)
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=[*PEERS, STOCK])
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; use with one thread")
    args = parser.parse_args()
    clock = time.process_time if args.cpu_time else time.perf_counter

    results: dict[str, dict[str, dict[str, float]]] = {}
    for name in ("stack", *args.peers):
        cross_validate(name, plan_folds(simulate(40, 50), "age", PlanOptions(folds=2)), clock)
        results[name] = {}
        for cohort in args.cohorts:
            design = read_design(args.data, cohort)
            if name != "geneicl" or design.adata.n_obs <= MOST_SAMPLES:
                results[name][cohort] = cross_validate(name, design, clock)
                print(name, cohort, results[name][cohort], flush=True)

    def seconds(name: str, cohorts: Any) -> float:
        return sum(results[name][cohort]["seconds"] for cohort in cohorts)

    ratios = {
        peer: round(seconds(peer, results[peer]) / seconds("stack", results[peer]), 2)
        for peer in args.peers
        if results[peer]
    }
    totals = {name: round(seconds(name, cohorts), 1) for name, cohorts in results.items()}
    by_cohort = {
        cohort: round(seconds("geneicl", [cohort]) / seconds("stack", [cohort]), 2)
        for cohort in results.get("geneicl", ())
    }
    summary = {
        "ratio": ratios.get("geneicl"),
        "ratio_by_cohort": by_cohort,
        "ratios": ratios,
        "seconds": totals,
    }
    print(json.dumps(summary | {"threads": torch.get_num_threads(), "cohorts": results}))


if __name__ == "__main__":
    main()
