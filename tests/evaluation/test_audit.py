import numpy as np
import pandas as pd
import pytest

import bulkrna
from bulkrna.evaluation.audit.duplicates import near_duplicates
from bulkrna.evaluation.audit.permutation import shuffle_among_donors
from bulkrna.evaluation.audit.sex import sex_mismatches
from bulkrna.evaluation.plan import plan_folds
from bulkrna.heads.ridge import RidgeRegressor
from bulkrna.options import PlanOptions


def table(result, title):
    return next(section.table for section in result.sections if section.title == f"Audit: {title}")


def test_a_label_that_only_follows_the_study_is_exposed():
    adata = bulkrna.simulate(300, 600, n_tissues=1)
    donors = adata.obs["donor"].cat.codes.to_numpy()
    chance = np.where(adata.obs["study"].isin(["sim_study_1", "sim_study_2"]), 0.9, 0.1)
    adata.obs["label"] = np.where(np.random.default_rng(0).random(len(donors))[donors] < chance, "a", "b")
    result = bulkrna.evaluate(adata, "label", methods="ridge", permutations=4, folds=3)
    assert result.scores.loc[0, "auroc"] > 0.7
    _, alone, within = table(result, "confounding").set_index("Column").loc["study"]
    assert alone > 0.75
    assert within < 0.65
    assert table(result, "held-out studies")["AUROC"].iloc[-1] < 0.65
    assert table(result, "permutation test")["Shuffled mean"].item() > 0.65
    assert "Knowing study alone gives" in " ".join(result.wording.doubts)


def test_a_real_signal_passes(cohort):
    result = bulkrna.evaluate(cohort, "age", methods="ridge,metadata_only", permutations=9)
    assert table(result, "permutation test")["p"].item() == 0.1
    assert "Nothing that was checked" in result.verdict[1]
    direct = bulkrna.evaluate(cohort, "age", methods="ridge", folds="study", audit=False)
    assert table(result, "held-out studies")["MAE"].iloc[-1] == pytest.approx(direct.scores.loc[0, "mae"])
    assert result.warnings == []


def test_a_lab_is_held_out_whole_and_set_beside_its_own_usual_score(cohort):
    cohort.obs["lab"] = np.where(cohort.obs["study"].isin(["sim_study_1", "sim_study_2"]), "north", "south")
    result = bulkrna.evaluate(cohort, "age", methods="ridge")
    held_out = bulkrna.evaluate(cohort, "age", methods="ridge", folds="lab", audit=False).scores.loc[0, "mae"]
    errors = (result.predictions["prediction"] - result.predictions["truth"]).abs()
    usual = errors.groupby(cohort.obs["lab"].to_numpy()).mean().mean()
    assert (
        f"With each lab held out, their mean MAE goes from {usual:.2f} to {held_out:.2f}" in result.verdict[2]
    )


def test_shuffling_keeps_donors_whole_and_labels_in_their_study(cohort):
    obs = cohort.obs
    y, donors, studies = obs["age"].to_numpy(), obs["donor"].cat.codes.to_numpy(), obs["study"].to_numpy()
    shuffled = obs.assign(age=shuffle_among_donors(y, donors, studies, np.random.default_rng(0)))
    assert (shuffled["age"] != y).mean() > 0.7
    assert shuffled.groupby(donors)["age"].nunique().max() == 1
    before, after = (
        each.drop_duplicates("donor")[["study", "age"]].value_counts().sort_index()
        for each in (obs, shuffled)
    )
    pd.testing.assert_series_equal(before, after)


def test_studies_that_are_just_the_tissues_are_not_held_out(cohort):
    assert plan_folds(cohort, "age").studies is not None
    cohort.obs["study"] = "study of " + cohort.obs["tissue"].astype(str)
    assert plan_folds(cohort, "age").studies is None


