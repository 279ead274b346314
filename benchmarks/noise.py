"""How often the verdict claims a signal in pure noise, and how often it finds a weak real one.

python benchmarks/noise.py [--runs 400] [--weak-runs 10] [--methods a,b]

Noise is a simulated cohort of 20 to 100 samples whose label is drawn at random for each donor. A weak signal
is a draw of 40 to 100 samples from a real cohort. "interval" is the plain rule: the best method's 95%
interval lies above chance.
"""

import argparse
import json
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData, read_h5ad

import bulkrna
from bulkrna.findings import Signal

WEAK = ("tb_progression", "breast_survival", "glioma_survival", "ovary_histology", "blood_age_africa")


def noise(n_runs: int) -> Iterator[tuple[AnnData, str]]:
    for seed in range(n_runs):
        rng = np.random.default_rng(seed)
        adata = bulkrna.simulate(int(rng.integers(20, 101)), 200, 1, 1, seed)
        donor_n = adata.obs["donor"].cat.codes.to_numpy()
        label_d = rng.permutation(donor_n.max() + 1)
        # Classes are where false claims are made, so they are three runs in four.
        adata.obs["label"] = (label_d % 2 if seed % 4 else rng.normal(size=len(label_d)))[donor_n]
        yield adata, "label"


def weak(folder: Path, n_runs: int) -> Iterator[tuple[AnnData, str]]:
    for name in WEAK if n_runs else ():
        adata = read_h5ad(folder / f"{name}.h5ad")
        for seed in range(n_runs):
            rng = np.random.default_rng(seed)
            yield adata[rng.permutation(adata.n_obs)[: rng.integers(40, 101)]].copy(), adata.uns["target"]


def claims(cohorts: Iterator[tuple[AnnData, str]], methods: str | None) -> dict[str, float]:
    rows = []
    for adata, target in cohorts:
        try:
            result = bulkrna.evaluate(adata, target, methods=methods, weights="bundled", audit=False)
        except bulkrna.InputError:  # a draw with too few of a class
            continue
        signal = next(finding for finding in result.findings if isinstance(finding, Signal))
        lead = result.cohort.lead_metric
        lowest = result.scores.set_index("method").at[signal.method, f"{lead.key}_low"]
        rows.append({"verdict": signal.clear, "interval": lowest > lead.chance})
        if len(rows) % 50 == 0:
            print(len(rows), pd.DataFrame(rows).mean().round(3).to_dict(), flush=True)
    return {"runs": len(rows)} | pd.DataFrame(rows).mean().round(4).to_dict()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--weak-runs", type=int, default=10, help="for each real cohort")
    parser.add_argument("--methods", help="default: the default methods")
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/cohorts/wide")
    args = parser.parse_args()
    logging.getLogger("bulkrna").setLevel(logging.ERROR)
    figures = {"noise": noise(args.runs), "weak": weak(args.data, args.weak_runs)}
    print(json.dumps({name: claims(cohorts, args.methods) for name, cohorts in figures.items()}))


if __name__ == "__main__":
    main()
