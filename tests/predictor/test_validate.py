import anndata
import numpy as np
import pytest
from sklearn.metrics import r2_score, recall_score

import bulkrna
from bulkrna.errors import InputError


def section(result, title):
    return next(each for each in result.sections if each.title.startswith(title))


def test_a_new_cohort_is_scored_overall_and_per_study(clock, new):
    result = bulkrna.validate(clock, new, "age")
    guess = bulkrna.predict(clock, new)["prediction"].to_numpy()
    assert result.scores.loc[0, "r2"] == pytest.approx(r2_score(new.obs["age"], guess))
    first = (new.obs["study"] == "sim_study_1").to_numpy()
    per_study = section(result, "Audit: scores within each study").table.set_index("Group")["R²"]
    assert per_study["sim_study_1"] == pytest.approx(r2_score(new.obs["age"][first], guess[first]))
    assert "No sample or donor is shared" in result.notes[-1]


def test_training_donors_are_left_out_or_the_score_is_marked(clock, halves):
    returning = halves[0][:30].copy()
    returning.obs_names = "again_" + returning.obs_names
    mixed = bulkrna.validate(clock, anndata.concat([returning, halves[1]], uns_merge="first"), "age")
    assert len(mixed.predictions) == halves[1].n_obs
    assert "30 samples share" in mixed.warnings[0]
    same = bulkrna.validate(clock, returning, "age")
    assert same.scores.loc[0, "scoring"] == "training donors"
    assert "validate nothing" in str(same)


def test_one_class_against_the_rest_keeps_its_threshold(halves, new, tmp_path):
    train = halves[0][:150].copy()
    del train.obs["study"]
    bulkrna.fit(train, "diagnosis", method="ridge", positive="Disease_A", folds=2).save(tmp_path / "model")
    model = bulkrna.load_model(tmp_path / "model")
    table = bulkrna.predict(model, new)
    said = table["p_disease_a"] >= model.estimator.threshold_
    assert table["prediction"].tolist() == np.where(said, "disease_a", "not disease_a").tolist()
    result, sick = bulkrna.validate(model, new, "diagnosis"), new.obs["diagnosis"] == "disease_a"
    assert result.scores.loc[0, "sensitivity"] == pytest.approx(recall_score(sick, said))
    assert result.scores.loc[0, "specificity"] == pytest.approx(recall_score(~sick, ~said))
    assert len(section(result, "Predictions: calling disease_a").table) == 1 + 4
    controls = bulkrna.validate(model, new[~sick], "diagnosis", out=tmp_path / "controls.csv")
    assert controls.scores.loc[0, "specificity"] == result.scores.loc[0, "specificity"]


def test_labels_that_the_model_does_not_know_are_refused(cohort):
    model = bulkrna.fit(cohort, "diagnosis", method="linear", where="diagnosis!=disease_b", folds=2)
    with pytest.raises(InputError, match="holds 'disease_b', but the model knows"):
        bulkrna.validate(model, cohort, "diagnosis")


def test_donors_are_recognised_by_the_column_that_grouped_the_training_data(cohort):
    cohort.obs = cohort.obs.rename(columns={"donor": "household"})
    model = bulkrna.fit(cohort, "age", method="ridge_by_tissue", group="household", folds=2)
    cohort.obs_names = "again_" + cohort.obs_names
    assert bulkrna.validate(model, cohort, "age").scores.loc[0, "scoring"] == "training donors"
    assert bulkrna.validate(model, cohort, "age", unrelated=True).scores.loc[0, "scoring"] == "external"


def test_a_sample_has_one_acceleration_whatever_its_company(clock, new):
    whole = bulkrna.validate(clock, new, "age").acceleration.set_index("sample")["acceleration"]
    for rows in (slice(0, 1), slice(0, 12)):
        few = bulkrna.validate(clock, new[rows], "age").acceleration
        np.testing.assert_allclose(few["acceleration"], whole[few["sample"]], atol=1e-3)


def test_a_model_leads_with_its_score_in_a_new_study(clock):
    held_out = section(clock.evaluation, "Audit: held-out studies").table["MAE"].iloc[-1]
    assert str(clock).index(f"In a new study, expect MAE {held_out:.3f}") < str(clock).index(
        "Cross-validated"
    )


def test_a_model_predicts_an_ordinary_anndata_and_nothing_below_zero(cohort):
    cohort.obs["dose"] = (cohort.obs["age"] - 45).clip(lower=0)
    model = bulkrna.fit(cohort, "dose", method="ridge", folds=3, study="none")
    cohort.uns.clear()
    assert model.predict(cohort)[["prediction", "lower"]].min().tolist() == [0, 0]


def test_saving_or_adding_to_obs_loses_nothing(clock, new, tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="not a model of age"):
        clock.save(tmp_path / "notes")
    ages = new.obs["age"].tolist()
    with pytest.raises(InputError, match="no earlier prediction"):
        bulkrna.predict(clock, new, key_added="age")
    assert ((tmp_path / "notes").read_text(), new.obs["age"].tolist()) == ("mine", ages)


def test_a_clock_that_ranks_well_but_is_offset_is_said_to_be(clock, new):
    new.obs["age"] += 30
    assert (
        "in order better than chance, but its values (off by -"
        in bulkrna.validate(clock, new, "age").verdict[0]
    )
