import numpy as np
import pandas as pd
import pytest

import bulkrna
from bulkrna.evaluation.audit.duplicates import near_duplicates
from bulkrna.evaluation.audit.permutation import shuffle_among_donors
from bulkrna.evaluation.audit.sex import sex_mismatches
from bulkrna.evaluation.audit.studies import study_labels
from bulkrna.evaluation.design import plan


def table(result, title):
    return next(section.table for section in result.sections if section.title == f"Audit: {title}")


def test_a_label_that_only_follows_the_study_is_exposed():
    adata = bulkrna.simulate(300, 600, n_tissues=1)
    donors = adata.obs["donor"].cat.codes.to_numpy()
    chance = np.where(adata.obs["study"].isin(["sim_study_1", "sim_study_2"]), 0.9, 0.1)
    adata.obs["label"] = np.where(np.random.default_rng(0).random(len(donors))[donors] < chance, "a", "b")
    result = bulkrna.evaluate(adata, "label", methods="ridge", permutations=4, folds=3)
    assert result.scores.loc[0, "auroc"] > 0.7
    alone, within = table(result, "confounding").set_index("Column").loc["study"]
    assert alone > 0.75
    assert within < 0.65
    assert table(result, "held-out studies")["AUROC"].iloc[-1] < 0.65
    assert table(result, "permutation test")["Shuffled mean"].item() > 0.65
    assert "Knowing the study alone gives" in result.verdict[1]


def test_a_real_signal_passes(cohort):
    result = bulkrna.evaluate(cohort, "age", methods="ridge,metadata_only", permutations=9)
    assert table(result, "permutation test")["p"].item() == 0.1
    assert "No column that was checked" in result.verdict[1]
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
    assert study_labels(plan(cohort, "age")) is not None
    cohort.obs["study"] = "study of " + cohort.obs["tissue"].astype(str)
    assert study_labels(plan(cohort, "age")) is None


def test_a_resequenced_sample_under_another_donor_is_found():
    adata = bulkrna.simulate(60, 500)
    adata.obs["fold"] = adata.obs["donor"].cat.codes % 2
    twin = np.flatnonzero(adata.obs["fold"] == 1)[-1]
    assert near_duplicates(plan(adata, "age", folds="fold")).empty
    adata.X[twin] = np.random.default_rng(0).poisson(adata.X[0] * 3)
    found = near_duplicates(plan(adata, "age", folds="fold"))
    assert found.iloc[:, :2].to_numpy().tolist() == [list(adata.obs_names[[0, twin]])]


def test_the_sex_mismatches_of_age_blood_are_found(shared):
    adata = bulkrna.read_cohort(shared / "cohorts/age_blood.h5ad")
    assert set(sex_mismatches(adata)["Sample"]) == set(adata.obs_names[adata.obs["sex_mismatch"]])
