import json

import numpy as np
import pytest
from anndata import AnnData
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

from bulkrna.errors import InputError
from bulkrna.features.normaliser import Normaliser


def log_cpm(counts):
    return np.log1p(counts / counts.sum(axis=1, keepdims=True) * 1e6)


def in_unit(cohort, values, unit):
    return AnnData(values.astype(np.float32), cohort.obs, cohort.var, {"unit": unit})


@parametrize_with_checks([Normaliser(unit="ln")])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_counts_equal_a_direct_computation(cohort):
    cohort.X[10:, :5] = 0  # expressed in under a fifth of the training rows
    logs = log_cpm(cohort.X)[:, 5:]
    top = np.sort(np.argsort(-logs[:60].var(axis=0))[:20])
    expected = np.clip((logs - logs[:60].mean(axis=0)) / logs[:60].std(axis=0), -5, 5)[60:, top]
    normaliser = Normaliser(n_genes=20).fit(cohort[:60])
    np.testing.assert_allclose(normaliser.transform(cohort[60:]), expected, atol=1e-4)
    assert list(normaliser.get_feature_names_out()) == list(cohort.var_names[5:][top])


def test_pieces_sparse_input_and_a_stored_state_give_the_same_result(cohort):
    whole = Normaliser().fit(cohort)
    pieces = Normaliser()
    for start in range(0, 90, 7):
        pieces.partial_fit(in_unit(cohort, sparse.csr_matrix(cohort.X), "counts")[start : start + 7])
    restored = Normaliser.from_state(json.loads(json.dumps(pieces.state())))
    np.testing.assert_allclose(restored.transform(cohort), whole.transform(cohort), atol=1e-4)


def test_a_sample_does_not_depend_on_depth_gene_order_extra_genes_or_its_neighbours(cohort):
    normaliser = Normaliser().fit(cohort[:, :100])
    other = in_unit(cohort, cohort.X * 3, "counts")[4:5, ::-1]
    np.testing.assert_allclose(
        normaliser.transform(other), normaliser.transform(cohort[:, :100])[4:5], atol=1e-4
    )


def test_missing_genes_get_the_training_mean_and_hardly_move_the_rest(cohort):
    normaliser = Normaliser().fit(cohort)
    partial = normaliser.transform(cohort[:, 30:])
    assert not partial[:, :30].any()
    assert abs(np.mean(partial[:, 30:] - normaliser.transform(cohort)[:, 30:])) < 0.03
    assert normaliser.overlap(cohort[:, 30:]) == 0.75


def test_missing_values_get_the_training_mean(cohort):
    logs = log_cpm(cohort.X)
    logs[[0, 70], 3] = np.nan
    normaliser = Normaliser().fit(in_unit(cohort, logs, "ln")[:60])
    assert normaliser.mean_[3] == pytest.approx(logs[1:60, 3].mean())
    assert normaliser.transform(in_unit(cohort, logs, "ln"))[70, 3] == 0


def test_an_outlier_is_bounded_and_does_not_flatten_its_gene(cohort):
    scores = np.random.default_rng(0).normal(size=cohort.shape)
    scores[0, 0] = 17_000
    z = Normaliser().fit_transform(in_unit(cohort, scores, "zscore"))
    assert np.abs(z).max() <= 5
    assert z[1:, 0].std() > 0.8


def test_log_bases_convert_and_other_units_are_refitted(cohort):
    logs = log_cpm(cohort.X)
    normaliser = Normaliser(n_genes=20).fit(in_unit(cohort, logs, "ln"))
    expected = normaliser.transform(in_unit(cohort, logs, "ln"))
    np.testing.assert_allclose(
        normaliser.transform(in_unit(cohort, logs / np.log(2), "log2")), expected, atol=1e-4
    )
    with pytest.raises(InputError, match="Cannot convert counts"):
        normaliser.transform(cohort)
    np.testing.assert_allclose(normaliser.adapted_to(cohort).transform(cohort), expected, atol=1e-4)


def test_no_shared_gene_is_refused(cohort):
    normaliser = Normaliser().fit(cohort[:, :50])
    with pytest.raises(InputError, match="None of the genes"):
        normaliser.transform(cohort[:, 50:])
