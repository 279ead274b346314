"""Sheets whose rows are not one to a sample, or that do not name the samples as the data does."""

import pandas as pd
import pytest

from bulkrna.cohort.metadata import as_labels, find_donors, resolve_column
from bulkrna.commands import main
from bulkrna.errors import InputError
from bulkrna.reading import read_cohort


@pytest.fixture
def join(write):
    """Join sheets, given as text, to samples of these names."""

    def join(names, *sheets, **options):
        data = pd.DataFrame([range(1, len(names) + 1)] * 2, ["TP53", "XIST"], names)
        paths = [write(text, f"sheet{at}.txt") for at, text in enumerate(sheets)]
        return read_cohort(data, samples=paths, genes_in="rows", **options)

    return join


def column(adata, name):
    return list(as_labels(adata.obs[name]).fillna(""))


TCGA, GTEX = ["TCGA-AB-0001", "TCGA-AB-0002"], ["GTEX-111F", "GTEX-ZZ64"]
RUNS = "sample,fastq,age,arm\nA,a1.fq,40,Drug\nB,b1.fq,50,x\nA,a2.fq,40.0,drug\nB,b2.fq,'--,y\nC,c.fq,60,x\n"


def test_rows_of_one_sample_merge_and_a_disputed_column_names_the_sample(join):
    adata = join(list("ABC"), RUNS)
    assert list(adata.obs["age"]) == [40, 50, 60]
    assert [label.lower() for label in column(adata, "arm")] == ["drug", "", "x"]
    with pytest.raises(InputError, match=r"Sample 'B' has several rows that differ in 'arm' \(x \| y\)"):
        resolve_column(adata.obs, "arm", "--target")


def test_a_disputed_target_is_still_refused_after_prepare(write, tmp_path, capsys):
    data, out = write("gene,A,B,C\nTP53,1,2,3\nXIST,4,5,6\n"), str(tmp_path / "cohort.h5ad")
    assert main(["prepare", str(data), "--samples", str(write(RUNS, "runs.csv")), "--out", out]) == 0
    assert main(["evaluate", out, "--target", "arm", "--out", str(tmp_path / "result")]) == 2
    assert "Sample 'B' has several rows" in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize(
    ("names", "heading", "ids"),
    [
        ([f"TCGA-AB-000{n}A-11R-A000-07" for n in ("1-01", "1-11", "2-01")], "submitter_id", TCGA),
        (["TCGA.AB.0001.01", "TCGA.AB.0001.11", "TCGA.AB.0002.01"], "ID", [name.lower() for name in TCGA]),
        (["GTEX-111F-0226-SM-5G", "GTEX-111F-0011-R10a-SM-AH", "GTEX-ZZ64-1026-SM-5X"], "SUBJID", GTEX),
        (["P1_pre", "P1_post", "P10_pre"], "patient", ["P1", "P10"]),
        (["liver.1001.bam", "blood.1001.bam", "blood.1002.bam"], "Donor ID", ["1001", "1002"]),
    ],
)
def test_a_row_for_each_patient_labels_their_samples_and_gives_the_donor(join, names, heading, ids):
    adata = join(names, f"{heading},age\n{ids[1]},70\n{ids[0]},30\n")
    assert list(adata.obs_names) == names and list(adata.obs["age"]) == [30, 30, 70]
    assert find_donors(adata).codes.tolist() == [0, 0, 1]


def test_the_named_column_may_hold_patients_under_any_heading(join):
    names, sheet = ["K7_pre", "K7_post", "K8_pre", "K8_post"], "code,age\nK7,30\nK8,70\n"
    with pytest.raises(InputError, match="`sample_column`"):
        join(names, sheet)
    assert find_donors(join(names, sheet, sample_column="code")).codes.tolist() == [0, 0, 1, 1]


