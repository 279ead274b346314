"""What each part of `stack` adds to its mean margin over the best recorded peers of the wide benchmark.

    python benchmarks/ablation.py

Each variant is fitted afresh. Those "with" a method give that method 30% of the answer; TabPFN has the
bundled weights, and reads 30 genes ranked with the target, or the 500 most variable.
"""

import argparse
import json
from collections import defaultdict

import pandas as pd
from anndata import AnnData
from folds import within_studies
from wide import add_arguments, cohorts, predictions

from bulkrna.methods.spec import MethodSpec
from bulkrna.stack.recipes import RECIPES

EXPERTS = {
    "dense_alone": ["dense"],
    "no_chosen_genes": [name for name, each in RECIPES.items() if not each.weightings[0].effect],
    "only_chosen_genes": [name for name, each in RECIPES.items() if each.weightings[0].effect],
    "no_curves": [name for name, each in RECIPES.items() if not each.decay],
    "no_local": [name for name, each in RECIPES.items() if not each.local],
}
PARTNERS = {
    "with_ranked_tabpfn": MethodSpec("ranked_tabpfn", params={"genes__n_genes": 30}),
    "with_tabpfn": "tabpfn",
}
VARIANTS = [*EXPERTS, "no_studies", *PARTNERS]


def predict_variant(variant: str, adata: AnnData, whole: pd.DataFrame) -> pd.DataFrame:
    if variant in EXPERTS:
        return predictions(adata, MethodSpec("stack", params={"experts": EXPERTS[variant]}))
    if variant == "no_studies":
        obs = adata.obs[[adata.uns["target"], "donor", "fold"]]
        return predictions(AnnData(adata.X, obs, adata.var, adata.uns), "stack")
    numbers = list(whole.filter(regex="^p_").columns) or ["prediction"]
    return whole.assign(**0.7 * whole[numbers] + 0.3 * predictions(adata, PARTNERS[variant])[numbers])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_arguments(parser)
    parser.add_argument("--variants", nargs="+", default=VARIANTS, choices=VARIANTS)
    args = parser.parse_args()

    margins: dict[str, dict[str, float]] = defaultdict(dict)
    for name, adata, study, peers in cohorts(args):
        whole = predictions(adata, "stack")
        tables = {"stack": whole} | {each: predict_variant(each, adata, whole) for each in args.variants}
        for variant, table in tables.items():
            margins[variant][name] = within_studies(table, study) - peers.max()
        print(name, {variant: round(float(each[name]), 3) for variant, each in margins.items()}, flush=True)
    table = pd.DataFrame(margins)
    change = table[args.variants].sub(table["stack"], axis=0)
    summary = {"margin": round(table["stack"].mean(), 4), "change": change.mean().round(4).to_dict()}
    print(json.dumps(summary | {"standard_error": change.sem().fillna(0).round(4).to_dict()}))


if __name__ == "__main__":
    main()
