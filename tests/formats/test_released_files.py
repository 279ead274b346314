"""Files that a release wrote, from simulated data, must open whole in every later one."""

import zipfile
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import bulkrna
from bulkrna.encoders import load_encoder

FORMATS = Path(__file__).parent
FORMAT_1 = FORMATS / "1"
MODELS = sorted(f"{path.parent.name}/{path.stem}" for path in FORMATS.glob("*/*.model"))
# The others were given 2/new_samples, which lacks two genes and ends with three ever stranger samples.
COHORTS = {
    "1/stack": "1/cohort",
    "1/ridge": "1/cohort",
    "1/wide_stack": "1/other_lab",
    "2/wide_stack": "1/other_lab",
    "3/panel": "3/new_patients",
    "3/ridge_ordered": "3/new_patients",
    "3/ridge_survival": "3/new_patients",
    "3/stack_ordered": "3/new_patients",
    "3/stack_survival": "3/new_patients",
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_still_predicts_what_it_did_and_can_be_saved_again(name, tmp_path, monkeypatch):
    # Format 2 left BulkFormer's precision to the hardware, and these answers are from one without bfloat16.
    monkeypatch.setattr("bulkrna.modules.bulkformer.has_fast_bfloat16", lambda device: False)
    if "tabicl" in name:
        pytest.importorskip("tabicl")
    expected = pd.read_csv(FORMATS / f"{name}.csv")
    cohort = bulkrna.read_cohort(FORMATS / f"{COHORTS.get(name, '2/new_samples')}.h5ad")
    model = bulkrna.load_model(FORMATS / f"{name}.model")
    model.save(tmp_path / "model")
    # Ages are held to a day, and probabilities to a hundredth of a percent.
    tolerance = 2e-3 if "lower" in expected else 1e-4
    for each in (model, bulkrna.load_model(tmp_path / "model")):
        table = bulkrna.predict(each, cohort).head(len(expected))[expected.columns]
        pd.testing.assert_frame_equal(table, expected, atol=tolerance, rtol=0, check_dtype=False)
    with zipfile.ZipFile(tmp_path / "model") as archive:
        assert b"bulkrna." not in archive.read("parts.json")


@pytest.mark.parametrize("had_bfloat16", [False, True])
def test_a_saved_bulkformer_keeps_its_precision_on_other_hardware(had_bfloat16, tmp_path, monkeypatch):
    def predict_on(has_bfloat16, model):
        monkeypatch.setattr("bulkrna.modules.bulkformer.has_fast_bfloat16", lambda device: has_bfloat16)
        return bulkrna.predict(model, FORMATS / "2/new_samples.h5ad")["prediction"]

    before = predict_on(had_bfloat16, model := bulkrna.load_model(FORMATS / "2/bulkformer.model"))
    model.save(tmp_path / "model")
    np.testing.assert_allclose(predict_on(not had_bfloat16, tmp_path / "model"), before, atol=1e-4)
    assert not np.allclose(predict_on(not had_bfloat16, FORMATS / "2/bulkformer.model"), before, atol=1e-2)


def test_a_survival_model_still_gives_chances_at_other_times():
    expected = pd.read_csv(FORMATS / "3/stack_survival.csv")
    table = bulkrna.predict(FORMATS / "3/stack_survival.model", FORMATS / "3/new_patients.h5ad", horizons=25)
    assert table["survival_25"].between(expected["survival_30"], expected["survival_20"], "neither").all()


def test_a_panel_still_has_its_formula_and_needs_no_other_gene():
    model = bulkrna.load_model(FORMATS / "3/panel.model")
    assert "+ 1.27449 * log2(SIM00027)" in model.formula
    assay = bulkrna.read_cohort(FORMATS / "3/new_patients.h5ad")[:, list(model.genes["gene"])].copy()
    expected = pd.read_csv(FORMATS / "3/panel.csv")
    np.testing.assert_allclose(model.predict(assay)["p_disease_a"], expected["p_disease_a"], atol=1e-4)


@pytest.mark.parametrize("name", ["mgm.ckpt", "embeddings.h5ad"])
def test_an_encoder_still_embeds_as_it_did_and_knows_whom_it_saw(name):
    cohort, encoder = bulkrna.read_cohort(FORMAT_1 / "cohort.h5ad"), load_encoder(FORMAT_1 / name)
    expected = anndata.read_h5ad(FORMAT_1 / "embeddings.h5ad").obsm["X_mgm"]
    np.testing.assert_allclose(encoder.frozen.fit_transform(cohort), expected, atol=1e-4)
    assert encoder.seen(cohort).samples == cohort.n_obs
