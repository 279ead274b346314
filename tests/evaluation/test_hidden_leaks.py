"""Whole runs on cohorts whose donors or depths would give a random label away."""

import numpy as np
import pandas as pd
import pytest

import bulkrna
from tests.cohort.test_donors import DONOR, cohort_of, label_of
from tests.features.test_depth import SHALLOW_CASES, TWO, sequenced

QUICK = {"methods": "ridge", "folds": 3, "audit": False, "report": False}


def hidden_in(place):
    names = [f"P{donor:02d}_T{row % 3}" for row, donor in enumerate(DONOR)] if place == "names" else None
    adata = cohort_of(90, (DONOR, 0.3), names=names, y=label_of(DONOR))
    if place == "column":
        adata.obs["MRN"] = DONOR
    if place == "replicates":
        adata.X = np.random.default_rng(0).poisson(adata.X[DONOR * 3]).astype(np.float32)
    return adata


@pytest.mark.parametrize(
    ("place", "said"),
    [("names", "sample names (as 'P00'"), ("column", "by 'MRN'"), ("replicates", "near-identical")],
)
def test_a_random_label_per_hidden_donor_scores_as_chance(place, said):
    result = bulkrna.evaluate(hidden_in(place), "y", **QUICK)
    assert result.scores["auroc"].item() < 0.7
    assert any(said in note and "30 donors" in note for note in result.notes)
    assert bulkrna.evaluate(hidden_in(place), "y", group="none", **QUICK).scores["auroc"].item() > 0.85


def test_later_visits_of_training_donors_do_not_validate_a_model():
    adata = hidden_in("names")
    first_n = np.arange(90) % 3 == 0
    model = bulkrna.fit(adata[first_n & (DONOR < 20)].copy(), "y", method="ridge", folds=3)
    result = bulkrna.validate(model, adata[~first_n].copy(), "y")
    assert set(result.cohort.adata.obs_names) == set(adata.obs_names[~first_n & (DONOR >= 20)])
    assert result.cohort.donors.count == 10


def test_a_run_says_when_it_thinned_and_a_saved_model_answers_a_sample_alone_as_in_a_batch(tmp_path):
    adata = sequenced(SHALLOW_CASES)
    adata.obs["y"], adata.obs["other"] = np.where(TWO, "case", "control"), np.arange(60) // 30
    assert not [note for note in bulkrna.evaluate(adata, "other", **QUICK).notes if "thinned" in note]
    model = bulkrna.fit(adata, "y", method="ridge", folds=3)
    assert any("in 3 of 3 folds" in note and "0.004 million" in note for note in model.evaluation.notes)
    assert model.evaluation.scores["auroc"].item() < 0.7
    model.save(tmp_path / "model")
    alone = bulkrna.load_model(tmp_path / "model").predict(adata[:1].copy())
    pd.testing.assert_frame_equal(alone, model.predict(adata)[:1], atol=1e-5)
