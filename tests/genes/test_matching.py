import numpy as np
import pytest

from bulkrna.genes import match_genes, matching
from bulkrna.genes.ids import id_type, is_date
from bulkrna.genes.rebuild import rebuild
from bulkrna.genes.table import GeneTable, hgnc


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("ENSG00000141510.18", "ENSG00000141510.3"),
        ("ENSG00000141510.18", "TP53"),
        ("ENSG00000000003.14_TSPAN6", "TSPAN6"),
        ("TSPAN6 (ENSG00000000003)", "ENSG00000000003"),
        ("BRCA1|672", "ENSG00000012048"),
        ("?|7157", "TP53"),
        ("TP53 (7157)", "ENSG00000141510"),
        ("TP53..7157.", "TP53"),
        ("MSTRG.9|TP53", "7157"),
        ("gene-TP53", "TP53"),
        ("gene-TP53|TP53", "TP53 (7157)"),
        ("7157|TP53", "TP53|TP53"),
        ("HLA.A", "HLA-A"),
        ("672", "BRCA1"),
        ("MARCH1", "MARCHF1"),
        ("MARC1", "ENSG00000186205"),
        ("C1ORF112", "FIRRM"),
        ("C1orf112", "C1ORF112"),
        ("HER2", "ERBB2"),
        ("DEC1", "DELEC1"),  # its former symbol, and only an alias of BHLHE40
    ],
)
def test_names_of_one_gene_match_both_ways(one, other):
    assert match_genes(["XIST", one], [other, "ACTB"]).tolist() == [1, -1]
    assert match_genes([other, "XIST"], ["ACTB", one]).tolist() == [-1, 0]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("CU104787.1", "CU104787.2"),
        ("Actb", "ACTB"),
        ("gene-Actb", "ACTB"),
        ("MSTRG.9", "MSTRG.9|TP53"),
        ("ENSMUSG00000029580", "ACTB"),
        ("1-Mar", "MARCHF1"),
        ("STRA13", "BHLHE40"),  # a former symbol of two genes
        ("STRA13", "CENPX"),
    ],
)
def test_different_or_ambiguous_names_do_not_match(one, other):
    assert match_genes([one], [other]).tolist() == [-1]


def test_no_position_is_given_to_two_names():
    assert match_genes(["MARCHF1"], ["MARCH1", "MARCHF1"]).tolist() == [-1, 0]
    assert match_genes(["ENSG00000186205"], ["MARC1", "MOSC1"]).tolist() == [-1, -1]
    assert match_genes(["MARC1", "MOSC1"], ["MTARC1"]).tolist() == [-1]


def test_the_current_symbol_wins_over_a_former_one():
    assert match_genes(["MARCH1", "MARCHF1"], ["ENSG00000145416"]).tolist() == [1]


def test_a_name_asked_for_twice_is_found_twice():
    assert match_genes(["A", "B"], ["B", "B", "C"]).tolist() == [1, 1, -1]


def test_empty_lists_and_numbers_are_accepted():
    assert match_genes([], ["TP53"]).tolist() == [-1]
    assert match_genes(["TP53"], []).tolist() == []
    assert match_genes(np.array([672, 7157]), ["TP53"]).tolist() == [1]


def test_the_table_is_not_loaded_unless_needed(monkeypatch):
    monkeypatch.setattr(matching, "hgnc", lambda: pytest.fail("loaded"))
    assert match_genes(["A", "B", "C"], ["C", "A"]).tolist() == [2, 0]
    assert (
        match_genes(["ENSG00000000003.1", "ENSG00000000005"], ["ENSG00000000003", "ENSG00000000419"])[0] == 0
    )


def test_a_table_of_ones_own_serves_other_species():
    mouse = GeneTable.build(["ENSMUSG00000029580"], ["Actb"], [("ENSMUSG00000029580", 0), ("Actb", 0)])
    assert match_genes(["Xist", "Actb"], ["ENSMUSG00000029580.5"], mouse).tolist() == [1]


def test_matches_agree_with_the_symbols_of_a_real_cohort(shared):
    import anndata

    var = anndata.read_h5ad(shared / "cohorts/age_blood.h5ad", backed="r").var
    symbols = var["symbol"].dropna().astype(str).drop_duplicates(keep=False)
    found = match_genes(var.index, symbols)
    assert (found >= 0).mean() > 0.7
    assert (var.index[found[found >= 0]] == symbols.index[found >= 0]).mean() > 0.995


def test_dates_and_kinds_of_id_are_recognised():
    assert all(map(is_date, ["1-Mar", "Sep-07", "3/1/2018", "2018-03-01", "01.03.2018"]))
    assert not any(map(is_date, ["MARCH1", "SEPT7", "DEC1", "7SK", "5S_rRNA", "672"]))
    assert id_type(["ENSG00000000003.1", "ENSG00000000005", "ERCC-1"]) == "Ensembl ids"
    assert id_type(["672"]) == "Entrez ids"


def test_rebuilding_keeps_approved_genes_in_the_form_that_is_loaded(tmp_path, monkeypatch):
    source = tmp_path / "hgnc_complete_set.txt"
    source.write_text(
        "symbol\tname\tstatus\talias_symbol\tprev_symbol\tentrez_id\tensembl_gene_id\tlocus_group\n"
        'NEW1\tx\tApproved\t\t"OLD1|OLD2"\t12\tENSG00000000001\tprotein-coding gene\n'
        "GONE\ty\tEntry Withdrawn\t\t\t\t\t\n"
    )
    rebuild(source, tmp_path / "table.gz")
    monkeypatch.setattr("bulkrna.genes.table.HGNC_PATH", tmp_path / "table.gz")
    table = hgnc.__wrapped__()
    assert (table.symbols, table.protein_coding) == (["NEW1"], [0])
    assert [table.find(key) for key in ("12", "OLD2", "GONE")] == [0, 0, None]
