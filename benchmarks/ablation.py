"""The accuracy of `stack` against the best recorded peer of each real cohort, and what each part adds.

    python benchmarks/ablation.py

The experts are fitted once per fold, and each variant refits only the second level. The last two columns
hold out whole labs or studies, and give the mean over them.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from folds import add_cohort_arguments, read_design, score_folds
from sklearn.base import clone

from bulkrna.cohort.matrix import take_rows
from bulkrna.evaluation.plan import CVPlan
from bulkrna.stack import stack
from bulkrna.stack.tables import Opinions
from bulkrna.tasks.base import class_table
from bulkrna.weights import Weights, resolve_weights

NEW_LABS = {"age_blood": ("lab", "mae"), "tb_blood": ("study", "auroc")}


def variants(model: Any, y_n: np.ndarray, test: AnnData) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each variant's name, with its standardised predictions or its probabilities."""
    held_out, new = model.experts_.held_out(), model.experts_.opinions(test)
    target, names = model.target(y_n).take(model.experts_.rows_), np.array(model.experts_.names_)

    def refitted(experts: np.ndarray, n_components: int | None = None) -> tuple[Any, Opinions]:
        before, after = (
            each._replace(
                predictions_mce=each.predictions_mce[..., experts],
                components_mk=each.components_mk[:, :n_components],
            )
            for each in (held_out, new)
        )
        return clone(model.combiner_).fit(before, target), after

    yield "stack", model.combiner_.predict(new)
    yield "without leaning", model.combiner_.predict(new._replace(distance_m=0 * new.distance_m))
    yield "blend alone", model.combiner_.from_blend(new)
    yield "TabPFN alone", model.combiner_.from_tabpfn(new)
    combiner, opinions = refitted(np.arange(len(names)), n_components=0)
    yield "without components", combiner.predict(opinions)
    for name in names:
        combiner, opinions = refitted(names != name)
        yield f"without {name}", combiner.predict(opinions)
    combiner, opinions = refitted(names == "ridge")
    yield "ridge expert alone", combiner.from_blend(opinions)


def score_variants(design: CVPlan, weights: Weights) -> pd.DataFrame:
    """Return a row of scores per variant."""
    task, y, tables = design.task.name, design.target.y, defaultdict(list)
    for fold in design.folds:
        train, test = take_rows(design.adata, fold.train), take_rows(design.adata, fold.test)
        model: Any = stack(task, weights).fit(train, y[fold.train], design.donors.codes[fold.train])
        for name, output in variants(model, y[fold.train], test):
            if task == "regression":
                tables[name].append(pd.DataFrame({"prediction": output * model.scale_ + model.mean_}))
            else:
                tables[name].append(class_table(model.classes_, output))
    return pd.DataFrame({name: score_folds(design, folds) for name, folds in tables.items()}).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_cohort_arguments(parser)
    args = parser.parse_args()
    weights = resolve_weights(args.weights)
    peers = pd.read_csv(args.data / "peers.tsv", sep="\t").query("cohort in @args.cohorts")
    best = peers["r2"].fillna(peers["auroc"]).groupby(peers["cohort"]).max()

    lead, balanced, new_labs = {}, {}, {}
    for cohort in args.cohorts:
        design = read_design(args.data, cohort)
        scores = score_variants(design, weights)
        lead[cohort] = scores[design.task.metrics[0].key]
        if "balanced_accuracy" in scores:
            balanced[cohort] = scores["balanced_accuracy"]
        if cohort in NEW_LABS:
            column, metric = NEW_LABS[cohort]
            by_group = score_variants(read_design(args.data, cohort, column), weights)
            new_labs[f"{cohort} by {column}, {metric}"] = by_group[metric]
        print(cohort, scores.loc["stack"].round(3).to_dict(), flush=True)

    table = pd.DataFrame(lead)
    margins = table - best
    table = table.assign(
        margin=margins.mean(axis=1), balanced=pd.DataFrame(balanced).mean(axis=1), **new_labs
    )
    peer_balanced = peers.groupby("peer")["balanced_accuracy"].mean().max()
    table.loc["best peer"] = pd.Series({**best, "balanced": peer_balanced})
    print(table.round(4).to_string(na_rep=""))
    summary = {
        "weights": weights.name,
        "sha256": weights.sha256[:12],
        "mean_margin": round(margins.loc["stack"].mean(), 4),
        "worst_margin": round(margins.loc["stack"].min(), 4),
        "variants": json.loads(table.to_json(orient="index", double_precision=4)),
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
