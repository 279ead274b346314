"""On files that R wrote, by the script beside them."""

import gzip
from pathlib import Path

import pandas as pd
import pytest

from bulkrna.cohort.metadata import as_labels
from bulkrna.errors import InputError
from bulkrna.reading import read_cohort

FOLDER = Path(__file__).with_name("r")
COUNTS = pd.read_csv(FOLDER / "counts.csv", index_col=0)
SAMPLES = {
    "arm": ["ctl", "trt"] * 3,
    "age": ["30", "", "50", "60", "70", "80"],
    "bmi": ["21.234", "22", "23", "24", "25", ""],
    "donor": ["007", "7", "", "9", "9", "1"],
    "ill": ["TRUE", "", "FALSE", "TRUE", "TRUE", "TRUE"],
    "seen": [f"2020-01-0{day}" for day in range(1, 7)],
}
WITH_SAMPLES = [
    "DGEList.rds",
    "ExpressionSet.rds",
    "SummarizedExperiment.rds",
    "DESeqDataSet.rds",
    "workspace.RData",
]


def labels(adata):
    return {name: list(as_labels(adata.obs[name]).fillna("")) for name in SAMPLES}


@pytest.mark.parametrize("name", ["samples_in_rows.rds", "sparse.rds", "frame.rds", "two.RData#counts"])
def test_matrices_and_data_frames_equal_the_csv_that_r_wrote(assert_holds, name):
    assert_holds(read_cohort(FOLDER / name), COUNTS)


@pytest.mark.parametrize("name", WITH_SAMPLES)
def test_an_object_brings_its_sample_table_and_serves_as_a_sheet(assert_holds, name):
    adata = read_cohort(FOLDER / name)
    assert_holds(adata, COUNTS)
    assert labels(adata) == labels(read_cohort(COUNTS, samples=FOLDER / name)) == SAMPLES
    assert adata.uns["unit"] == "counts" and adata.obs["age"].sum() == 290


def test_the_layer_chooses_an_assay(assert_holds):
    assert_holds(adata := read_cohort(FOLDER / "SummarizedExperiment.rds", layer="tpm"), COUNTS / 4)
    assert adata.uns["unit"] == "tpm"


def test_whole_numbers_as_row_names_are_gene_ids():
    assert list(read_cohort(FOLDER / "entrez.rds", genes_in="rows").var_names) == ["7157", "672"]


def test_a_file_may_be_compressed_twice_but_not_cut_short(tmp_path, assert_holds):
    content = (FOLDER / "DGEList.rds").read_bytes()
    (tmp_path / "a.RDS.gz").write_bytes(gzip.compress(content))
    assert_holds(read_cohort(tmp_path / "a.RDS.gz"), COUNTS)
    for cut in (content[:-30], gzip.decompress(content)[:900]):
        (tmp_path / "b.rds").write_bytes(cut)
        with pytest.raises(InputError, match=r"b.rds: cut short"):
            read_cohort(tmp_path / "b.rds")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("two.RData", r"name one of the objects 'counts', 'doubled', as in '.*two.RData#counts'"),
        ("lm.rds", "cannot read this 'lm'; in R, save the counts"),
        ("unnamed.rds", "set its rownames and colnames"),
    ],
)
def test_what_cannot_be_read_is_named(name, message):
    with pytest.raises(InputError, match=message):
        read_cohort(FOLDER / name)
