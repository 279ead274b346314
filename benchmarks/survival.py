"""Survival on the real cohorts: Harrell's C on their fixed folds or in another study, beside the peers'.

python benchmarks/survival.py [--methods stack,ridge] [--cohorts aml_tcga ...] [--across] [--geneicl]
"""

import argparse
import json
import logging
from pathlib import Path
from typing import Any

import pandas as pd
from geneicl_peer import GeneICLSurvival

import bulkrna

OUTCOME: dict[str, Any] = {"target": "time", "event": "event"}


def within(path: Path, methods: dict[str, Any]) -> pd.DataFrame:
    result = bulkrna.evaluate(path, **OUTCOME, methods=methods, folds="fold", weights="bundled", audit=False)
    return result.scores.set_index("method")[["harrell_c", "uno_c", "brier", "seconds"]]


def across(train: Path, test: Path, methods: dict[str, Any]) -> pd.DataFrame:
    """Fit on the genes that both have, and adapt without reading the other study's outcomes."""
    rows = {}
    for name, method in methods.items():
        model = bulkrna.fit(train, **OUTCOME, method=method, genes_of=test, folds=2, weights="bundled")
        adapted = bulkrna.adapt(model, test)
        rows[name] = bulkrna.validate(adapted, test, **OUTCOME).scores.iloc[0][["harrell_c", "uno_c"]]
    return pd.DataFrame(rows).T.astype(float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", default="stack,ridge")
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/cohorts/survival")
    parser.add_argument("--cohorts", nargs="+", help="the cohorts to train on (default: all)")
    parser.add_argument("--across", action="store_true", help="train on one study and validate on another")
    parser.add_argument("--geneicl", action="store_true", help="also run GeneICL, for the ratio of times")
    args = parser.parse_args()
    logging.getLogger("bulkrna").setLevel(logging.ERROR)
    methods: dict[str, Any] = {name: name for name in args.methods.split(",")}
    if args.geneicl:
        methods["geneicl"] = GeneICLSurvival()

    peers = pd.read_csv(args.data / "peers.tsv", sep="\t").query("peer != 'clinical_cox'")
    # Across studies, the peers had each study's genes standardised on their own.
    peers = peers[peers["cohort"].str.fullmatch(r"\w+>\w+/own" if args.across else r"\w+")]
    peers = peers.assign(cohort=peers["cohort"].str.removesuffix("/own"))
    tables = {}
    for cohort in peers["cohort"].unique():
        paths = [args.data / f"{name}.h5ad" for name in cohort.split(">")]
        if not args.cohorts or paths[0].stem in args.cohorts:
            tables[cohort] = across(*paths, methods) if args.across else within(*paths, methods)
    scores = pd.concat(tables).unstack()
    recorded = peers.pivot(index="cohort", columns="peer", values="cindex").add_suffix(" (recorded)")
    table = scores["harrell_c"].join(recorded)
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(3).to_string())

    figures: dict[str, Any] = {"weights": "bundled", "harrell_c": table.mean().round(4).to_dict()}
    figures |= {key: scores[key].mean().round(4).to_dict() for key in ("uno_c", "brier") if key in scores}
    if not args.across:
        figures["seconds"] = seconds = scores["seconds"].sum().round(1).to_dict()
        if args.geneicl:
            figures["ratio"] = round(seconds["geneicl"] / seconds[next(iter(methods))], 1)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
