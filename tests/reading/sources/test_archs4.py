"""On small files built to ARCHS4's documented layout."""

import anndata
import h5py
import numpy as np
import pytest

from bulkrna.cohort.metadata import find_donors
from bulkrna.commands import main
from bulkrna.reading import read_cohort
from bulkrna.reading.sources import archs4, archs4_samples

SAMPLES = [  # series, text, chance of being single-cell
    ("GSE10", "tissue: Whole Blood,age: 30,Sex: M", 0.1),
    ("GSE10,GSE9", "tissue: liver", 0.0),
    ("GSE9", "tissue: peripheral blood,age (months): 18,gender: female", 0.2),
    ("GSE20", "age: 50", 0.9),
    ("GSE20", "age: 60,cell line: Zoë-1", 0.4),
    ("GSE30", "age: 70", 0.0),
    ("GSE30,GSE31", "age: 80,tissue: Liver", 0.0),
]
IDS = [f"ENSG{number:011d}" for number in (1, 2, 3, 4, 5, 2)]
COUNTS = np.outer([900, 300, 1, 500, 2, 300], [1, 2, 3, 4, 5, 0, 7]) + np.array([0, 1, 2, 3, 4, 0, 6])


def write_archs4(path, samples=SAMPLES, older=False):
    series, texts, single_cell = zip(*samples, strict=True)
    fields = {
        f"genes/{'gene_symbol' if older else 'symbol'}": ["A", "B", "C", "A", "E", "B"],
        f"genes/{'ensembl_gene_id' if older else 'ensembl_gene'}": IDS,
        "samples/geo_accession": [f"GSM{number}" for number in range(len(samples))],
        "samples/series_id": series,
        "samples/characteristics_ch1": texts,
    }
    with h5py.File(path, "w") as file:
        file.create_dataset(
            "data/expression", data=COUNTS.astype(np.uint32), chunks=(3, 1), compression="gzip"
        )
        for name, values in fields.items():
            encoded = [value.encode() for value in values]
            file[f"meta/{name}"] = np.array(encoded) if older else encoded
        file["meta/samples/singlecellprobability"] = single_cell
        file[f"meta/samples/{'readsaligned' if older else 'alignedreads'}"] = COUNTS.sum(axis=0)
    return path


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(archs4, "_SAMPLES_AT_A_TIME", 2)
    monkeypatch.setattr(archs4_samples, "_SAMPLES_AT_A_TIME", 3)


def build(path, *options):
    out = path.with_suffix(".h5ad")
    assert main(["archs4", str(path), "--out", str(out), *options]) == 0
    return anndata.read_h5ad(out)


@pytest.mark.parametrize("older", [False, True])
def test_the_age_cohort_holds_bulk_samples_with_an_age(tmp_path, capsys, older):
    adata = build(write_archs4(tmp_path / "a.h5", older=older), "--n-genes", "3")
    kept = COUNTS[:, [0, 2, 4, 6]]
    assert list(adata.obs_names) == ["GSM0", "GSM2", "GSM4", "GSM6"]
    assert list(adata.var_names) == [IDS[0], IDS[1], IDS[3]]
    np.testing.assert_array_equal(adata.X.T, [kept[0], kept[1] + kept[5], kept[3]])
    obs = adata.obs.astype(object).where(adata.obs.notna(), None)
    assert list(obs["age"]) == [30, 1.5, 60, 80]
    assert list(obs["sex"]) == ["male", "female", None, None]
    assert list(obs["tissue"]) == ["blood", "blood", None, "liver"]
    assert list(obs["characteristics"]) == [SAMPLES[at][1] for at in (0, 2, 4, 6)]
    said = capsys.readouterr().out
    for fact in (
        "Dropped 1: likely single-cell",
        "Dropped 1: no exact age",
        "Dropped 1: no counts",
        "reconstruction",
    ):
        assert fact in said


def test_series_that_share_even_a_dropped_sample_are_one_group(tmp_path):
    adata = read_cohort(build(write_archs4(tmp_path / "a.h5")))
    assert list(adata.obs["series"]) == ["GSE9", "GSE9", "GSE20", "GSE30"]
    assert find_donors(adata).codes.tolist() == [0, 0, 1, 2]
    assert (adata.uns["target"], adata.uns["unit"], adata.n_vars) == ("age", "counts", 5)


def test_filters_can_be_lifted_and_added(tmp_path):
    path = write_archs4(tmp_path / "a.h5")
    corpus = build(path, "--no-age-filter")
    assert list(corpus.obs_names) == ["GSM0", "GSM1", "GSM2", "GSM4", "GSM6"] and "target" not in corpus.uns
    assert list(build(path, "--no-cultured", "--min-reads", "3000").obs_names) == ["GSM2", "GSM6"]


def test_a_sample_that_cannot_be_read_stops_the_build(tmp_path, capsys):
    path = write_archs4(tmp_path / "a.h5")
    with h5py.File(path, "r+") as file:
        file["data/expression"].id.write_direct_chunk((0, 6), b"not gzip")
    assert main(["archs4", str(path), "--out", str(tmp_path / "out.h5ad")]) == 2
    assert "a.h5: cut short, damaged" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [path]


def test_another_kind_of_file_or_an_empty_choice_is_explained(tmp_path, capsys):
    h5py.File(tmp_path / "other.h5", "w").close()
    ageless = write_archs4(tmp_path / "a.h5", [("GSE1", "tissue: liver", 0.0)] * 7)
    for path, message in ((tmp_path / "other.h5", "lacks 'data/expression'"), (ageless, "--no-age-filter")):
        assert main(["archs4", str(path), "--out", str(tmp_path / "out.h5ad")]) == 2
        assert message in capsys.readouterr().err
