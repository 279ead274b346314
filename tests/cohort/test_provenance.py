import anndata
import numpy as np
import pandas as pd
import pytest

from bulkrna.cohort.donors import infer_donors
from bulkrna.cohort.provenance import Provenance
from bulkrna.cohort.simulation import simulate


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


def visits(cohort, names):
    """The first samples of a cohort under other names, with no sample sheet."""
    return anndata.AnnData(cohort.X[: len(names)], pd.DataFrame(index=names), cohort.var, {"unit": "counts"})


@pytest.mark.parametrize(
    "spelling",
    ["P{:02d}_T{}", "P{:02d}T{}", "TCGA-AB-{:04d}-{}1A", "GTEX-A{:03d}-{}026-SM-5GZZ7", "lab1.m{}.day{}"],
)
def test_a_later_visit_is_recognised_by_the_start_of_its_name(cohort, spelling):
    trained = visits(cohort, [spelling.format(donor, 0) for donor in range(10, 30)])
    later = visits(cohort[40:], [spelling.format(donor, 1) for donor in range(20, 40)])
    assert Provenance.of(trained).seen_donors(later).tolist() == [True] * 10 + [False] * 10


@pytest.mark.parametrize("spelling", ["GSE1_GSM{}", "plate1_A{}", "sample_{}", "{}_x"])
def test_strangers_with_names_of_the_same_form_are_new(cohort, spelling):
    trained = visits(cohort, [spelling.format(number) for number in range(20)])
    others = visits(cohort[40:], [spelling.format(number) for number in range(20, 40)])
    assert not Provenance.of(trained).seen_donors(others).any()


def test_an_inferred_column_is_looked_up_in_a_single_new_sample(cohort):
    cohort.obs["MRN"] = pd.factorize(cohort.obs.pop("donor"))[0]
    provenance = Provenance.of(cohort, donors=infer_donors(cohort, "age"))
    new = visits(cohort, ["new"])
    assert not provenance.seen_donors(new).any()
    for column, number, seen in [("weight", 7, False), ("MRN", 7, True), ("MRN", 700, False)]:
        new.obs[column] = number
        assert provenance.seen_donors(new).item() == seen


def test_a_renamed_copy_is_recognised_in_another_unit_and_gene_order():
    cohort = simulate(40, 300)
    copies = visits(cohort, [f"anonymous{number}" for number in range(40)])[:, ::-1].copy()
    copies.X, copies.uns["unit"] = np.log2(1 + copies.X / copies.X.sum(axis=1, keepdims=True) * 1e6), "log2"
    assert Provenance.of(cohort[:20]).seen_donors(copies).tolist() == [True] * 20 + [False] * 20
