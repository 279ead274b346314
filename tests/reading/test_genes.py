import anndata
import numpy as np
import pytest
from scipy import sparse

from bulkrna.cohort import matrix
from bulkrna.errors import InputError
from bulkrna.reading import read_cohort

ACTB, XIST = "ENSMUSG00000029580", "ENSMUSG00000086503"


@pytest.mark.parametrize(
    ("unit", "scale"),
    [
        ("counts", lambda x: x),
        ("log2", lambda x: np.log2(x + 1)),
        ("log2", lambda x: np.log2(x + 0.001)),
        ("ln", np.log1p),
        ("log10", lambda x: np.log10(x + 1)),
    ],
)
def test_repeated_ids_are_summed_on_the_linear_scale(write, counts, unit, scale, monkeypatch):
    monkeypatch.setattr(matrix, "CHUNK_VALUES", 5)
    counts.index = ["Y_RNA", "ENSG00000002586.20", "Y_RNA", "ENSG00000002586.20_PAR_Y", "Y_RNA"]
    adata = read_cohort(write(scale(counts).to_csv(index_label="gene")), unit=unit)
    assert list(adata.var_names) == ["Y_RNA", "ENSG00000002586.20"]
    sums = np.array([counts.iloc[[0, 2, 4]].sum(), counts.iloc[[1, 3]].sum()]).T
    np.testing.assert_allclose(adata.X, scale(sums), rtol=1e-5, atol=1e-5)


def test_a_missing_log_adds_nothing_to_its_repeat(write):
    adata = read_cohort(write("gene,A,B\nTP53,3,NA\nTP53,NA,NA\nXIST,1,2\n"), unit="log2")
    np.testing.assert_allclose(adata.X, [[3, 1], [np.nan, 2]])


def test_repeats_in_a_sparse_matrix_are_summed():
    given = anndata.AnnData(sparse.csr_matrix([[1, 0, 2], [0, 5, 0]]))
    given.var.index = ["TP53", "XIST", "TP53"]
    assert read_cohort(given).X.toarray().tolist() == [[3, 0], [0, 5]]


def test_dates_and_nameless_genes_are_reported_and_never_summed(write, caplog):
    adata = read_cohort(write("gene,A,B\n1-Mar,1,2\nTP53,3,4\n1-Mar,5,6\nNA,7,8\nNA,9,9\nCU104787.1,1,1\n"))
    assert adata.X[0].tolist() == [1, 3, 5, 7, 9, 1]
    assert adata.var_names.is_unique and adata.var_names[-1] == "CU104787.1"
    assert "2 gene ids are dates ('1-Mar'" in caplog.text


GTF = "#!genome-build GRCm39\n" + "".join(
    f'5\tx\ttranscript\t1\t9\t.\t+\t.\tgene_id "{gene}.3"; '
    f'transcript_id "ENSMUST0000000000{n}.1"; gene_name "{name}";\n'
    for n, (gene, name) in enumerate([(ACTB, "Actb"), (ACTB, "Actb"), (XIST, "Xist")])
)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("genes.gtf", GTF),
        ("genes.csv", f"Gene name,Gene stable ID\nActb,{ACTB}\nXist,{XIST}\n"),
        ("genes.tsv", f"{ACTB}\tActb\n{XIST}\tXist\n"),
    ],
)
def test_a_users_table_renames_another_species(write, name, text):
    table, by_symbol = write(text, name), write("gene,A,B\nXist,1,2\nActb,3,4\nOwn,5,6\n")
    adata = read_cohort(by_symbol, gene_table=table)
    assert list(adata.var_names) == [XIST, ACTB, "Own"]
    assert list(read_cohort(adata, gene_table=table, gene_ids="symbol").var_names) == ["Xist", "Actb", "Own"]
    with pytest.raises(InputError, match="lists none of the data's symbols"):
        read_cohort(write("gene,A,B\nTP53,1,2\n"), gene_table=table)


def test_transcripts_are_summed_into_the_genes_of_a_gtf(write):
    rows = "".join(f"ENSMUST0000000000{n}.1\t900\t700\t1\t{10**n}\n" for n in range(3))
    quant = write("Name\tLength\tEffectiveLength\tTPM\tNumReads\n" + rows, "S1/quant.sf")
    adata = read_cohort(quant, gene_table=write(GTF, "genes.gtf"))
    assert adata.to_df().to_dict("index") == {"S1": {ACTB: 11, XIST: 100}}