def test_a_normal_sample_never_gets_the_row_of_its_donors_tumour(join):
    sheet = "PATIENT_ID,SAMPLE_ID,type\n" + "".join(f"{name},{name}-01,tumour\n" for name in TCGA)
    names = ["TCGA-AB-0001-01A-11R", "TCGA-AB-0001-11A-11R", "TCGA-AB-0002-01A-11R"]
    assert column(join(names, sheet), "type") == ["tumour", "", "tumour"]
    with pytest.raises(InputError, match="match no name"):
        join(["TCGA-AB-0001-11A", "TCGA-AB-0002-11A"], sheet)
    sheet = "patient,tube,type\nP1,P1_T,tumour\nP2,P2_T,tumour\n"
    assert column(join(["P1_T", "P1_N", "P2_T", "P2_N"], sheet), "type") == ["tumour", "", "tumour", ""]
    with pytest.raises(InputError, match="match no name"):
        join(["P1_N", "P2_N"], sheet)


@pytest.mark.parametrize(
    ("names", "sheet"),
    [
        (["1_2", "2_1"], "patient,age\n1,30\n2,70\n"),
        (["P1_P2_mix", "P2_P1_mix"], "patient,age\nP1,30\nP2,70\n"),
        (["ctl_1", "ctl_2", "trt_1", "trt_2"], "group,age\nctl,30\ntrt,70\n"),
        (["S1", "S2", "S3"], "sample,age\nS1,30\nS2,70\nS3_rerun,50\n"),
        (["x_S1_L001", "y_S2_L001"], "sample,age\nS1,30\nS2,70\n"),
        (["1", "2"], "title,age\nday 1 of mouse B,30\nday 2 of mouse A,70\n"),
        (["1", "2", "3"], "tube,stage\na,1\nb,2\nc,2\nd,3\n"),
        (["ctl_1", "trt_1"], "title,age\nctl_1 liver,1\nctl_1 blood,2\ntrt_1 liver,3\ntrt_1 blood,4\n"),
    ],
)
def test_a_join_that_could_be_wrong_is_refused(join, names, sheet):
    with pytest.raises(InputError, match="match no name"):
        join(names, sheet)


@pytest.mark.parametrize(
    "title", ["Skin profile of {}", "{} skin RNA-seq", "skin [{}]", "skin_{}_rep1", "/fastq/{}_R1.fastq.gz"]
)
def test_a_name_is_found_within_a_title(join, title):
    names = ["D_1", "D_10", "D_1_b"]
    sheet = "title,age\n" + "".join(f"{title.format(name)},{age}\n" for age, name in enumerate(names[::-1]))
    adata = join(names, sheet)
    assert list(adata.obs_names) == names and list(adata.obs["age"]) == [2, 1, 0]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_sheets_that_come_apart_are_joined_through_each_others_ids(join, order):
    sheets = [
        "library,Case ID,site\nL1,7,skin\nL2,7,gut\nL3,2,gut\n",
        "patient,age,drug\n2,70,a\n7,30,a\n7,30,b\n9,55,a\n",
        "months,patient_id\n2,7\n7,2\n",
    ]
    adata = join(["L1", "L2", "L3"], *(sheets[at] for at in order))
    assert list(adata.obs["age"]) == [30, 30, 70] and list(adata.obs["months"]) == [2, 2, 7]
    assert column(adata, "site") == ["skin", "gut", "gut"] and find_donors(adata).count == 2


def test_one_sheet_leads_to_another_only_through_what_names_a_sample_or_donor(join):
    names, first = list("ABCD"), "sample,tube,study_id,seen\n"
    first += "".join(f"{name},t{name},S{at // 2},2020-01-0{at + 1}\n" for at, name in enumerate("ABCD"))
    assert list(join(names, first, "label,age\ntD,4\ntC,3\ntB,2\ntA,1\n").obs["age"]) == [1, 2, 3, 4]
    for second in ("study_id,age\nS0,1\nS1,2\n", "seen,age\n2020-01-01,1\n2020-01-02,2\n2020-01-03,3\n"):
        with pytest.raises(InputError, match="match no name"):
            join(names, first, second)


