import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse
from sklearn.metrics import r2_score

import bulkrna
from bulkrna.errors import InputError


def in_unit(adata, values, unit=None):
    return AnnData(np.asarray(values, np.float32), adata.obs, adata.var, {"unit": unit} if unit else {})


def cpm(adata):
    return adata.X / adata.X.sum(axis=1, keepdims=True) * 1e6


def test_the_model_predicts_as_the_bare_method_does(clock, halves, new):
    train = halves[0]
    bare = bulkrna.make_method("ridge", "regression").fit(
        train, train.obs["age"], train.obs["donor"].cat.codes
    )
    table = bulkrna.predict(clock, new)
    assert list(table.columns) == ["sample", "prediction", "lower", "upper", "unusual"]
    np.testing.assert_allclose(table["prediction"], bare.predict(new), atol=1e-3)
    assert table["unusual"].mean() < 0.03


@pytest.mark.parametrize(
    ("transform", "unit"),
    [
        (lambda x: x, "cpm"),
        (lambda x: x, None),
        (lambda x: np.log2(x + 1), "log2"),
        (lambda x: np.log2(x + 1), None),
        (np.log1p, None),
        (lambda x: np.log10(x + 1), "log10"),
    ],
)
def test_units_are_converted(clock, new, transform, unit):
    converted = bulkrna.predict(clock, in_unit(new, transform(cpm(new)), unit))
    np.testing.assert_allclose(converted["prediction"], bulkrna.predict(clock, new)["prediction"], atol=0.01)


@pytest.mark.parametrize(("offset", "unit"), [(1, None), (0.001, "log2"), (8, "log2")])
def test_the_offset_and_depth_of_logged_counts_are_undone(clock, new, offset, unit):
    new.X[:, np.argsort(new.X.mean(axis=0))[:12]] = 0
    converted = bulkrna.predict(clock, in_unit(new, np.log2(new.X + offset), unit))
    np.testing.assert_allclose(converted["prediction"], bulkrna.predict(clock, new)["prediction"], atol=0.01)


def test_a_unit_that_cannot_be_established_or_is_wrong_is_refused(clock, new):
    logs = np.log2(cpm(new) / 37 + 1)
    with pytest.raises(InputError, match=r"unknown base.*`unit`"):
        bulkrna.predict(clock, in_unit(new, logs))
    with pytest.raises(InputError, match="conversion cannot be trusted"):
        bulkrna.predict(clock, in_unit(new, logs, "ln"))
    with pytest.raises(InputError, match="zscore cannot be converted"):
        bulkrna.predict(clock, in_unit(new, (logs - logs.mean(axis=0)) / logs.std(axis=0)))
    lengths = np.random.default_rng(0).lognormal(0, 1, new.n_vars)
    with pytest.raises(InputError, match=r"conversion cannot be trusted.*bulkrna adapt"):
        bulkrna.predict(clock, in_unit(new, cpm(in_unit(new, new.X / lengths))))
    # Declared TPM is refused whatever the values look like.
    with pytest.raises(InputError, match=r"each gene's length.*bulkrna adapt"):
        bulkrna.predict(clock, in_unit(new, cpm(new), "tpm"))


def test_a_model_of_logs_converts_bases_but_not_counts(cohort):
    logs = np.log2(cpm(cohort) / 37 + 1)
    model = bulkrna.fit(in_unit(cohort, logs, "log2"), "age", method="ridge")
    expected = bulkrna.predict(model, in_unit(cohort, logs, "log2"))
    pd.testing.assert_frame_equal(
        bulkrna.predict(model, in_unit(cohort, logs * np.log(2), "ln")), expected, atol=1e-3
    )
    with pytest.raises(InputError, match="unknown depth"):
        bulkrna.predict(model, cohort)


def test_gene_order_sparsity_and_neighbours_do_not_matter(clock, new):
    expected = bulkrna.predict(clock, new[:, 20:])
    new.X = sparse.csr_matrix(new.X)
    alone = bulkrna.predict(clock, new[7:8, :19:-1])
    pd.testing.assert_frame_equal(alone, expected[7:8].reset_index(drop=True), atol=1e-3)


def test_missing_genes_are_predicted_better_than_by_their_mean(clock, new):
    kept = np.random.default_rng(0).random(new.n_vars) > 0.3
    whole = bulkrna.predict(clock, new)["prediction"]
    filled = r2_score(whole, bulkrna.predict(clock, new[:, kept])["prediction"])
    assert filled > r2_score(whole, clock.estimator.predict(new[:, kept])) + 0.02
    with pytest.raises(InputError, match="`genes_of`"):
        bulkrna.predict(clock, new[:, :100])


def test_strangers_are_flagged_and_counted(clock, new, caplog):
    new = new[:40].copy()
    new.X[:3] = bulkrna.simulate(3, 300, seed=9).X
    new.X[3] = np.log2(new.X[3] + 1).round()
    assert bulkrna.predict(clock, new)["unusual"].tolist() == [True] * 4 + [False] * 36
    assert "4 of 40 samples are unlike" in caplog.text


def test_predictions_can_go_in_obs(clock, new):
    table = bulkrna.predict(clock, new, key_added="clock")
    assert new.obs["clock"].tolist() == table["prediction"].tolist()
    assert new.obs["clock_upper"].tolist() == table["upper"].tolist()


def test_training_on_the_genes_of_another_cohort(cohort):
    model = bulkrna.fit(cohort, "age", method="ridge", genes_of=cohort[:2, 80:].copy())
    assert list(model.expression.genes) == list(cohort.var_names[80:])


def test_a_blood_clock_carries_over_to_another_cohort_and_its_symbols(shared):
    model = bulkrna.fit(shared / "cohorts/age_blood.h5ad", "age", method="ridge")
    result = bulkrna.validate(model, shared / "cohorts/tb_blood.h5ad", "age")
    assert len(result.predictions) == 189
    assert result.scores.loc[0, "r2"] >= 0.58
    assert result.details["unusual"].mean() < 0.3
    assert bulkrna.predict(model, shared / "cohorts/cancer_platelets.h5ad")["unusual"].all()


def test_logged_tpm_does_not_pass_for_counts(clock, new):
    per_base = new.X / np.random.default_rng(0).lognormal(0, 1, new.n_vars)
    with pytest.raises(InputError, match="conversion cannot be trusted"):
        bulkrna.predict(
            clock, in_unit(new, np.log2(per_base / per_base.sum(axis=1, keepdims=True) * 1e6 + 1))
        )


def test_a_missing_value_counts_as_a_missing_gene(clock, new):
    logs = np.log2(cpm(new[:5]) + 1)
    without = bulkrna.predict(clock, in_unit(new[:5], logs, "log2")[:1, 40:])
    logs[0, :40] = logs[1, :200] = np.nan
    table = bulkrna.predict(clock, in_unit(new[:5], logs, "log2"))
    assert table["prediction"][0] == pytest.approx(without["prediction"][0], abs=1e-2)
    assert table["unusual"].tolist() == [False, True, False, False, False]
    logs[:, :200] = np.nan
    with pytest.raises(InputError, match="`genes_of`"):
        bulkrna.predict(clock, in_unit(new[:5], logs, "log2"))
