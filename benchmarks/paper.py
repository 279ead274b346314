"""Print the rows of docs/paper.md: each claim of the paper beside what the given runs measured.

    python benchmarks/paper.py runs/age_tcga_paired runs/age_tcga_large runs/ibd_rectum

Each folder is the output of a config in configs/paper. Nothing is fitted here.
"""

import argparse
import json
from pathlib import Path

import pandas as pd
from sklearn.metrics import r2_score

NAIVE, CLASSICAL = ["tabpfn"], ["linear", "ridge", "random_forest", "xgboost", "mlp"]
SELF_SUPERVISED = [f"{objective}_tabpfn" for objective in ("mgm", "contrastive", "vae", "autoencoder")]
TREES = ["variable_random_forest", "variable_xgboost"]

# The claim, what the authors quote for it, and the methods said to be ahead and behind. A side's best counts.
CLAIMS = [
    ("On 500 genes TabPFN beats forests and XGBoost", "0.606 against 0.541", NAIVE, TREES),
    ("Genes beyond the first 100 add little", "a figure", NAIVE, ["tabpfn, 100 genes"]),
    (
        "On all genes a classical method beats TabPFN",
        "0.75 against 0.607; IBD 0.74 against 0.637",
        CLASSICAL,
        NAIVE,
    ),
    ("A classical method beats TabPFN on random genes", "no number", CLASSICAL, ["random_tabpfn"]),
    ("Ensembles gain a little", "0.627 against 0.607", ["tabpfn_ensemble", "tabpfn_vote"], NAIVE),
    ("TabPFN beats the hierarchy", "0.607 against 0.573", NAIVE, ["tabpfn_hierarchy"]),
    ("TabPFN beats self-supervised embeddings", "0.607 against 0.526", NAIVE, SELF_SUPERVISED),
    (
        "TabPFN beats BulkFormer's embeddings",
        "0.607 against 0.461; IBD 0.637 against 0.544",
        NAIVE,
        ["bulkformer_tabpfn"],
    ),
    ("TabPFN beats TabICL", "IBD 0.637 against 0.578", NAIVE, ["tabicl"]),
    ("TabPFN beats TabFlex", "IBD 0.637 against 0.515", NAIVE, ["tabflex"]),
    (
        "Models by tissue beat the global one",
        "0.722 (colon) against 0.607 (all)",
        ["tabpfn_by_tissue"],
        NAIVE,
    ),
    (
        "Splitting by sex gains more",
        "0.705 against 0.657 (blood)",
        ["tabpfn_by_tissue_sex"],
        ["tabpfn_by_tissue"],
    ),
    (
        "Tissue and sex match the best classical method",
        "0.75 against 0.75",
        ["tabpfn_by_tissue_sex"],
        CLASSICAL,
    ),
    ("Future work: genes linked to the target help", "not tried", ["linked_tabpfn"], NAIVE),
    ("Future work: a partition chosen by validation helps", "not tried", ["tabpfn_by_best"], NAIVE),
]


class Run:
    """One output folder: R² or balanced accuracy of each method, grouped and under the paper's protocol."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        scores = pd.read_csv(folder / "scores.csv").query("status == 'ok'")
        self.weights = sorted(set(scores["weights"]) - {"none"})
        curve = ", " + scores["genes"].astype("Int64").astype(str) + " genes"
        scores["method"] += curve.where(scores["genes"].notna(), "")
        self.metric = "r2" if "r2" in scores else "balanced_accuracy"
        by_protocol = scores.groupby(["protocol", "method"])[self.metric].first().unstack()
        self.protocol = "paper" if list(by_protocol.index) == ["paper"] else "grouped"
        self.scores = by_protocol.rename({"both": "grouped"}).loc[self.protocol]
        self.ungrouped = by_protocol.loc["paper"] if len(by_protocol) > 1 else None

    def compare(self, ahead: list[str], behind: list[str]) -> str:
        sides = [self.scores.reindex(methods).max() for methods in (ahead, behind)]
        return "not run" if pd.isna(sides).any() else "{:.3f} against {:.3f}".format(*sides)

    def leak(self) -> str:
        """Compare the protocols by their mean over the methods, since one method's gap is mostly noise."""
        if self.ungrouped is None:
            return "no donor repeats, or one protocol was run"
        return f"{self.ungrouped.mean():.3f} against {self.scores.mean():.3f}"

    def within_tissues(self) -> str:
        """Count the tissues whose own model beats the global one on the same samples."""
        if self.metric != "r2" or "tabpfn_by_tissue" not in self.scores:
            return "not run"
        truth, details = (
            pd.read_csv(self.folder / self.protocol / name, low_memory=False).query(
                "method == 'tabpfn_by_tissue'"
            )
            for name in ("predictions.csv", "details.csv")
        )
        table = truth.merge(details, on="sample")
        wins = [
            r2_score(rows["truth"], rows["prediction"]) > r2_score(rows["truth"], rows["global_prediction"])
            for _, rows in table[~table["fell_back"].astype(bool)].groupby("subgroup")
        ]
        alone = f"tissue means alone {r2_score(table['truth'], table['mean_prediction']):.3f}"
        return (
            f"in {sum(wins)} of {len(wins)} tissues; {alone}"
            if wins
            else f"no tissue is large enough; {alone}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    runs = {folder.name: Run(folder) for folder in parser.parse_args().folders}
    rows = [
        ["Claim", "The authors, on their data", *(f"`{name}`" for name in runs)],
        ["---"] * (2 + len(runs)),
    ]
    rows += [
        [claim, quoted, *(run.compare(*sides) for run in runs.values())] for claim, quoted, *sides in CLAIMS
    ]
    rows.append(
        ["A tissue's model wins on the same samples", "not tried", *map(Run.within_tissues, runs.values())]
    )
    rows.append(["Ignoring donors raises the mean score", "not tried", *map(Run.leak, runs.values())])
    for row in rows:
        print(f"| {' | '.join(row)} |")
    figures = {
        name: {"metric": run.metric, "protocol": run.protocol, "weights": run.weights}
        | run.scores.dropna().round(4).to_dict()
        for name, run in runs.items()
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
