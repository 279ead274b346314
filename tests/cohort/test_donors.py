import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from sklearn.metrics import adjusted_rand_score

from bulkrna.cohort.donors import Source, infer_donors
from bulkrna.cohort.metadata import find_donors
from bulkrna.cohort.simulation import simulate

GENES = 400


def cohort_of(n_samples, *effects, names=None, noise=0.3, **columns):
    """Counts with co-expression, in which each (codes, size) shifts the genes of the samples of one code."""
    rng = np.random.default_rng(0)
    modules_ng = rng.normal(size=(n_samples, 10)) @ rng.normal(0, noise / 4, (10, GENES))
    log_ng = rng.normal(6, 1.5, GENES) + modules_ng + rng.normal(0, noise, (n_samples, GENES))
    for code_n, size in effects:
        log_ng += rng.normal(0, size, (max(code_n) + 1, GENES))[code_n]
    obs = pd.DataFrame(columns, index=names or [f"GSM{1000 + row}" for row in range(n_samples)])
    return anndata.AnnData(rng.poisson(np.exp(log_ng)).astype(np.float32), obs, uns={"unit": "counts"})


def label_of(code_n):
    """A random label for each code."""
    return np.array(["case", "control"])[np.random.default_rng(1).permutation(max(code_n) + 1) % 2][code_n]


def same(found, code_n):
    return adjusted_rand_score(found.codes, code_n) == 1


DONOR = np.arange(90) // 3


@pytest.mark.parametrize(
    "spelling",
    [
        "P{0:02d}_T{1}",
        "P{0}T{1}",
        "T{1}_P{0}",
        "run{1}.m{0}.L{2}",
        "{0}-{1}",
        "TCGA-A{3}-{0:04d}-0{1}A-11R-A00Z-07",
        "GTEX-1{0:03d}F-{1}226-SM-{2}",
    ],
)
def test_donors_are_found_in_the_names(spelling):
    names = [spelling.format(donor, row % 3, row, donor % 6) for row, donor in enumerate(DONOR)]
    found = infer_donors(cohort_of(90, (DONOR, 0.1), names=names, y=label_of(DONOR)), "y")
    assert same(found, DONOR)
    assert [source.column for source in found.sources] == [None]


@pytest.mark.parametrize("heading", ["MRN", "cell_line", "litter", "family_id", "projid", "x"])
@pytest.mark.parametrize("size", [2, 30])
def test_donors_are_found_under_any_heading_with_any_number_of_samples(heading, size):
    donor_n = np.arange(240 if size > 2 else 60) // size
    columns = {heading: 7000 + donor_n, "y": label_of(donor_n), "batch": np.arange(len(donor_n)) % 2}
    found = infer_donors(cohort_of(len(donor_n), (donor_n, 0.12), (columns["batch"], 0.3), **columns), "y")
    assert same(found, donor_n)
    assert found.sources == [Source(heading)]


def test_donors_are_found_in_the_titles_of_samples_and_without_a_target():
    titles = [f"blood, person {donor}, visit {row % 3}" for row, donor in enumerate(DONOR)]
    assert same(infer_donors(cohort_of(90, (DONOR, 0.2), title=titles)), DONOR)


