import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

from bulkrna.bulkformer.expression import LogTpm
from bulkrna.errors import InputError

TP53, ACTB, GAPDH = "ENSG00000141510", "ENSG00000075624", "ENSG00000111640"


def sample(unit, **values):
    return AnnData(pd.DataFrame([values], index=["s"], dtype=float), uns={"unit": unit})


def test_counts_become_tpm_by_symbol_with_default_lengths_and_missing_genes():
    normaliser = LogTpm([TP53, ACTB, GAPDH], {TP53: 2000, ACTB: 500})
    # Reads per kilobase are 100, 300 and, at the default length, 600.
    adata = sample("counts", ACTB=150, XIST=600, TP53=200)
    np.testing.assert_allclose(normaliser.transform(adata), [[np.log1p(1e5), np.log1p(3e5), -10]], rtol=1e-6)
    assert normaliser.overlap(adata) == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("unit", "values", "tpm"),
    [
        ("tpm", [0, 7], [0, 7]),
        ("fpkm", [1, 3], [2.5e5, 7.5e5]),
        ("log2", [-1, 3], [0, 7]),
        ("log10", [1, 2], [9, 99]),
        ("ln", np.log1p([1e6, 3e6]), [2.5e5, 7.5e5]),
    ],
)
def test_other_units_are_not_divided_by_length(unit, values, tpm):
    adata = sample(unit, TP53=values[0], ACTB=values[1])
    actual = LogTpm([TP53, ACTB], {TP53: 2000, ACTB: 500}).transform(adata)
    np.testing.assert_allclose(actual, np.log1p([tpm]), rtol=1e-6)


def test_a_missing_value_is_a_missing_gene():
    assert LogTpm([TP53, ACTB]).transform(sample("tpm", TP53=np.nan, ACTB=0)).tolist() == [[-10, 0]]


@pytest.mark.parametrize(
    ("adata", "message"),
    [
        (sample("zscore", TP53=1, ACTB=-1), "use the counts or TPM"),
        (sample("log", TP53=1, ACTB=2), "log2, ln or log10"),
        (sample("tpm", TP53=1, XIST=2), "33% of BulkFormer's 3 genes"),
        (sample("counts", TP53=1, ACTB=2), "no gene lengths"),
    ],
)
def test_unusable_data_is_refused(adata, message):
    with pytest.raises(InputError, match=message):
        LogTpm([TP53, ACTB, GAPDH]).transform(adata)


def test_a_fitted_normaliser_keeps_the_most_variable_genes_as_cpm(counts):
    normaliser = LogTpm(n_genes=10).partial_fit(counts[:15]).partial_fit(counts[15:])
    log_cpm = np.log1p(counts.to_df().div(counts.X.sum(1), axis=0) * 1e6)
    assert set(normaliser.genes) == set(log_cpm.var().nlargest(10).index)
    restored = LogTpm.from_state(normaliser.state())
    np.testing.assert_allclose(restored.transform(counts[:, ::-1]), log_cpm[normaliser.genes], rtol=1e-5)
    with pytest.raises(InputError, match="give the data as counts"):
        restored.transform(AnnData(counts.to_df(), uns={"unit": "tpm"}))


def test_depth_allows_for_the_genes_that_a_cohort_lacks():
    normaliser = LogTpm().partial_fit(sample("counts", A=10, B=30, C=60))
    actual = normaliser.transform(sample("counts", A=20, B=60, OTHER=500))
    np.testing.assert_allclose(actual, [[np.log1p(1e5), np.log1p(3e5), -10]], rtol=1e-6)
