import numpy as np

from bulkrna.cohort.simulation import simulate


def test_counts_are_overdispersed_and_follow_the_planted_age_effects():
    adata = simulate(400, 300)
    assert np.median(adata.X.var(axis=0) / adata.X.mean(axis=0)) > 5
    logs = np.log1p(adata.X / adata.X.sum(axis=1, keepdims=True) * 1e6)
    slopes = np.polyfit(adata.obs["age"], logs, 1)[0]
    assert np.corrcoef(slopes, adata.var["age_effect"])[0, 1] > 0.5


def test_donors_repeat_and_keep_their_traits(cohort):
    by_donor = cohort.obs.groupby("donor", observed=True)
    assert by_donor.size().max() > 1
    assert (by_donor[["age", "sex", "diagnosis", "study"]].nunique() == 1).all(axis=None)


def test_the_seed_decides_the_cohort():
    assert np.array_equal(simulate(9, 7, seed=1).X, simulate(9, 7, seed=1).X)
    assert not np.array_equal(simulate(9, 7, seed=1).X, simulate(9, 7, seed=2).X)
