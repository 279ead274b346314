import anndata
import numpy as np
import pandas as pd
import pytest

from bulkrna.commands import main
from bulkrna.errors import InputError
from bulkrna.reading import read_cohort
from bulkrna.reading.sample_names import pair_names

SHEET = (
    "sample,donor,age,sex,diagnosis\n1004-B,7,61.5,female,UC\n1002-A,007,40,male,Control\n"
    "1001-A,007,39.25,male,Control\n1003-B,12,,female,Control\n"
)
EXPECTED = {
    "donor": ["007", "007", "12", "7"],
    "age": [39.25, 40, -1, 61.5],
    "sex": ["male", "male", "female", "female"],
    "diagnosis": ["Control", "Control", "Control", "UC"],
}
AS_TYPED = {
    "clean": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";").replace(".", ","),
    "excel": lambda text: "\ufeff" + text.replace("\n", ",,\r\n"),
    "title": lambda text: "Cohort 2, final,,,\n\n" + text + ",,,,\nAges are at biopsy\n",
    "spaces": lambda text: text.replace(",", " , ").replace("Control", "Control\u00a0", 1),
    "letter case": lambda text: text.replace("Control", "CONTROL", 1).replace("1002-A", "1002-a"),
    "sex": lambda text: text.replace("female", "F", 1).replace(",male", ",Male", 1).replace(",male", ",m"),
    "full width": lambda text: text.replace("61.5,female", "６１．５,ｆｅｍａｌｅ"),
    "missing words": lambda text: text.replace("12,,", "12,n/a,"),
    "dash": lambda text: text.replace("12,,", "12,-,"),
    "repeated row": lambda text: text + "1004-B,7,61.5,female,UC\n",
    "sample not sequenced": lambda text: text + "1009-B,9,30,female,CD\n",
    "R row numbers": lambda text: "".join(
        f"{n or ''},{line}" for n, line in enumerate(text.splitlines(True))
    ),
    "numbered by hand": lambda text: "".join(
        f"{n or '#'},{line}" for n, line in enumerate(text.splitlines(True))
    ),
    "R row names": lambda text: text.removeprefix("sample,"),
    "odd heading": lambda text: text.replace("sample", "Tube label"),
}


def labels(adata):
    return adata.obs.fillna({"age": -1})[list(EXPECTED)].to_dict("list")


@pytest.mark.parametrize("change", AS_TYPED)
def test_a_sheet_as_typed_equals_the_clean_one(write, counts, change):
    assert labels(read_cohort(counts, samples=write(AS_TYPED[change](SHEET)))) == EXPECTED


def test_a_sheet_may_be_a_dataframe_workbook_or_parquet_file(write, counts, tmp_path):
    frame = pd.read_csv(write(SHEET), dtype={"donor": str}, index_col=0)
    frame.to_excel(tmp_path / "a.xlsx"), frame.to_parquet(tmp_path / "a.parquet")
    for sheet in (frame, frame.reset_index(), tmp_path / "a.xlsx", tmp_path / "a.parquet"):
        assert labels(read_cohort(counts, samples=sheet)) == EXPECTED


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda name: "X" + name.replace("-", "."),
        lambda name: f"/data/run 1/{name}.bam",
        lambda name: f"C:\\bams\\{name}_Aligned.sortedByCoord.out.bam",
        lambda name: f"/data/{name}/accepted_hits.bam",
        lambda name: f"star/{name}/mapped.bam",
        lambda name: f"{name}_S7_L001.bam",
        lambda name: f"X.data.run.{name.replace('-', '.')}.bam",
    ],
)
def test_rewritten_sample_names_find_their_rows(write, counts, rewrite):
    adata = read_cohort(counts.rename(columns=rewrite), samples=write(SHEET))
    assert labels(adata) == EXPECTED
    assert list(adata.obs_names) == list(counts.columns)


def test_names_are_paired_only_when_the_match_is_unique():
    assert pair_names(["X1.A"], ["1-A", "1 A"]) == {}
    assert pair_names(["a/S1.bam", "b/S1.bam"], ["S1"]) == {}
    assert pair_names(["S10.bam", "S1.bam"], ["S1", "S10"]) == {"S1.bam": "S1", "S10.bam": "S10"}
    assert pair_names(["S10.bam", "S11"], ["S1"]) == {}
    assert pair_names(["lane/1/S5.bam"], ["1"]) == {}
    assert pair_names(["007", "7"], ["7", "007"]) == {"007": "007", "7": "7"}
    assert pair_names(["007", "GSM12_liver"], ["7", "GSM12"]) == {"007": "7", "GSM12_liver": "GSM12"}


def test_row_numbers_never_join_numbered_samples(write, counts):
    counts.columns = ["1", "2", "3", "4"]
    sheet = write(",tube,age\n1,4,40\n2,3,30\n3,2,20\n4,1,10\n")
    assert list(read_cohort(counts, samples=sheet).obs["age"]) == [10, 20, 30, 40]
    with pytest.raises(InputError, match="match no name"):
        read_cohort(counts, samples=write(",tube,age\n1,d,40\n2,c,30\n3,b,20\n4,a,10\n"))


