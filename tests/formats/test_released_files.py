"""Files that a release wrote, from simulated data, must open whole in every later one."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import bulkrna
from bulkrna.encoders import load_encoder

FORMATS = Path(__file__).parent
FORMAT_1 = FORMATS / "1"


@pytest.mark.parametrize(
    ("model", "cohort"),
    [
        ("1/stack", "1/cohort"),
        ("1/ridge", "1/cohort"),
        ("1/wide_stack", "1/other_lab"),
        ("2/wide_stack", "1/other_lab"),
    ],
)
def test_a_model_still_predicts_what_it_did(model, cohort):
    table = bulkrna.predict(FORMATS / f"{model}.model", FORMATS / f"{cohort}.h5ad").head(6)
    pd.testing.assert_frame_equal(table, pd.read_csv(FORMATS / f"{model}.csv"), atol=2e-3, rtol=0)


@pytest.mark.parametrize("name", ["mgm.ckpt", "embeddings.h5ad"])
def test_an_encoder_still_embeds_as_it_did_and_knows_whom_it_saw(name):
    cohort, encoder = bulkrna.read_cohort(FORMAT_1 / "cohort.h5ad"), load_encoder(FORMAT_1 / name)
    expected = anndata.read_h5ad(FORMAT_1 / "embeddings.h5ad").obsm["X_mgm"]
    np.testing.assert_allclose(encoder.frozen.fit_transform(cohort), expected, atol=1e-4)
    assert encoder.seen(cohort).samples == cohort.n_obs
