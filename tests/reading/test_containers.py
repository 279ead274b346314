"""Archives, vendors' files, gaps and what is not read."""

import gzip
import io
import shutil
import tarfile

import anndata
import numpy as np
import pytest

from bulkrna.errors import InputError
from bulkrna.features.normaliser import Normaliser
from bulkrna.reading import folders, read_cohort


@pytest.mark.parametrize("packing", ["zip", "tar", "gztar"])
def test_an_archive_is_read_like_its_folder(tmp_path, write, counts, assert_holds, packing):
    for sample, column in counts.items():
        write(column.to_csv(sep="\t", header=False), f"study/{sample}/results/expression.txt")
    write("sample,age\n1004-B,4\n1003-B,3\n1002-A,2\n1001-A,1\n", "study/clinical.csv")
    write("junk", "study/__MACOSX/._expression.txt")
    archive = shutil.make_archive(tmp_path / "a", packing, tmp_path / "study")
    adata = read_cohort(archive, samples=archive)
    assert_holds(adata, counts)
    assert list(adata.obs["age"]) == [1, 2, 3, 4]
    assert read_cohort(f"{archive}#1002-A/results/expression.txt").X.tolist() == [list(counts["1002-A"])]


def test_an_archive_is_bounded_and_its_faults_name_the_member(tmp_path, write, monkeypatch):
    write("gene,A,B\nTP53,1,2\nXIST,3,x\n", "study/a.csv")
    archive = shutil.make_archive(tmp_path / "a", "zip", tmp_path / "study")
    with pytest.raises(InputError, match=r"a\.zip/a\.csv: line 3"):
        read_cohort(archive)
    monkeypatch.setattr(folders, "MOST_UNPACKED_BYTES", 10)
    with pytest.raises(InputError, match=r"unpacks to over .* unpack it yourself"):
        read_cohort(archive)


def test_an_archive_writes_nothing_outside_its_scratch_folder(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        tar.addfile(tarfile.TarInfo("../../out.csv"), io.BytesIO())
    with pytest.raises(InputError, match=r"a\.tar"):
        read_cohort(tmp_path / "a.tar")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.tar", "scratch"]


def test_an_xls_is_told_by_its_content(tmp_path, counts, assert_holds):
    (tmp_path / "text.xls.gz").write_bytes(gzip.compress(counts.to_csv(sep="\t").encode()))
    counts.to_excel(tmp_path / "book.xlsx")
    shutil.copy(tmp_path / "book.xlsx", tmp_path / "book.xls")
    (tmp_path / "book.xlsx.gz").write_bytes(gzip.compress((tmp_path / "book.xlsx").read_bytes()))
    for name in ("text.xls.gz", "book.xls", "book.xlsx.gz"):
        assert_holds(read_cohort(tmp_path / name), counts)


def test_nanostring_controls_are_not_genes(write, counts, assert_holds):
    table = "CodeClass,Name,Accession,Count\nPositive,POS_A(128),ERCC_1,9\nLigation,LIG_POS_A,nmiR1,9\n"
    table += "Endogenous,TP53,NM_1,5\nHousekeeping,ACTB,NM_2,7\n"
    rcc = f"<Header>\nFileVersion,1.7\n</Header>\n\n<Code_Summary>\n{table}</Code_Summary>\n"
    adata = read_cohort(write(rcc.replace("\n", "\r\n"), "lane_01.RCC"))
    assert adata.to_df().to_dict("index") == {"lane_01": {"TP53": 5, "ACTB": 7}}
    with pytest.raises(InputError, match="no whole <Code_Summary>"):
        read_cohort(write(rcc[:-40], "lane_01.RCC"))
    export = counts.rename_axis("Name").reset_index()
    export.loc[5] = ["NEG_B(0)", 1, 1, 1, 1]
    export.insert(0, "Code Class", ["Endogenous"] * 5 + ["Negative"])
    export.insert(2, "Accession", [f"NM_{n}" for n in range(6)])
    assert_holds(read_cohort(write(export.to_csv(index=False))), counts)
    lanes = f"File Name,,,{','.join(counts)}\nDescription,,,,,,\nLane ID,,,1,2,3,4\n"
    lanes += "Code Class,Name,Accession,,,,\n"
    assert_holds(adata := read_cohort(write(lanes + export.to_csv(index=False, header=False))), counts)
    assert list(adata.obs) == ["Lane ID"]


def test_gaps_in_counts_stay_unmeasured_except_where_stringtie_means_zero(write, caplog):
    text = "gene,A,B,C\n{},100,NA,300\nXIST,400,500,#DIV/0!\nACTB,700,800,900\n"
    adata = read_cohort(write(text.format("TP53")))
    assert np.argwhere(np.isnan(adata.X)).tolist() == [[1, 0], [2, 1]] and "lack values" in caplog.text
    z_ng = Normaliser().fit_transform(adata)
    assert np.isfinite(z_ng).all() and z_ng[1, 0] == 0
    assert read_cohort(write(text.format("MSTRG.1|TP53"))).X[1, 0] == 0


def test_slight_negatives_become_zero_and_the_callers_matrix_is_unchanged(counts):
    given = anndata.AnnData(counts.T.astype(np.float32))
    given.X[0, 3] = -0.4
    assert read_cohort(given).X[0, 3] == 0 and given.X[0, 3] < 0
    given.X[1, 0] = -20.5
    with pytest.raises(InputError, match=r"-20.5 for gene 'TP53'; counts cannot be negative"):
        read_cohort(given)


def test_a_series_matrix_brings_its_labels(write):
    text = '!Sample_geo_accession\t"GSM1"\t"GSM2"\n!Sample_characteristics_ch1\t"age: 3"\t"age: 4"\n'
    text += '!series_matrix_table_begin\n"ID_REF"\t"GSM2"\t"GSM1"\n"1_at"\t1.5\t2\n"2_at"\t3\t4\n'
    path = write(text + "!series_matrix_table_end\n", "GSE1_series_matrix.txt")
    for samples in (None, path):
        assert read_cohort(path, samples=samples).obs["age"].to_dict() == {"GSM2": 4, "GSM1": 3}


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.CEL.gz", "raw array scan"), ("a.bam", "count them"), ("a.mtx", "write_h5ad"), ("a.pkl", "pickle")],
)
def test_what_is_not_read_is_named_with_a_way_to_convert_it(write, name, message):
    path = write("anything", name)
    for given in (path, path.parent):
        with pytest.raises(InputError, match=message):
            read_cohort(given)