def test_a_resequenced_sample_under_another_donor_is_found():
    adata = bulkrna.simulate(60, 500)
    adata.obs["fold"] = adata.obs["donor"].cat.codes % 2
    twin = np.flatnonzero(adata.obs["fold"] == 1)[-1]
    assert near_duplicates(plan_folds(adata, "age", PlanOptions(folds="fold"))).empty
    adata.X[twin] = np.random.default_rng(0).poisson(adata.X[0] * 3)
    found = near_duplicates(plan_folds(adata, "age", PlanOptions(folds="fold")))
    assert found.iloc[:, :2].to_numpy().tolist() == [list(adata.obs_names[[0, twin]])]


def test_the_sex_mismatches_of_age_blood_are_found(shared):
    adata = bulkrna.read_cohort(shared / "cohorts/age_blood.h5ad")
    assert set(sex_mismatches(adata)["Sample"]) == set(adata.obs_names[adata.obs["sex_mismatch"]])


def quick(adata, target, **options):
    return bulkrna.evaluate(adata, target, **{"methods": "ridge", "folds": 3} | options)


@pytest.mark.parametrize("column", ["plate", "flowcell", "RIN", "extracted on"])
def test_a_confounder_is_found_whatever_its_name(cohort, column):
    ill, noise = (cohort.obs["diagnosis"] != "control").to_numpy(), np.random.default_rng(0).random(90)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta((400 * ill + 300 * noise).round(), "D")
    cohort.obs[column] = {"RIN": 6 + 2 * ill + noise, "extracted on": dates.astype(str)}.get(
        column, np.where(ill, "A", "B")
    )
    cohort.obs["ill"] = ill
    del cohort.obs["diagnosis"], cohort.obs["study"]
    result = quick(cohort, "ill")
    assert f"Knowing {column} alone" in " ".join(result.wording.doubts)
    assert table(result, "confounding").set_index("Column").at[column, "AUROC alone"] > 0.9


def test_many_idle_columns_raise_no_alarm(cohort):
    rng = np.random.default_rng(0)
    cohort.obs[[f"idle {number}" for number in range(30)]] = rng.integers(4, size=(90, 30))
    assert "Nothing that was checked" in quick(cohort, "sex", study="none").wording.passed[0]


def test_a_missing_value_is_not_taken_for_its_column(cohort):
    cohort.obs["ill"] = cohort.obs.pop("diagnosis") != "control"
    cohort.obs["sex"] = cohort.obs["sex"].mask(cohort.obs["ill"] & (cohort.obs["donor"].cat.codes % 4 > 0))
    result = quick(cohort, "ill", study="none")
    assert "Knowing whether sex is missing alone" in " ".join(result.wording.doubts)
    assert table(result, "confounding").set_index("Column").at["sex", "AUROC alone"] < 0.7


@pytest.mark.parametrize("unit", ["counts", "cpm", "log2"])
def test_a_label_that_follows_depth_is_exposed_in_any_unit(unit):
    adata, rng = bulkrna.simulate(60, 400, 1, 1), np.random.default_rng(0)
    adata.obs["label"] = deep = adata.obs["donor"].cat.codes.to_numpy() % 2
    counts = rng.binomial(adata.X, np.where(deep, 0.2, 0.02)[:, None])
    cpm = counts / counts.sum(axis=1, keepdims=True) * 1e6
    adata.X = {"counts": counts, "cpm": cpm, "log2": np.log2(1 + cpm)}[unit]
    assert "The target can be told from" in " ".join(quick(adata, "label", unit=unit).warnings)


def test_any_column_can_name_the_studies_and_an_id_for_each_person_does_not(cohort):
    cohort.obs["hospital"], cohort.obs["study_id"] = cohort.obs.pop("study"), cohort.obs["donor"]
    assert "No study could be held out" in quick(cohort, "age").verdict[2]
    assert "With each hospital held out" in quick(cohort, "age", study="Hospital").verdict[2]


def test_a_failure_inside_the_audit_is_told_as_it_is(cohort, monkeypatch):
    fit, fits = RidgeRegressor.fit, []

    def fail_after_the_folds(self, X, y, groups=None):
        fits.append(None)
        if len(fits) > 3:
            raise MemoryError("no room")
        return fit(self, X, y, groups)

    monkeypatch.setattr(RidgeRegressor, "fit", fail_after_the_folds)
    assert quick(cohort, "age").warnings == ["The audit failed: MemoryError: no room"]
