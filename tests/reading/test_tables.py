import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bulkrna.errors import InputError
from bulkrna.reading import read_cohort
from bulkrna.reading.tables import delimited

AS_SAVED = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "windows": lambda text: text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "title": lambda text: "Counts, run 7\nExported on Monday\n\n" + text,
    "padded title": lambda text: "Counts,,,,\n,,,,\n" + text,
    "separator hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "empty rows": lambda text: text.replace("\n", "\n\n,,,,\n"),
    "stray spaces": lambda text: text.replace(",", " , ").replace("\n", " \n "),
    "aligned by spaces": lambda text: text.replace(",", "   "),
    "trailing delimiter": lambda text: text.replace("\n", ",\n"),
    "trailing delimiter on rows": lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
    "empty first column": lambda text: "," + text.replace("\n", "\n,"),
    "header one short": lambda text: text.removeprefix("gene,"),
    "commented header": lambda text: "# made by hand\n#" + text,
    "repeated header": lambda text: text.replace("XIST", text.partition("\n")[0] + "\nXIST"),
    "footnote": lambda text: text + "\nSource: our own run\n",
    "total row": lambda text: text + "Total,1,2,3,4\n",
    "grouped digits": lambda text: text.replace("1234", '"1,234"').replace("2000000", '"2,000,000"'),
    "grouped by dots": lambda text: (
        text.replace(",", ";").replace("1234", "1.234").replace("2000000", "2.000.000")
    ),
}


@pytest.mark.parametrize("change", AS_SAVED)
def test_a_table_as_saved_equals_the_clean_one(write, counts, assert_holds, change):
    assert_holds(read_cohort(write(AS_SAVED[change](counts.to_csv()))), counts)


@settings(
    derandomize=True, deadline=None, max_examples=80, suppress_health_check=list(HealthCheck), database=None
)
@given(
    seed=st.integers(0, 10**6),
    n_samples=st.sampled_from([2, 3, 7, 110]),
    n_genes=st.sampled_from([2, 5, 30, 120]),
    unit=st.sampled_from(["counts", "log2"]),
    marks=st.sampled_from([",.", "\t.", " .", ";.", ";,", "\t,", "|."]),
    sample=st.sampled_from(["S{}", "{:03d}", "{}-A", "é {}, left", '="{}"']),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    corner=st.sampled_from([None, "id", False]),
    transposed=st.booleans(),
    block=st.sampled_from([1, 200, 10**6]),
)
def test_written_tables_read_back(
    tmp_path,
    monkeypatch,
    assert_holds,
    seed,
    n_samples,
    n_genes,
    unit,
    marks,
    sample,
    quoting,
    corner,
    transposed,
    block,
):
    rng = np.random.default_rng(seed)
    if unit == "counts":
        values = rng.integers(1, 10 ** rng.integers(1, 8), (n_genes, n_samples))
    else:
        values = rng.uniform(-9, 20, (n_genes, n_samples)).round(4)
        values[1:][rng.random((n_genes - 1, n_samples)) < 0.03] = np.nan
    genes = [f"ENSG{number:011d}.{number % 9}" for number in range(n_genes)]
    table = pd.DataFrame(values, genes, [sample.format(number) for number in range(n_samples)])
    path = tmp_path / "table.txt"
    (table.T if transposed else table).to_csv(
        path, sep=marks[0], decimal=marks[1], quoting=quoting, index_label=corner, na_rep="NA"
    )
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", block)
    monkeypatch.setattr(delimited, "_CHARACTERS_PER_COLUMN", 0)
    assert_holds(read_cohort(path, unit=unit), table)


@pytest.fixture
def wide():
    values = np.random.default_rng(0).integers(1, 999, (400, 120))
    return pd.DataFrame(values, [f"ENSG{n:011d}" for n in range(400)], [f"S{n}" for n in range(120)])


def test_a_wide_table_keeps_text_on_both_sides_and_late_fractions(write, wide, assert_holds, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 1)
    wide = wide.astype(float)
    wide.iloc[390, 5] = 2.5
    table = wide.assign(symbol=[f"G{n}" for n in range(400)], length=900)
    table.insert(0, "description", ["kinase"] * 399 + ["kinase; putative"])
    adata = read_cohort(write(table.to_csv(sep=";", decimal=",", float_format="%g")))
    assert_holds(adata, wide)
    assert list(adata.var["symbol"]) == list(table["symbol"])


def test_a_line_as_long_as_a_transcriptome_is_read(write):
    genes = [f"ENSG{number:011d}" for number in range(10_000)]
    adata = read_cohort(
        write(f"sample,{','.join(genes)},AGE AT VISIT\nA{',3' * 10_000},40\nB{',4' * 10_000},50\n")
    )
    assert adata.X.sum(axis=1).tolist() == [30_000, 40_000]
    assert list(adata.obs["AGE AT VISIT"]) == [40, 50]


