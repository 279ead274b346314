import gzip

import anndata
import h5py
import numpy as np
import pytest
from scipy import sparse

from bulkrna.commands import main
from bulkrna.errors import InputError
from bulkrna.reading import memory, read_cohort
from bulkrna.reading.tables import layout

GOOD = "gene,A,B,C\nTP53,100,2,3\nXIST,4,500,6\nACTB,7,8,900\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD.replace("500", "5oo"), "line 3 ('XIST'), column 'B', holds '5oo'"),
        (GOOD.replace("100", "high"), "line 2 ('TP53'), column 'A', holds 'high'"),
        (GOOD.replace("500", "inf"), "sample 'B' has the value inf for gene 'XIST'"),
        (GOOD.replace("500", "1e99"), "sample 'B' has the value inf for gene 'XIST'"),
        (GOOD.replace("500", "-5"), "sample 'B' has the value -5 for gene 'XIST'; counts cannot be negative"),
        (GOOD + "XIST,1,-5,1\n", "the value -5 for gene 'XIST'"),
        (GOOD[:-5], "line 4 has 3 cells where the header has 4"),
        (GOOD + "EGFR", "line 5 has 1 cells"),
        (GOOD.replace("500", "500,1"), "line 3 has 5 cells"),
        (GOOD.replace(",C\n", ",A\n"), "'A' is repeated"),
        (GOOD.replace(",B,", ",,"), "column 3 holds values but has no name"),
        (GOOD.replace(",C\n", ",\n"), "column 4 holds values but has no name"),
        ("gene,A,B\nTP53,0,2\nXIST,0,5\n", "sample 'A' is all zero"),
        ("gene,A,B\nTP53,1,2\nXIST,3,5\n".partition("\n")[2], "line 1 holds values, not names"),
        ("TP53,XIST,ACTB\n1,2,3\n4,5,6\n", "first column, 'TP53', holds values"),
        ("ENSG00000000003\tlow\nENSG00000000005\t7\n", "line 1 ('ENSG00000000003')"),
        ("gene\tA\tB\nTP53\t1.456\t18\nXIST\t383\t229\n", "'1.456' on line 2"),
        (GOOD.replace(",C\n", "\n"), "column 4 holds values but has no name"),
        ("gene,A,B\n", "no rows of values"),
        ("", "found no table"),
        ("sample,diagnosis\nA,CD\nB,UC\n", "no column holds expression values"),
        ("<html>\n<body>Not found</body>\n</html>\n", "is a web page"),
    ],
)
def test_a_fault_is_one_line_with_its_file_and_place_and_leaves_no_output(
    write, tmp_path, capsys, text, message
):
    assert main(["prepare", str(write(text)), "--out", str(tmp_path / "out.h5ad")]) == 2
    error = capsys.readouterr().err.splitlines()[-1]
    assert "table.csv: " in error and message in error
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


@pytest.mark.parametrize("name", ["a.csv.gz", "a.h5ad", "a.xlsx", "a.parquet"])
def test_a_truncated_file_is_named(tmp_path, counts, name):
    path = tmp_path / name
    writers = {".gz": counts.to_csv, ".xlsx": counts.to_excel, ".parquet": counts.to_parquet}
    writers.get(path.suffix, anndata.AnnData(counts.T).write_h5ad)(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=f"{name}: cut short"):
        read_cohort(path)


def test_missing_files_and_wrong_options_are_named(tmp_path, write):
    with pytest.raises(InputError, match=r"nowhere.csv: no such file"):
        read_cohort(tmp_path / "nowhere.csv")
    with pytest.raises(InputError, match="holds no expression tables"):
        read_cohort(tmp_path)
    with pytest.raises(InputError, match="100 for gene 'TP53'; that is no logarithm"):
        read_cohort(write(GOOD), unit="log2")
    with pytest.raises(InputError, match="`genes_in` is 'row'"):
        read_cohort(write(GOOD), genes_in="row")


def test_missing_logged_values_are_kept_missing(write):
    adata = read_cohort(write("sample\tA\tB\nTP53\t-9.9658\tNA\nXIST\t4.5\t2.25\nACTB\t11.5\t12.25\n"))
    assert adata.uns["unit"] == "log"
    assert np.isnan(adata.X).tolist() == [[False] * 3, [True, False, False]]


def test_faults_in_a_sparse_matrix_are_placed(counts):
    adata = anndata.AnnData(counts.T.astype(float))
    adata.X[2, 1] = np.inf
    adata.X = sparse.csr_matrix(adata.X)
    with pytest.raises(InputError, match="sample '1003-B' has the value inf for gene 'ACTB'"):
        read_cohort(adata)


def test_a_dense_h5ad_too_large_for_memory_is_refused_unread(tmp_path):
    with h5py.File(tmp_path / "huge.h5ad", "w") as file:
        file.create_dataset("X", (10**8, 10**5), np.float32, chunks=(1, 1000))
        file.create_group("obs"), file.create_group("var")
    with pytest.raises(InputError, match=r"100,000,000 by 100,000 values need at least 40,000.0 GB.*sparse"):
        read_cohort(tmp_path / "huge.h5ad")


def test_a_table_too_large_for_memory_is_refused_before_its_values_are_parsed(tmp_path, monkeypatch):
    rows = "".join(f"ENSG{number:011d},1,2\n" for number in range(1000))
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(f"gene,A,B\n{rows}TP53,not,numbers\n".encode()))
    for module in (memory, layout):
        monkeypatch.setattr(module, "available_memory", lambda: 8000)
    with pytest.raises(InputError, match=r"1,001 by 3 values need.*keep fewer samples"):
        read_cohort(tmp_path / "a.csv.gz")
