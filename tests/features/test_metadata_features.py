import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from sklearn.preprocessing import OneHotEncoder

from bulkrna.features.metadata import MetadataFeatures


@pytest.mark.parametrize("n_batches", [3, 5, 9])
def test_codes_are_one_hot_with_rare_levels_pooled_and_unseen_ones_zero(n_batches, monkeypatch):
    monkeypatch.setattr("bulkrna.features.metadata._MOST_LEVELS", 5)
    rng = np.random.default_rng(0)
    labels = {"batch": rng.integers(n_batches, size=60).astype(str), "sex": rng.choice(["f", "m"], 60)}
    obs = pd.DataFrame(labels, index=np.arange(60).astype(str))
    obs.iloc[-1] = "unseen"
    adata = AnnData(np.zeros((60, 1)), obs.copy())
    expected = OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=5).fit(obs[:50])
    coded = MetadataFeatures(["batch", "sex"]).fit(adata[:50]).transform(adata)
    np.testing.assert_array_equal(coded, expected.transform(obs))