def test_a_short_row_is_not_made_good_by_a_long_one(write, wide):
    lines = wide.to_csv().splitlines()
    lines[350], lines[351] = lines[350].rpartition(",")[0], lines[351] + ",5"
    with pytest.raises(InputError, match="line 351 has 120 cells where the header has 121"):
        read_cohort(write("\n".join(lines)))


def test_a_number_that_reads_two_ways_needs_the_option(write):
    path = write("gene\tA\tB\nTP53\t1,234\t5\nXIST\t7\t8\n")
    with pytest.raises(InputError, match=r"'1,234' on line 2.*`decimal`"):
        read_cohort(path)
    assert read_cohort(path, decimal=".").X[0, 0] == 1234
    assert read_cohort(path, decimal=",").X[0, 0] == np.float32(1.234)


@pytest.mark.parametrize(
    ("cells", "value"),
    [("1,230\t76", 1230), ("1,234\t5678", 1.234), ("1.234\t5678", 1.234), ("1.234\t2.345", 1.234)],
)
def test_other_numbers_settle_the_mark(write, cells, value):
    assert read_cohort(write(f"gene\tA\tB\nTP53\t{cells}\nXIST\t0\t0\n")).X[0, 0] == np.float32(value)


def test_a_workbooks_own_numbers_are_never_ambiguous(tmp_path, assert_holds):
    table = pd.DataFrame({"A": [1.234, 76], "B": [383, 5.678]}, ["TP53", "XIST"])
    table.to_excel(tmp_path / "a.xlsx")
    assert_holds(read_cohort(tmp_path / "a.xlsx"), table)


def test_an_orientation_that_nothing_tells_needs_the_option(write):
    path = write("id,p,q,r\nu,1,2,3\nv,4,5,6\n")
    with pytest.raises(InputError, match="`genes_in` rows or `genes_in` columns"):
        read_cohort(path)
    assert read_cohort(path, genes_in="rows").shape == (3, 2)
    assert read_cohort(path, samples=write("sample,age\nu,1\nv,2\n", "sheet.csv")).shape == (2, 3)


def test_samples_named_like_genes_do_not_turn_the_table(write):
    assert read_cohort(write(",C2,C3,C5\nTP53,1,2,3\nXIST,4,5,6\n")).shape == (3, 2)


def test_samples_named_like_annotations_are_kept(write):
    adata = read_cohort(write("id,TP53,XIST\nControl,1,2\nT1,3,4\nT2,5,6\nT3,7,8\n"))
    assert adata.X[:, 0].tolist() == [1, 3, 5, 7]
    sheet = write("sample,age\nGC,1\nN,2\n", "sheet.csv")
    assert list(read_cohort(write("gene,GC,N\nTP53,1,2\nXIST,3,4\n"), samples=sheet).obs_names) == ["GC", "N"]


def test_annotation_columns_never_become_samples(write):
    text = "gene_name,gene_id,entrez_id,chr,Length,A,B,Total\nTP53,ENSG00000141510,7157,17,2500,1,2,3\n"
    adata = read_cohort(write(text + "XIST,ENSG00000229807,7503,X,900,3,4,7\n"))
    assert adata.to_df().to_dict("index") == {
        "A": {"ENSG00000141510": 1, "ENSG00000229807": 3},
        "B": {"ENSG00000141510": 2, "ENSG00000229807": 4},
    }


@pytest.mark.parametrize("transposed", [False, True])
def test_labels_kept_in_the_matrix_become_metadata_and_not_genes(write, counts, assert_holds, transposed):
    table = counts.T.assign(telomere=[5, 6, 7, 8])
    for name, values in {
        "Age": [30, 40, 50, 60],
        "donor": ["007", "7", "8", "9"],
        "sex": list("MFFM"),
    }.items():
        table.insert(0, name, values)
    adata = read_cohort(write((table.T if transposed else table).to_csv()))
    assert_holds(adata, counts)
    assert adata.obs.to_dict("list") == {
        "sex": ["male", "female", "female", "male"],
        "donor": ["007", "7", "8", "9"],
        "Age": [30, 40, 50, 60],
        "telomere": [5, 6, 7, 8],
    }


def test_genes_that_look_like_metadata_stay_genes(write):
    genes = ["GC", "MAX", "Bmi1", "Rin1", "Actb", "Xist"]
    assert (
        list(read_cohort(write(f"sample_id,{','.join(genes)}\nA,1,2,3,4,5,6\nB,6,5,4,3,2,1\n")).var_names)
        == genes
    )


def test_another_encoding_is_named_and_not_guessed(write):
    path = write("gene,Zoë,B\nTP53,1,2\nXIST,3,4\n", encoding="cp1252")
    with pytest.raises(InputError, match="`encoding`"):
        read_cohort(path)
    assert read_cohort(path, encoding="cp1252").obs_names[0] == "Zoë"
