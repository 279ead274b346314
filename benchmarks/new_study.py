"""A method in studies that it has not seen, with and without adapting, beside the usual ridge baselines.

python benchmarks/new_study.py [--method stack] [--parts scores,intervals,platforms] [--only age_blood]
"""

import argparse
import json
import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

import bulkrna
from bulkrna.cohort.matrix import take_rows
from bulkrna.evaluation.folds import Fold
from bulkrna.evaluation.plan import CVPlan, plan_folds
from bulkrna.methods.adaptation.adaptation import Adaptation, Labels
from bulkrna.methods.adaptation.batch import Batch
from bulkrna.methods.adaptation.reference import FEWEST_DONORS, Reference
from bulkrna.methods.pipeline import fit_with_groups
from bulkrna.options import PlanOptions
from bulkrna.tasks import predict_table

AGES = ["age_blood", "glioma_age", "liver_age"]
CLASSES = ["aml_karyotype", "breast_er", "breast_survival", "glioma_child_site", "glioma_grade"]
CLASSES += ["glioma_survival", "liver_nash", "ovary_grade", "ovary_histology", "tb_blood", "tb_platforms"]
LABELS, DRAWS = 10, 4


class HeldOutStudy:
    """A method that is fitted without one study, and adapted to batches of it as `bulkrna adapt` would."""

    def __init__(self, plan: CVPlan, fold: Fold, method: str) -> None:
        self.plan, self.fold = plan, fold
        self.fitted = self.fit(method, plan.adata)
        label_nk = plan.task.as_numbers(plan.target.y[fold.train])
        self.reference = Reference().fit(take_rows(plan.adata, fold.train), label_nk, self.donors(fold.train))

    def fit(self, method: str, adata: AnnData) -> object:
        train, estimator = self.fold.train, bulkrna.make_method(method, self.plan.task.name)
        return fit_with_groups(
            estimator, take_rows(adata, train), self.plan.target.y[train], self.donors(train)
        )

    def donors(self, rows: np.ndarray) -> np.ndarray:
        return self.plan.donors.codes[rows]

    def predict(self, fitted: object, adata: AnnData) -> pd.DataFrame:
        return predict_table(fitted, take_rows(adata, self.fold.test)).set_axis(self.fold.test)

    def adapted(self, rows: np.ndarray, revealed_n: np.ndarray | None = None) -> pd.DataFrame:
        samples, every_gene = take_rows(self.plan.adata, rows), np.arange(self.plan.adata.n_vars)
        answer, labels = partial(predict_table, self.fitted), None
        if revealed_n is not None:
            known = rows[revealed_n]
            labels = Labels(np.flatnonzero(revealed_n), self.plan.target.y[known], self.donors(known))
        batch = Batch(self.reference, samples, every_gene, self.donors(rows))
        adaptation = Adaptation.learn(batch, self.plan.task, self.fitted, answer, labels)
        table = answer(adaptation.corrected(self.reference, samples, every_gene))
        table = adaptation.adjusted(self.plan.task, self.fitted, table).set_axis(rows)
        return table if revealed_n is None else table[~revealed_n]


def standardised_per_study(plan: CVPlan) -> AnnData:
    z_ng = bulkrna.Normaliser(bound=np.inf).fit_transform(plan.adata)
    for rows in (fold.test for fold in plan.folds):
        z_ng[rows] = (z_ng[rows] - z_ng[rows].mean(axis=0)) / (z_ng[rows].std(axis=0) + 1e-6)
    return AnnData(z_ng, plan.adata.obs, uns={"unit": "zscore"})