def test_sheets_may_each_hold_some_samples_and_must_agree_on_the_rest(join, caplog):
    adata = join(list("ABC"), "sample,age\nA,1\nB,2\n", "id;Age\nC;3,5\n")
    assert list(adata.obs["age"]) == [1, 2, 3.5] and "not in the sheet" not in caplog.text
    with pytest.raises(InputError, match=r"Sample 'B' .*\(2 \| 9\)"):
        resolve_column(join(list("AB"), "sample,age\nA,1\nB,2\n", "sample,age\nB,9\n").obs, "age", "--target")


@pytest.mark.parametrize("corner", ["", "sample", "trait"])
def test_samples_may_be_the_sheets_columns(join, corner):
    adata = join(["S1", "S2", "S3"], f"{corner},S3,S1,S2\narm,b,a,a\nage,3,1,2\n")
    assert list(adata.obs["age"]) == [1, 2, 3] and column(adata, "arm") == list("aab")


def test_patients_may_be_the_sheets_columns(join):
    sheet = (
        "Hybridization REF\ttcga-ab-0002\ttcga-ab-0001\nComposite Element REF\tvalue\tvalue\nage\t70\t30\n"
    )
    adata = join([f"{name}-01A" for name in TCGA], sheet)
    assert list(adata.obs["age"]) == [30, 70] and find_donors(adata).columns == ("donor",)


def test_of_two_columns_under_one_heading_neither_passes_for_it(join):
    obs = join(list("AB"), "sample,age,Unit,age,Unit\nA,1,year,12,year\nB,2,year,24,year\n").obs
    assert list(obs) == ["sample", "age (1)", "age (2)", "Unit"]
    with pytest.raises(InputError, match=r"No column 'age'.*'age \(.\)', 'age \(.\)'"):
        resolve_column(obs, "age", "--target")


@pytest.mark.parametrize(
    "blank",
    [
        "'--",
        "[Not Available]",
        "[Not Evaluated]",
        "#DIV/0!",
        "#VALUE!",
        "not reported",
        "missing: control sample",
    ],
)
def test_words_for_no_value_are_neither_classes_nor_text(join, blank):
    obs = join(list("ABC"), f"sample,age,result\nA,{blank},+\nB,40,{blank}\nC,50,-\n").obs
    assert obs["age"].sum() == 90 and list(obs["result"].cat.categories) == ["+", "-"]


@pytest.mark.parametrize(
    "top",
    [
        "#Sample Identifier\tYears\n#The sample\tHow old\n#STRING\tNUMBER\n#1\t1\nSAMPLE_ID\tAGE\n",
        "#SampleID\tAGE\n#q2:types\tnumeric\n",
        "bcr_sample_barcode\tAGE\nbcr_sample_barcode\tage_at_diagnosis\nCDE_ID:\tCDE_ID:2006657\n",
    ],
)
def test_the_header_is_found_among_rows_that_describe_it(join, top):
    assert list(join(list("AB"), top + "B\t2\nA\t1\n").obs["AGE"]) == [1, 2]


@pytest.mark.parametrize(
    "text",
    [
        "sample,age,notes\nA,1,fed; slept\nB,2,ran; ate\n",
        "sample,notes,age\nA,a;b;c;d,1\nB,a;b;c;d,2\n",
        "sample,age,notes; other\nA,1,fed; slept\nB,2,ran; ate\n",
        "sample;age;notes\nA;1;fed, slept, ran, ate\nB;2;ran, ate, fed, slept\n",
        "Mice, cage 4\nsample;age;weight\nA;1;20,5\nB;2;21,5\n",
    ],
)
def test_the_other_delimiter_in_every_row_does_not_split_the_sheet(join, text):
    assert list(join(list("AB"), text).obs["age"]) == [1, 2]
