"""Files that a release wrote, from simulated data, must open whole in every later one."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import bulkrna
from bulkrna.encoders import load_encoder

FORMAT_1 = Path(__file__).parent / "1"


@pytest.mark.parametrize("method", ["stack", "ridge"])
def test_a_model_still_predicts_what_it_did(method):
    table = bulkrna.predict(FORMAT_1 / f"{method}.model", FORMAT_1 / "cohort.h5ad").head(6)
    pd.testing.assert_frame_equal(table, pd.read_csv(FORMAT_1 / f"{method}.csv"), atol=2e-3, rtol=0)


@pytest.mark.parametrize("name", ["mgm.ckpt", "embeddings.h5ad"])
def test_an_encoder_still_embeds_as_it_did_and_knows_whom_it_saw(name):
    cohort, encoder = bulkrna.read_cohort(FORMAT_1 / "cohort.h5ad"), load_encoder(FORMAT_1 / name)
    expected = anndata.read_h5ad(FORMAT_1 / "embeddings.h5ad").obsm["X_mgm"]
    np.testing.assert_allclose(encoder.frozen.fit_transform(cohort), expected, atol=1e-4)
    assert encoder.seen(cohort).samples == cohort.n_obs