def test_two_columns_that_pair_differently_need_the_option(write, counts):
    counts.columns = list("abcd")
    sheet = write("first,second,age\na,b,1\nb,a,2\nc,d,3\nd,c,4\n")
    with pytest.raises(
        InputError, match="'first', 'second' could each name the samples; pass `sample_column`"
    ):
        read_cohort(counts, samples=sheet)
    assert list(read_cohort(counts, samples=sheet, sample_column="Second").obs["age"]) == [2, 1, 4, 3]


def test_samples_missing_from_the_sheet_are_unlabelled_and_counted(write, counts, caplog):
    adata = read_cohort(counts, samples=write(SHEET.replace("1004-B,7,61.5,female,UC\n", "")))
    assert adata.obs["diagnosis"].isna().tolist() == [False, False, False, True]
    assert "1 samples are not in the sheet" in caplog.text


def test_a_likely_typo_stops_the_join_unless_allowed(write, counts):
    sheet = write(SHEET.replace("1004-B", "1040-B"))
    with pytest.raises(InputError, match=r"\('1004-B'\) match no name.*'1040-B'.*`allow_unmatched`"):
        read_cohort(counts, samples=sheet)
    assert read_cohort(counts, samples=sheet, allow_unmatched=True).obs["sex"].isna().sum() == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SHEET.replace("61.5", "61,5"), "line 2 has 6 cells where the header has 5"),
        (SHEET[:-16], "line 5 has 3 cells"),
        (SHEET.replace("UC", '"UC'), "quote"),
        (SHEET.replace("100", "P"), "4 of the data's 4 samples"),
        ("sample,age\n", "no rows"),
    ],
)
def test_a_faulty_sheet_is_named(write, counts, text, message):
    with pytest.raises(InputError, match=f"table.csv: .*{message}"):
        read_cohort(counts, samples=write(text))


def test_labels_that_only_look_alike_stay_apart(write, counts):
    rows = zip(
        counts, ["AA", "Aa", "aa", "AA"], ["None", "drug"] * 2, ["90+", "45", "45,5", "50"], strict=True
    )
    obs = read_cohort(counts, samples=write("sample;genotype;arm;age\n" + "\n".join(map(";".join, rows)))).obs
    assert obs["genotype"].nunique() == 3
    assert list(obs["arm"]) == ["None", "drug"] * 2
    assert list(obs["age"]) == ["90+", "45", "45.5", "50"]


def test_a_real_series_matrix_joins_by_accession_or_by_description(shared):
    for names in (["GSM5574688", "GSM5574685"], ["CA.109745", "CA.102548"]):
        data = pd.DataFrame([[1, 2], [3, 4]], ["TP53", "XIST"], names)
        obs = read_cohort(data, samples=shared / "formats/GSE183947_series_matrix.txt").obs
        assert list(obs["donor"]) == ["109745", "102548"]
        assert list(obs["metastasis"]) == ["no", "yes"]


def test_series_matrix_traits_are_read_by_key_and_not_by_line(write, counts):
    text = (
        '!Sample_geo_accession\t"GSM1"\t"GSM2"\n!Sample_characteristics_ch1\t"Sex: M"\t"time: 10:30"\n'
        '!Sample_characteristics_ch1\t"time: 9:00"\t""\n'
        "!series_matrix_table_begin\n!series_matrix_table_end\n"
    )
    data = counts.iloc[:, :2].set_axis(["GSM1", "GSM2"], axis=1)
    obs = read_cohort(data, samples=write(text)).obs
    assert list(obs["time"]) == ["9:00", "10:30"]
    assert obs["sex"].isna().tolist() == [False, True]
    with pytest.raises(InputError, match="stops before its last line"):
        read_cohort(data, samples=write(text[:100]))


def test_prepare_saves_the_cohort_and_says_what_it_understood(write, counts, tmp_path, capsys):
    data = write(counts.to_csv() + "TP53,1,1,1,1\n__no_feature,9,9,9,9\n", "counts.csv")
    sheet, out = write(SHEET.replace("diagnosis", "diagnosis,BMI (kg/m2)")), tmp_path / "new/cohort.h5ad"
    assert main(["prepare", str(data), "--samples", str(sheet), "--out", str(out)]) == 0
    said = "".join(capsys.readouterr())
    for fact in ("4 samples by 5 genes", "symbols", "Unit: counts", "__no_feature", "Summed 2 repeated ids"):
        assert fact in said
    saved = anndata.read_h5ad(out)
    np.testing.assert_array_equal(saved.X[:, 0], counts.loc["TP53"] + 1)
    assert saved.uns["unit"] == "counts" and labels(saved) == EXPECTED
    assert main(["prepare", str(out), "--out", str(out)]) == 2
    assert main(["prepare", str(data), "--out", str(sheet)]) == 2


def test_prepare_keeps_the_samples_asked_for_and_their_provenance(cohort, tmp_path):
    cohort.write_h5ad(tmp_path / "all.h5ad")
    where = ["--where", "sex=female", "--where", "age>=40"]
    assert main(["prepare", str(tmp_path / "all.h5ad"), *where, "--out", str(tmp_path / "some.h5ad")]) == 0
    saved, expected = (
        anndata.read_h5ad(tmp_path / "some.h5ad"),
        cohort.obs.query("sex == 'female' and age >= 40"),
    )
    np.testing.assert_array_equal(saved.X, cohort[expected.index].X)
    assert saved.uns["simulated"]
