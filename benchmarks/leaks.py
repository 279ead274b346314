"""What a random label scores when depth or hidden donors could give it away, and what depth was worth.

python benchmarks/leaks.py depth|donors|margin [--methods stack,ridge] [--seeds 5] [--cases a,b]
"""

import argparse
import json
import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

import bulkrna

SAMPLES = 80
QUIET = {"weights": "bundled", "audit": False, "report": False}
COUNTS = ("age_blood", "cancer_platelets", "tb_blood", "gbm_subtype")
# From a uniform number per sample to its label and its millions of reads.
DEPTHS: dict[str, Callable[[np.ndarray, np.random.Generator], tuple[np.ndarray, np.ndarray]]] = {
    "2_against_8": lambda u, rng: (u < 0.5, np.where(u < 0.5, 2, 8)),
    "4_against_8": lambda u, rng: (u < 0.5, np.where(u < 0.5, 4, 8)),
    "0.3_against_8": lambda u, rng: (u < 0.5, np.where(u < 0.5, 0.3, 8)),
    "fractional": lambda u, rng: (u < 0.5, np.where(u < 0.5, 2, 8)),
    "spread": lambda u, rng: (u < 0.5, np.where(u < 0.5, 2 * 4 ** rng.uniform(-1, 1, len(u)), 2)),
    "three_classes": lambda u, rng: ((3 * u).astype(int), 2 * 2 ** (3 * u).astype(int)),
    "number": lambda u, rng: (u, 2 * 4**u),
}
DONORS = ("names", "column", "replicates")


def thinned(blood: AnnData, case: str, rng: np.random.Generator) -> AnnData:
    """Healthy samples of one study, with a random label that sets their depth."""
    healthy = blood[blood.obs["study"] == blood.obs["study"].mode()[0]][:SAMPLES]
    label_n, millions_n = DEPTHS[case]((rng.permutation(healthy.n_obs) + 0.5) / healthy.n_obs, rng)
    kept_n = np.minimum(1, 1e6 * millions_n / healthy.X.sum(axis=1))
    x_ng = rng.binomial(healthy.X.astype(int), kept_n[:, None]).astype(np.float32)
    if case == "fractional":  # two genes share the reads of an ambiguous stretch
        x_ng[:, ::2] *= rng.uniform(0.8, 1.2, x_ng[:, ::2].shape).astype(np.float32)
    obs = pd.DataFrame({"label": label_n if case == "number" else label_n.astype(str)}, healthy.obs_names)
    return AnnData(x_ng, obs, healthy.var, {"unit": "counts"})


def hidden(blood: AnnData, case: str, rng: np.random.Generator) -> AnnData:
    """Repeated samples with a random label per donor, and no heading that names a donor."""
    if case == "replicates":
        donor_n = np.repeat(np.arange(20), 6)
        x_ng = rng.poisson(blood[~blood.obs["donor"].duplicated()].X[donor_n] / 2)
    else:
        repeated = blood[blood.obs["donor"].duplicated(keep=False)]
        donor_n, x_ng = pd.factorize(repeated.obs["donor"])[0], repeated.X
    obs = pd.DataFrame({"label": (rng.permutation(donor_n.max() + 1) % 2)[donor_n].astype(str)})
    visit_n = obs.groupby(donor_n).cumcount()
    names = [f"P{donor:02d}_T{visit}" for donor, visit in zip(donor_n, visit_n, strict=True)]
    obs.index = names if case == "names" else [f"S{row}" for row in range(len(obs))]
    if case == "column":
        obs["MRN"] = 40_000 + donor_n
    return AnnData(np.array(x_ng, dtype=np.float32), obs, blood.var, {"unit": "counts"})


def scores(adata: AnnData, target: str, methods: str, **options: object) -> pd.Series:
    table = bulkrna.evaluate(adata, target, methods=methods, **QUIET, **options).scores
    return table.set_index("method").filter(["r2", "auroc"]).iloc[:, 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("leak", choices=["depth", "donors", "margin"])
    parser.add_argument("--cohorts", type=Path, default=Path(__file__).parents[2] / "shared" / "cohorts")
    parser.add_argument("--methods", default="stack,tabpfn,pca_tabpfn,ridge")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--cases", help="cases, or cohorts for margin (default: all)")
    args = parser.parse_args()
    logging.getLogger("bulkrna").setLevel(logging.ERROR)
    every_case = {"depth": DEPTHS, "donors": DONORS, "margin": COUNTS}[args.leak]

    rows = {}
    for case in args.cases.split(",") if args.cases else every_case:
        adata = bulkrna.read_cohort(args.cohorts / f"{case if args.leak == 'margin' else 'age_blood'}.h5ad")
        if args.leak == "margin":
            # Without studies, depth is evened out even where it tracks the target only through them.
            rows[case] = scores(adata, adata.uns["target"], args.methods, folds="fold", study="none")
        else:
            make = thinned if args.leak == "depth" else hidden
            cohorts = (make(adata, case, np.random.default_rng(seed)) for seed in range(args.seeds))
            by_seed = [scores(each, "label", args.methods, seed=seed) for seed, each in enumerate(cohorts)]
            rows[case] = pd.DataFrame(by_seed).mean()
        print(case, rows[case].round(3).to_dict(), flush=True)
    print(json.dumps({"weights": "bundled", "scores": pd.DataFrame(rows).round(3).to_dict()}))


if __name__ == "__main__":
    main()