def predictions(study: HeldOutStudy, standardised: AnnData) -> Iterator[tuple[str, pd.DataFrame]]:
    plan, test, rng = study.plan, study.fold.test, np.random.default_rng(0)
    yield "ridge", study.predict(study.fit("ridge", plan.adata), plan.adata)
    yield "ridge standardised per study", study.predict(study.fit("ridge", standardised), standardised)
    yield "unadapted", (unadapted := study.predict(study.fitted, plan.adata))
    yield "adapted", study.adapted(test)
    donors, first = np.unique(study.donors(test), return_index=True)
    for _ in range(DRAWS):
        revealed = rng.permutation(donors)[: min(LABELS, len(donors) // 2)]
        yield f"adapted with {LABELS} labels", study.adapted(test, np.isin(study.donors(test), revealed))
    small = {"five": [rng.choice(test[first], FEWEST_DONORS, replace=False) for _ in range(DRAWS)]}
    if plan.task.name == "classification":
        small["one class"] = [test[plan.target.y[test] == label] for label in np.unique(plan.target.y)]
    for kind, batches in small.items():
        for rows in (rows for rows in batches if len(np.unique(study.donors(rows))) >= FEWEST_DONORS):
            yield f"{kind}, unadapted", unadapted.loc[rows]
            yield f"{kind}, adapted", study.adapted(rows)


def scores(adata: AnnData, method: str) -> pd.DataFrame:
    """Return means over held-out studies. Small batches are scored by accuracy or MAE alone."""
    plan, rows = plan_folds(adata, adata.uns["target"], PlanOptions(folds=study_column(adata))), []
    standardised = standardised_per_study(plan)
    for fold in plan.folds:
        for name, table in predictions(HeldOutStudy(plan, fold, method), standardised):
            truth = plan.target.y[table.index]
            score = pd.Series(plan.task.score(truth, table)).filter(["auroc", "balanced_accuracy", "mae"])
            if "," in name and "mae" not in score:
                score = pd.Series({"accuracy": np.mean(truth == table["prediction"])})
            rows.append({"how": name, "study": fold.name, **score})
    return pd.DataFrame(rows).groupby(["how", "study"], sort=False).mean().groupby("how", sort=False).mean()


def intervals(adata: AnnData, method: str) -> pd.DataFrame:
    """Save a whole model without each study and a fifth of the other donors, and apply it to both."""
    rows, studies, rng = [], adata.obs[study_column(adata)], np.random.default_rng(0)
    for study in studies.unique():
        new, others = adata[studies == study].copy(), adata[studies != study]
        spare_n = pd.factorize(others.obs["donor"])[0] % 5 == 0
        model, home = bulkrna.fit(others[~spare_n], "age", method=method), others[spare_n].copy()
        donors = rng.permutation(new.obs["donor"].unique().astype(str))
        new.obs["known"] = new.obs["age"].where(
            new.obs["donor"].isin(donors[: min(LABELS, len(donors) // 2)])
        )
        models = {"unadapted": model, "adapted": model.adapt(new), "with labels": model.adapt(new, "known")}
        scored = new[new.obs["known"].isna()].copy()
        rows += [{"how": how, **coverage(each, scored)} for how, each in models.items()]
        moved = (
            model.adapt(home, study="none").predict(home)["prediction"] - model.predict(home)["prediction"]
        )
        rows.append({"how": "adapted to the training labs", "years_moved": moved.abs().mean()})
    return pd.DataFrame(rows).groupby("how", sort=False).mean()


def coverage(model: bulkrna.Model, adata: AnnData) -> dict[str, float]:
    try:
        table = model.predict(adata).set_axis(adata.obs_names)
    except bulkrna.InputError:  # another platform, until the model is adapted to it
        return {"refused": 1}
    covered, width = adata.obs["age"].between(table["lower"], table["upper"]), table["upper"] - table["lower"]
    return {
        "covered": covered.mean(),
        "width": width.mean(),
        "unusual": table["unusual"].mean(),
        "refused": 0,
    }


def across_platforms(train: AnnData, new: AnnData, method: str) -> pd.DataFrame:
    """Fit active TB against the rest on one cohort, and adapt to each study of the other."""
    for adata in (train, new):
        adata.obs["tb"] = np.where(adata.obs["diagnosis"].isin(["PTB", "TB"]), "TB", "other")
    model, rows = bulkrna.fit(train, "tb", method=method, positive="TB", genes_of=new), []
    table = model.adapt(new).predict(new).assign(truth=np.where(new.obs["tb"] == "TB", "TB", "not TB"))
    for study, part in table.groupby(new.obs["study"].to_numpy()):
        score = model.card.task_of_model.score(part["truth"].to_numpy(), part)
        rows.append({"study": study, **score, "accuracy": np.mean(part["truth"] == part["prediction"])})
    return pd.DataFrame(rows).set_index("study").drop(columns="f1")


def study_column(adata: AnnData) -> str:
    return "lab" if "lab" in adata.obs else "study"


def shown(title: str, tables: dict[str, pd.DataFrame], by: str) -> dict:
    table = pd.concat(tables, names=["cohort"])
    # Most studies of tb_blood lack a class, so it is shown but not averaged with the others.
    means = table.drop(index="tb_blood", errors="ignore").groupby(by, sort=False).mean().round(3)
    print(
        title, table.round(3).to_string(na_rep=""), "Means:", means.to_string(na_rep=""), sep="\n", flush=True
    )
    return {name: row.dropna().to_dict() for name, row in means.iterrows()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="stack")
    parser.add_argument("--cohorts", type=Path, default=Path(__file__).parents[2] / "shared" / "cohorts")
    parser.add_argument("--only", default=",".join(AGES + CLASSES), help="cohorts to run")
    parser.add_argument("--parts", default="scores,intervals,platforms")
    args = parser.parse_args()
    logging.getLogger("bulkrna").setLevel(logging.ERROR)
    names, method, figures = args.only.split(","), args.method, {"method": args.method}

    def read(name: str) -> AnnData:
        return bulkrna.read_cohort(next(args.cohorts.rglob(f"{name}.h5ad")))

    if "scores" in args.parts:
        tables = {name: scores(read(name), method) for name in names}
        figures["scores"] = shown("Held-out studies", tables, "how")
        figures["mae_adapted"] = {
            name: round(tables[name].at["adapted", "mae"], 2) for name in names if name in AGES
        }
    if "intervals" in args.parts and (ages := [name for name in names if name in AGES]):
        figures["intervals"] = shown(
            "90% intervals", {name: intervals(read(name), method) for name in ages}, "how"
        )
    if "platforms" in args.parts and {"tb_blood", "tb_platforms"} <= set(names):
        pairs = [("tb_blood", "tb_platforms"), ("tb_platforms", "tb_blood")]
        tables = {
            f"{one} to {other}": across_platforms(read(one), read(other), method) for one, other in pairs
        }
        figures["platforms"] = shown("Across platforms", tables, "cohort")
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
