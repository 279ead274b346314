import numpy as np
import pytest

from bulkrna.cohort.simulation import simulate
from bulkrna.cohort.splits import holdout, stratified_splits


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("target", ["age", "diagnosis"])
def test_every_sample_is_tested_once_and_no_donor_spans_a_split(seed, target):
    obs = simulate(20 + 13 * seed, 1, seed=seed).obs
    donors, y = obs["donor"].to_numpy(), obs[target].to_numpy()
    splits = stratified_splits(y, donors, 5, seed, obs["tissue"])
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(obs)))
    for train, test in [*splits, holdout(len(y), donors, 0.2, seed), holdout(len(y), donors, 0.2, seed, y)]:
        assert len(train) > len(test) > 0
        assert len(train) + len(test) == len(obs)
        assert not set(donors[train]) & set(donors[test])


def test_folds_are_balanced_by_class_and_tissue():
    obs = simulate(600, 1).obs
    cells = obs["diagnosis"].astype(str) + obs["tissue"].astype(str)
    for _, test in stratified_splits(obs["diagnosis"].to_numpy(), obs["donor"], tissue=obs["tissue"]):
        assert (cells.iloc[test].value_counts() - cells.value_counts() / 5).abs().max() <= 2


def test_folds_are_balanced_by_age():
    age = np.random.default_rng(0).exponential(20, 500)
    for _, test in stratified_splits(age):
        assert np.sum(age[test] > np.quantile(age, 0.8)) == 20