def test_renaming_never_sums_different_genes(write):
    table = write(f"gene_id,symbol\n{ACTB},Same\n{XIST},Same\nENSMUSG00000000001,Gnai3\n", "genes.csv")
    data = write(f"gene,A,B\n{ACTB},1,2\n{XIST},3,4\nENSMUSG00000000001,5,6\n")
    assert list(read_cohort(data, gene_table=table, gene_ids="symbol").var_names) == [ACTB, XIST, "Gnai3"]
    data = write("gene,A,B\nMARC1,1,2\nMTARC1,3,4\nSEPT7,5,6\n")
    assert list(read_cohort(data, gene_ids="symbol").var_names) == ["MARC1", "MTARC1", "SEPTIN7"]


PROBES = "ID_REF,A,B\n1_at,4.5,6\n2_s_at,8.5,NA\n3_at,1,2\n4_at,3,3\n5_at,7,7\n6_at,9,8\nAFFX-1_at,5,5\n"
ANNOTATED = [
    ("1_at", "TP53", "7157"),
    ("2_s_at", "TP53", "7157"),
    ("3_at", "DDR1 /// MIR4640", "780 /// 100616237"),
    ("4_at", "HBA1 /// HBA2", "3039 /// 3040"),
    ("5_at", "", ""),
    ("6_at", "XIST", "7503"),
]
GPL_ROWS = "".join(f'{probe}\t"5 prime\t{symbol}\t{entrez}\n' for probe, symbol, entrez in ANNOTATED)
PLATFORMS = {
    "GPL1-2.txt": "#ID = Probe set\n#Gene Symbol = \nID\tGene Title\tGene Symbol\tENTREZ_GENE_ID\n"
    + GPL_ROWS,
    "GSE1_family.soft": "^DATABASE = Geo\n^PLATFORM = GPL1\n#ID = \n!platform_table_begin\n"
    f"ID\tGene title\tGene symbol\tGene ID\n{GPL_ROWS}!platform_table_end\n^SAMPLE = GSM1\nID_REF\tVALUE\n",
    "from_a_spreadsheet.txt": '#ID = Probe set\t\n"#Gene Symbol = from UniGene, if any"\t\nID\tGene Symbol\n'
    + "".join(f"{probe}\t{symbol}\n" for probe, symbol, _ in ANNOTATED).replace(
        "DDR1 /// MIR4640", '"DDR1, MIR4640"'
    ),
    "with_commas.txt": "#ID = Probe set,\n#Gene Symbol = ,\nID,Gene Symbol\n"
    + "".join(f"{probe},{symbol}\n" for probe, symbol, _ in ANNOTATED),
    "all_quoted.txt": '#ID = Probe set\n"ID"\t"Gene Symbol"\n'
    + "".join(f'"{probe}"\t"{symbol}"\n' for probe, symbol, _ in ANNOTATED),
    "assignments.csv": "probeset_id,gene_assignment\n"
    + "".join(
        f"{probe},{' /// '.join(f'NM_1 // {s} // a title' for s in symbol.split(' /// ') if s) or '---'}\n"
        for probe, symbol, _ in ANNOTATED
    ),
    "row_for_each_gene.csv": "PROBEID,SYMBOL\n"
    + "".join(f"{probe},{s or 'NA'}\n" for probe, symbol, _ in ANNOTATED for s in symbol.split(" /// ")),
    "no_header.tsv": "".join(f"{probe}\t{symbol}\n" for probe, symbol, _ in ANNOTATED),
}


@pytest.mark.parametrize("name", PLATFORMS)
def test_probes_of_one_gene_are_averaged_and_those_of_none_or_several_left_out(write, name):
    adata = read_cohort(write(PROBES), gene_table=write(PLATFORMS[name], name))
    assert adata.to_df().to_dict("list") == {"TP53": [6.5, 6], "DDR1": [1, 2], "XIST": [9, 8]}


def test_a_platform_file_without_its_table_says_so(write):
    with pytest.raises(InputError, match="holds no platform's table"):
        read_cohort(write(PROBES), gene_table=write("^PLATFORM = GPL1\n!Platform_title = x\n", "GPL1.soft"))


def test_probes_without_their_platform_are_named_as_probes(write):
    with pytest.raises(InputError, match=r"none of the data's array probe ids.*platform's table"):
        read_cohort(write(PROBES), gene_ids="symbol")
    with pytest.raises(InputError, match=r"not those of `gene_table` \('ILMN_1'\)"):
        read_cohort(write(PROBES), gene_table=write("Probe_Id,Symbol\nILMN_1,TP53\n", "other.csv"))
