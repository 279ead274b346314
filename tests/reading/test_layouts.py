import numpy as np
import pandas as pd
import pytest

from bulkrna.cohort.metadata import as_labels
from bulkrna.reading import read_cohort


def test_public_layouts_give_their_known_answers(shared):
    folder = shared / "inputs"
    index = pd.read_csv(folder / "index.tsv", sep="\t", keep_default_na=False)
    assert len(index) >= 35
    for known in index.itertuples():
        adata = read_cohort(folder / known.data, samples=folder / known.sheet if known.sheet else None)
        assert (*adata.shape, adata.uns["unit"]) == (known.samples, known.genes, known.unit), known.case
        assert np.nansum(adata.X, dtype=float) == pytest.approx(known.sum, rel=1e-6), known.case
        if known.column:
            assert ",".join(as_labels(adata.obs[known.column]).fillna("")) == known.column_values, known.case
