import numpy as np
import pytest
from anndata import AnnData

import bulkrna
from bulkrna.errors import InputError


def as_cpm(adata):
    return AnnData(adata.X / adata.X.sum(axis=1, keepdims=True) * 1e6, adata.obs, adata.var, {"unit": "cpm"})


@pytest.fixture(scope="module")
def three(halves):
    var = halves[0].var[halves[0].X.mean(axis=0) > 30]
    return list(var["age_effect"].abs().nlargest(3).index)


@pytest.fixture(scope="module")
def small_model(halves, three, tmp_path_factory):
    (path := tmp_path_factory.mktemp("list") / "genes.txt").write_text("\n".join(three))
    return bulkrna.fit(halves[0], "age", method="listed_ridge", gene_list=path, study="none")


def test_a_model_of_three_genes_needs_those_and_no_others(small_model, three, new):
    expected = small_model.predict(new)
    table = small_model.predict(as_cpm(new)[:, three].copy())
    np.testing.assert_allclose(table["prediction"], expected["prediction"], atol=0.01)
    assert table["unusual"].mean() < 0.03
    with pytest.raises(InputError, match=f"carry 0% of its genes' effect: it lacks.*{min(three)}"):
        small_model.predict(new[:, ~new.var_names.isin(three)].copy())


def test_counts_of_three_genes_have_no_depth(small_model, three, new):
    for job in (bulkrna.predict, bulkrna.adapt):
        with pytest.raises(InputError, match="relative to the whole library"):
            job(small_model, new[:, three].copy())


def test_a_sample_that_lacks_the_three_or_is_far_off_in_them_is_unusual(small_model, three, new):
    cpm = as_cpm(new[:6].copy())
    cpm.X[0, cpm.var_names.isin(three)] = np.nan
    assert small_model.predict(cpm)["unusual"].tolist() == [True] + [False] * 5
    assay = cpm[1:, three].copy()
    assay.X[0] /= 1000
    assert small_model.predict(assay)["unusual"].tolist() == [True] + [False] * 4


def test_a_few_genes_of_an_array_are_adapted_to(small_model, three, new):
    logs = 0.6 * np.log2(as_cpm(new)[:, three].X + 1) + [3, -1, 5]
    array = AnnData(logs.astype(np.float32), new.obs[["donor"]], new.var.loc[three], {"unit": "log2"})
    before, after = (
        small_model.predict(new)["prediction"],
        small_model.adapt(array).predict(array)["prediction"],
    )
    assert np.abs(after - before).mean() < 0.4 * before.std()
