import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse, stats
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import cross_val_predict

import bulkrna
from bulkrna.cohort.reads import depths, thin
from bulkrna.features.depth import even_depths, evened
from bulkrna.methods.spec import make_method

TWO = np.arange(60) % 2
SHALLOW_CASES = np.where(TWO, 4e3, 4e4)


def sequenced(depth_n, n_genes=600, seed=0):
    """Samples that differ in nothing but noise, with many genes of a few reads each."""
    rng = np.random.default_rng(seed)
    rate_ng = rng.lognormal(0, 1.5, n_genes) * rng.lognormal(0, 0.2, (len(depth_n), n_genes))
    counts_ng = rng.poisson(rate_ng / rate_ng.sum(axis=1, keepdims=True) * np.asarray(depth_n)[:, None])
    return AnnData(counts_ng.astype(np.float32), uns={"unit": "counts"})


def test_thinned_counts_are_distributed_as_shallower_sequencing():
    rng = np.random.default_rng(0)
    thinned = thin(rng.poisson(12, 20_000).astype(np.float32), 3 * 20_000)
    shares = np.bincount(thinned.astype(int))[:8] / len(thinned)
    np.testing.assert_allclose(shares, stats.poisson.pmf(range(8), 3), atol=0.01)


def test_depth_is_recovered_from_scaled_counts_but_not_from_tpm():
    counts_ng = sequenced(np.linspace(2e4, 6e4, 12), n_genes=3000).X
    total_n = counts_ng.sum(axis=1)
    np.testing.assert_allclose(depths(counts_ng / total_n[:, None] * 1e6, "cpm"), total_n, rtol=1e-5)
    per_length_ng = counts_ng / np.random.default_rng(0).uniform(1, 9, 3000).astype(np.float32)
    assert np.isnan(depths(per_length_ng, "tpm")).all()
    assert np.isnan(depths(per_length_ng.round(2), "tpm")).all()


def test_nothing_is_copied_where_depth_does_not_track_the_target():
    rng = np.random.default_rng(0)
    adata = sequenced(rng.lognormal(9, 0.5, 60))
    alarms = [evened(adata, rng.permutation(TWO)) is not adata for _ in range(100)]
    assert sum(alarms) <= 3
    nearly_equal = sequenced(np.where(TWO, 1e6, 1.02e6))
    assert evened(nearly_equal, TWO) is nearly_equal


@pytest.mark.parametrize(
    ("y", "depth_n"),
    [
        (TWO, SHALLOW_CASES),
        (np.array(list("abc"))[np.arange(60) % 3], np.array([4e4, 4e4, 1e4])[np.arange(60) % 3]),
        (np.arange(120) % 2, np.where(np.arange(120) % 2, np.geomspace(2e3, 2e5, 120), 2e4)),
        (np.arange(8) % 2, SHALLOW_CASES[:8]),
    ],
    ids=["level", "one of three", "spread", "eight samples"],
)
def test_every_class_ends_with_the_same_depths(y, depth_n):
    after_n = evened(sequenced(depth_n), y).X.sum(axis=1)
    by_class = np.array([np.sort(after_n[y == label]) for label in np.unique(y)])
    np.testing.assert_allclose(by_class / by_class[0], 1, atol=0.1)
    assert by_class[0, 0] > 0.9 * depth_n.min()


@pytest.mark.parametrize(
    "shape", [lambda y: y, lambda y: abs(2 * y - 1)], ids=["rising", "lowest in the middle"]
)
def test_a_number_no_longer_follows_depth(shape):
    y = np.random.default_rng(0).random(100)
    after_n = evened(sequenced(4e3 * 10 ** shape(y)), y).X.sum(axis=1)
    assert np.corrcoef(after_n, shape(y))[0, 1] ** 2 < 0.15


def test_a_time_and_an_event_are_one_target():
    y = np.zeros(60, dtype=[("event", bool), ("time", float)])
    y["event"], y["time"] = TWO, np.random.default_rng(0).exponential(size=60)
    assert even_depths(sequenced(SHALLOW_CASES), y).max() < 5e3


def test_depth_that_follows_the_study_is_left_unless_the_target_does_too():
    study_n = np.arange(120) // 60
    adata = sequenced(np.where(study_n, 4e3, 4e4))
    adata.obs["study"] = study_n.astype(str)
    assert even_depths(adata, (np.arange(120) % 60 < np.where(study_n, 45, 15)).astype(int)) is None
    assert even_depths(adata, study_n) is not None


def test_the_draw_is_the_same_in_any_order_and_container():
    adata = sequenced(SHALLOW_CASES)
    expected = evened(adata, TWO).to_df()
    pd.testing.assert_frame_equal(
        evened(adata.to_df().iloc[::-1, ::-1], TWO[::-1]).iloc[::-1, ::-1], expected
    )
    adata.X = sparse.csr_matrix(adata.X)
    pd.testing.assert_frame_equal(evened(adata, TWO).to_df(), expected)


def test_estimated_counts_leave_no_fraction_to_tell_the_classes_by_and_gaps_stay():
    adata = sequenced(SHALLOW_CASES)
    adata.X[:, ::2] *= np.random.default_rng(0).uniform(0.7, 1.3, (60, 300)).astype(np.float32)
    adata.X[3, 5] = np.nan
    after_ng = evened(adata, TWO).X
    assert np.argwhere(after_ng % 1 != 0).tolist() == [[3, 5]]


@pytest.mark.parametrize("unit", ["counts", "cpm"])
def test_a_method_used_directly_cannot_read_depth(unit):
    adata, method = sequenced(SHALLOW_CASES), make_method("ridge", "classification")
    if unit == "cpm":
        adata = AnnData(adata.X / adata.X.sum(axis=1, keepdims=True) * 1e6)
    p_nc = cross_val_predict(method, adata.to_df(), TWO, cv=3, method="predict_proba")
    assert roc_auc_score(TWO, p_nc[:, 1]) < 0.7
    # The same values in a unit that cannot be thinned show that there was something to read.
    logs = np.log1p(adata.to_df().div(adata.X.sum(axis=1), axis=0) * 1e6)
    assert roc_auc_score(TWO, cross_val_predict(method, logs, TWO, cv=3, method="predict_proba")[:, 1]) > 0.95


def test_a_number_that_is_depth_alone_cannot_be_predicted():
    y = np.random.default_rng(0).random(90)
    guess = cross_val_predict(make_method("ridge", "regression"), sequenced(4e3 * 10**y).to_df(), y, cv=3)
    assert r2_score(y, guess) < 0.2


def test_real_cases_at_2m_reads_and_controls_at_8m_score_as_chance(shared):
    blood = bulkrna.read_cohort(shared / "cohorts/age_blood.h5ad")
    blood = blood[blood.obs["study"] == "KOGIC_healthy_cohort2"][:80].copy()
    rng = np.random.default_rng(0)
    case_n = rng.permutation(80) % 2 == 1
    kept_n = np.where(case_n, 2e6, 8e6) / blood.X.sum(axis=1)
    blood.X = rng.binomial(blood.X.astype(int), kept_n[:, None]).astype(np.float32)
    blood.obs["label"] = np.where(case_n, "case", "control")
    options = {"folds": 3, "weights": "bundled", "audit": False, "report": False}
    result = bulkrna.evaluate(blood, "label", methods="stack", **options)
    assert result.scores["auroc"].item() <= 0.6