def test_families_are_found_above_their_members():
    names = [f"F{donor // 2}_{donor % 2}_{row % 3}" for row, donor in enumerate(DONOR)]
    adata = cohort_of(90, (DONOR, 0.2), (DONOR // 2, 0.15), names=names, y=label_of(DONOR // 2))
    assert same(infer_donors(adata, "y"), DONOR // 2)


def test_a_constant_number_is_enough_but_its_recodings_are_no_donors():
    age = np.random.default_rng(0).integers(20, 50, 30)[DONOR]
    recodings = {"born": 2000 - age, "text": [f"c{each * 7 % 31}" for each in age], "band": age // 5}
    assert same(infer_donors(cohort_of(90, x=DONOR, y=age, **recodings), "y"), DONOR)
    assert infer_donors(cohort_of(90, y=age, **recodings), "y").count == 90


def test_donors_that_each_have_their_own_number_are_told_from_a_recoding_by_expression():
    y = np.random.default_rng(0).random(30)[DONOR]
    assert same(infer_donors(cohort_of(90, (DONOR, 0.1), x=DONOR, y=y), "y"), DONOR)


def test_a_recoding_of_classes_is_no_donor():
    class_n = np.arange(90) % 10
    assert infer_donors(cohort_of(90, (class_n, 0.3), line=class_n + 5, y=class_n), "y").count == 90


@pytest.mark.parametrize(
    ("heading", "n_groups", "effect"),
    [("plate", 8, 0.3), ("well", 96, 0.03), ("dose", 6, 0.3), ("tissue", 12, 1.0), ("hospital", 24, 0.1)],
)
@pytest.mark.parametrize("place", ["named", "unnamed", "names"])
def test_settings_are_no_donors(heading, n_groups, effect, place):
    code_n, y = np.arange(288) % n_groups, label_of(np.arange(288))
    names = [f"X{code}_{row // n_groups}" for row, code in enumerate(code_n)] if place == "names" else None
    columns = {} if place == "names" else {heading if place == "named" else "x": code_n}
    assert infer_donors(cohort_of(288, (code_n, effect), names=names, y=y, **columns), "y").count == 288


def test_plates_of_one_class_each_are_a_confounder_and_no_donors():
    plate_n = np.arange(120) // 12
    names = [f"plate{plate}_A{row % 12}" for row, plate in enumerate(plate_n)]
    adata = cohort_of(120, (plate_n, 0.3), names=names, y=label_of(plate_n), plate=plate_n, x=plate_n)
    assert infer_donors(adata, "y").count == 120


@pytest.mark.parametrize("spelling", ["{}_{}h_{}", "{}_t{}_{}"])
def test_the_cells_of_an_experiment_are_no_donors(spelling):
    cell_n = np.arange(36) // 3
    y, time = label_of(cell_n % 2), cell_n // 2
    names = [spelling.format(y[row], time[row], row % 3) for row in range(36)]
    columns = {} if "h" in spelling else {"time": time}
    assert infer_donors(cohort_of(36, (cell_n, 0.2), names=names, y=y, **columns), "y").count == 36


def test_a_time_that_is_each_donors_own_does_not_hide_them():
    time = np.random.default_rng(0).permutation(30)[DONOR]
    adata = cohort_of(90, (DONOR, 0.1), x=DONOR, time=time, event=DONOR % 2, days_to_death=time)
    assert same(infer_donors(adata, ["time", "event"]), DONOR)


@pytest.mark.parametrize("sizes", [[6] * 15, [2] * 40, [1] * 60 + [2, 40], [30] * 6, [1, 2, 3, 9] * 8])
def test_technical_replicates_are_found_in_clusters_of_any_size(sizes):
    donor_n = np.repeat(np.arange(len(sizes)), sizes)
    rng, adata = np.random.default_rng(0), cohort_of(len(donor_n), y=label_of(donor_n))
    adata.X = rng.poisson(cohort_of(len(sizes)).X[donor_n] * rng.uniform(0.5, 2, (len(donor_n), 1)))
    adata.X[-2] = adata.X[-1]
    found = infer_donors(adata, "y")
    assert same(found, donor_n)
    assert [clue.source for clue in found.clues] == [None]


def test_replicates_are_found_in_a_small_panel_and_none_is_invented():
    panel = cohort_of(90)[:, :24].copy()
    assert infer_donors(panel).count == 90
    panel.X = np.random.default_rng(0).poisson(panel.X[DONOR]).astype(np.float32)
    assert adjusted_rand_score(infer_donors(panel).codes, DONOR) > 0.9


def test_a_few_twins_are_listed_and_many_overrule_a_column_of_donors():
    adata = cohort_of(90, donor=np.arange(90))
    adata.X[1] = adata.X[0]
    found = infer_donors(adata)
    assert (found.count, found.twins) == (90, (("GSM1000", "GSM1001"),))
    adata.X[1:20:2] = adata.X[:20:2]
    assert (infer_donors(adata).count, infer_donors(adata).twins) == (80, ())
    assert infer_donors(adata, group="donor").count == infer_donors(adata, group="none").count == 90


def test_blanks_in_a_column_of_donors_are_filled_from_the_names():
    names = [f"P{donor}_T{row % 3}" for row, donor in enumerate(DONOR)]
    donors = np.where(np.arange(90) < 44, DONOR, np.nan)
    assert same(
        infer_donors(cohort_of(90, (DONOR, 0.1), names=names, donor=donors, y=label_of(DONOR)), "y"), DONOR
    )


@pytest.mark.parametrize("target", ["age", "diagnosis"])
def test_the_simulated_cohorts_donors_are_found_and_none_is_invented(target):
    cohort = simulate(150, GENES, n_tissues=8, n_studies=6)
    donor_n = cohort.obs.pop("donor").cat.codes
    assert infer_donors(cohort, target).count == 150
    cohort.obs["x"] = donor_n
    assert same(infer_donors(cohort, target), donor_n)


def test_odd_values_do_no_harm():
    adata = cohort_of(20, blank=np.nan, when=pd.Timestamp("2020-01-01"), y=label_of(np.arange(20)))
    adata.X[:, 0], adata.X[3, :9], adata.X[:, 1] = np.nan, np.nan, 0
    assert infer_donors(adata, "y").count == infer_donors(adata[:, :3], "y").count == 20
    adata.X[:] = 1
    assert infer_donors(adata, "y").count == 20


def test_the_real_cohorts_keep_their_donors(shared):
    for path in sorted(shared.glob("cohorts/**/*.h5ad")):
        adata = anndata.read_h5ad(path)
        target = ["time", "event"] if path.parent.name == "survival" else adata.uns["target"]
        found = infer_donors(adata, target)
        assert not found.clues, path.name
        np.testing.assert_array_equal(found.codes, find_donors(adata).codes)


@pytest.mark.parametrize("name", ["tb_blood", "wide/tb_progression", "age_tcga_paired"])
def test_real_donors_are_found_under_another_heading_and_real_hospitals_are_not(shared, name):
    adata = anndata.read_h5ad(shared / f"cohorts/{name}.h5ad")
    donor_n = adata.obs.pop("donor").cat.codes
    adata.obs = adata.obs.rename(columns={"site": "w"}).assign(x=donor_n).reset_index(drop=True).rename(str)
    found = infer_donors(adata, adata.uns["target"])
    assert same(found, donor_n)
    assert found.sources == [Source("x")]


def test_shallow_technical_replicates_are_found():
    rng = np.random.default_rng(0)
    rate = np.exp(rng.normal(3.5, 0.5, 1500) + rng.normal(0, 0.17, (40, 1500)))
    adata = AnnData(rng.poisson(np.repeat(rate, 3, axis=0)).astype("float32"), uns={"unit": "counts"})
    assert infer_donors(adata).codes.tolist() == np.repeat(np.arange(40), 3).tolist()
