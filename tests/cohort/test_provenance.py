import anndata

from bulkrna.cohort.provenance import Provenance


def test_a_donor_is_recognised_under_another_sample_name(cohort):
    provenance = Provenance.from_state(Provenance.of(cohort[:30]).state())
    assert provenance.seen_samples(cohort).tolist() == [True] * 30 + [False] * 60
    expected = cohort.obs["donor"].isin(cohort.obs["donor"][:30]).tolist()
    cohort.obs_names = "new_" + cohort.obs_names
    cohort.obs = cohort.obs.rename(columns={"donor": "Patient ID"})
    assert not provenance.seen_samples(cohort).any()
    assert provenance.seen_donors(cohort).tolist() == expected
    assert provenance.seen_donors(cohort, "none").tolist() == expected


def test_no_name_is_stored(cohort):
    assert "sim" not in str(Provenance.of(cohort).state())


def test_the_two_tcga_cohorts_share_404_donors(shared):
    large, paired = (
        anndata.read_h5ad(shared / f"cohorts/age_tcga_{name}.h5ad") for name in ("large", "paired")
    )
    assert paired.obs["donor"][Provenance.of(large).seen_donors(paired)].nunique() == 404
