"""Columns that are not samples, headers of several rows, and long tables."""

import numpy as np
import pandas as pd
import pytest

from bulkrna.errors import InputError
from bulkrna.reading import read_cohort
from bulkrna.reading.tables import delimited

N_GENES = 60
NAMINGS = {
    "replicates": ["ctl_1", "ctl_2", "ctl_3", "trt_1", "trt_2", "trt_3"],
    "letters": list("ACDEGH"),
    "people": ["Ann", "Bo", "Cyd", "Dov", "Eve", "Flo"],
}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    values = rng.poisson(rng.lognormal(5, 1.5, (N_GENES, 1)) * rng.gamma(9, 1 / 9, (N_GENES, 6)))
    genes = pd.Index([f"ENSG{number:011d}" for number in range(N_GENES)], name="gene_id")
    return pd.DataFrame(values, genes, NAMINGS["replicates"])


def beside(table):
    """What programs and vendors put beside the samples."""
    rng = np.random.default_rng(1)

    def signed(*names):
        return {name: rng.normal(0, 2, N_GENES).round(4) for name in names}

    def shares(*names):
        return {name: rng.random(N_GENES).round(4) for name in names}

    mean, ids = table.mean(axis=1).round(4), rng.choice(10**5, N_GENES, replace=False)
    return {
        "DESeq2": {"baseMean": mean} | signed("log2FoldChange", "lfcSE", "stat") | shares("pvalue", "padj"),
        "edgeR": signed("logFC", "logCPM", "LR", "F") | shares("PValue", "FDR"),
        "limma": signed("logFC", "CI.L", "CI.R", "AveExpr", "t", "B") | shares("P.Value", "adj.P.Val"),
        "contrasts": signed("log2FC_trt_vs_ctl", "trt_vs_ctl") | shares("trt_vs_ctl_padj", "q-value (trt)"),
        "summaries": {"Mean ctl": mean, "trt_avg": mean, "rowSums": table.sum(axis=1), "SD": mean},
        "Partek": {"LSMean(trt) (trt vs ctl)": mean * 1.1, "Ratio (trt vs ctl)": mean / 9},
        "sleuth": shares("var_obs", "tech_var", "sigma_sq"),
        "unnamed mean": {"overall": mean},
        "ids": {"EG": ids},
        "ids in series": {"LocusLink": np.arange(N_GENES) * 113 + 5000},
        "row numbers": {"Unnamed: 0": np.arange(N_GENES)},
        "chromosome": {"Reference": ["1", "2", "X", "MT"] * 15},
        "one chromosome": {"gene_chr": 1, "gene_start": ids, "exon_count": ids % 30, "GC%": mean},
        "mostly words": {"KO": ["K01", "K02", "K03", "17"] * 15},
        "a score": shares("mappability"),
        "empty": {"notes": ""},
    }


@pytest.mark.parametrize("naming", NAMINGS)
@pytest.mark.parametrize("side", ["left", "right"])
def test_what_describes_genes_never_becomes_a_sample(write, table, assert_holds, naming, side):
    table.columns = NAMINGS[naming]
    for kind, columns in beside(table).items():
        parts = [table, pd.DataFrame(columns, table.index)]
        adata = read_cohort(write(pd.concat(parts[:: 1 if side == "right" else -1], axis=1).to_csv()))
        assert list(adata.obs_names) == list(table), kind
        assert_holds(adata, table)


def test_rounded_normalised_copies_and_their_group_means_are_left_out(write, table, assert_holds):
    scaled = (table * np.array([0.8, 1.1, 1.3, 0.9, 1.02, 0.7])).round().add_prefix("norm.")
    means = {group: scaled.filter(like=group).mean(axis=1).round() for group in ("ctl", "trt")}
    assert_holds(read_cohort(write(table.join(scaled).assign(**means).to_csv())), table)


def test_a_sample_named_b_is_kept_beside_limmas_b(write, table, assert_holds):
    table.columns = list("ABCDEF")
    results = pd.DataFrame(beside(table)["limma"], table.index)
    for statistics in (results, results.rename(columns=str.lower)):
        assert_holds(read_cohort(write(pd.concat([statistics, table], axis=1).to_csv())), table)


def test_a_groups_mean_under_the_groups_name_is_left_out(write, table, assert_holds):
    means = {group: table.filter(like=group).mean(axis=1).round(3) for group in ("ctl", "trt")}
    assert_holds(read_cohort(write(table.assign(**means).to_csv())), table)


@pytest.mark.parametrize(
    "names",
    [
        ["A", "B", "C", "D", "E", "F"],
        ["FDR_1", "FDR_2", "GC_1", "GC_2", "Total_RNA_1", "Total_RNA_2"],
        ["RAW_1", "RAW_2", "RAW_3", "BMDM_1", "BMDM_2", "BMDM_3"],
        ["P1_tumor", "P1_norm", "P2_tumor", "P2_norm", "P3_tumor", "P3_norm"],
        ["SD_1", "SD_2", "Type1", "Type2", "start_a", "end_a"],
        ["pos", "neg", "ER_pos", "ER_neg", "proband", "mother"],
        ["a_vs_ref", "b_vs_ref", "c_vs_ref", "d_vs_ref", "e_vs_ref", "f_vs_ref"],
        ["CHR01", "CHR02", "FC1", "FC2", "CPM1", "CPM2"],
    ],
)
def test_samples_named_like_annotations_are_samples(write, table, assert_holds, names):
    table.columns = names
    assert_holds(read_cohort(write(table.to_csv())), table)


def test_a_failed_library_stays_if_its_name_or_the_sheet_vouches_for_it(write, table, caplog):
    table["trt_3"] = np.random.default_rng(0).poisson(2, N_GENES)
    assert read_cohort(write(table.to_csv())).n_obs == 6
    path = write(table.rename(columns={"trt_3": "water"}).to_csv())
    assert read_cohort(path).n_obs == 5 and "left out 'water'" in caplog.text
    assert read_cohort(path, samples=pd.DataFrame({"sample": ["ctl_1", "water"]})).n_obs == 6


def test_the_sheet_tells_a_lookalike_from_a_sample_that_it_lacks(write, table):
    sheet = pd.DataFrame({"sample": table.columns[:5], "batch": "B"})
    adata = read_cohort(write(table.assign(pooled=table["ctl_1"] * 2).to_csv()), samples=sheet)
    assert list(adata.obs_names) == list(table)


@pytest.mark.parametrize(
    ("counts", "other", "layer"),
    [
        ("{}_count", "{}_fpkm", "fpkm"),
        ("{}", "{}_TPM", "tpm"),
        ("{}.read_count", "{}.RPKM", "fpkm"),
        ("count.{}", "FPKM.{}", "FPKM"),
        ("Counts: {}", "CPM: {}", "cpm"),
        ("{} (raw)", "{} (TPM)", "tpm"),
        ("{} - Total counts", "{} - TPM", "tpm"),
        ("{}_expected_count", "{}_normalized_count", "normalized count"),
    ],
)
@pytest.mark.parametrize("interleaved", [False, True])
def test_counts_are_preferred_and_the_layer_chooses_another_block(
    write, table, assert_holds, counts, other, layer, interleaved
):
    scaled = (table / 7).round(4)
    both = pd.concat([scaled.rename(columns=other.format), table.rename(columns=counts.format)], axis=1)
    path = write(both.iloc[:, np.arange(12).reshape(2, 6).T.ravel() if interleaved else slice(None)].to_csv())
    assert_holds(adata := read_cohort(path), table)
    assert adata.uns["unit"] == "counts"
    assert_holds(adata := read_cohort(path, layer=layer), scaled)
    assert " " in layer or adata.uns["unit"] == layer.lower()
    with pytest.raises(InputError, match="there is no 'vst'; pass `layer` as one of"):
        read_cohort(path, layer="vst")


@pytest.mark.parametrize("other", ["{}", "{}.1", "{}_tmm", "scaled {}"])
def test_a_second_block_under_unknown_words_is_told_by_its_values(write, table, assert_holds, other):
    both = pd.concat([table, (table / 7).round(4).rename(columns=other.format)], axis=1)
    assert_holds(read_cohort(write(both.to_csv())), table)


def test_two_batches_counted_differently_are_both_kept(write, table, assert_holds):
    table = table + np.array([0, 0, 0, 0.25, 0.25, 0.25])
    assert_holds(read_cohort(write(table.to_csv())), table)


@pytest.mark.parametrize(
    "others",
    [("{}_conf_lo", "{}_conf_hi"), ("{}.Detection Pval",), ("Detection Pval",), ("{}_lower", "{}_upper")],
)
def test_what_is_said_about_each_sample_is_left_out(write, table, assert_holds, others):
    parts = [
        part
        for name in table
        for part in [table[name], *((table[name] / 1e6).rename(other.format(name)) for other in others)]
    ]
    assert_holds(read_cohort(write(pd.concat(parts, axis=1).to_csv(float_format="%f"))), table)


def test_a_table_of_results_alone_is_refused(write, table):
    with pytest.raises(InputError, match="no column holds expression values"):
        read_cohort(write(pd.DataFrame(beside(table)["DESeq2"], table.index).to_csv()))


@pytest.mark.parametrize(
    "groups",
    [",ctl,ctl,ctl,trt,trt,trt", "group,ctl,ctl,ctl,trt,trt,trt", ",ctl,,,trt,,", "group,ctl,,,trt,,"],
)
@pytest.mark.parametrize("corner", ["gene_id", ""])
def test_groups_above_the_names_become_metadata(write, table, assert_holds, groups, corner):
    adata = read_cohort(write(f"{groups}\n{table.to_csv(index_label=corner)}"))
    assert_holds(adata, table)
    assert list(adata.obs.iloc[:, 0]) == ["ctl"] * 3 + ["trt"] * 3


def test_groups_above_replicates_name_the_samples_together(write, table):
    text = ",ctl,,,trt,,\n" + table.set_axis(["r1", "r2", "r3"] * 2, axis=1).to_csv()
    assert list(read_cohort(write(text)).obs_names[2:4]) == ["ctl r3", "trt r1"]


def test_measures_may_stand_above_or_below_the_names(write, table, assert_holds):
    both = pd.concat([table / 8, table], axis=1)
    assert_holds(read_cohort(write(",FPKM,,,,,,Counts,,,,,\n" + both.to_csv())), table)
    header, _, body = both.to_csv(index_label="Hybridization REF").partition("\n")
    below = "gene" + ",RPKM" * 6 + ",raw_counts" * 6
    assert_holds(read_cohort(write(f"{header}\n{below}\n{body}")), table)
    header, _, body = table.to_csv(index_label="Hybridization REF").partition("\n")
    adata = read_cohort(write(f"{header}\ngene_id{',normalized_count' * 6}\n{body}"))
    assert_holds(adata, table)
    assert adata.obs.empty


@pytest.mark.parametrize("block", [1, 10**6])
def test_annotations_may_be_ragged_span_lines_or_hold_delimiters(
    write, table, assert_holds, monkeypatch, block
):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", block)
    monkeypatch.setattr(delimited, "_CHARACTERS_PER_COLUMN", 0)
    endings = [',"two\nlines, this",x', "", ",kinase; putative", ",a,b,c", ",a;b;c,EC 1"] * 12
    header, *lines = table.to_csv().splitlines()
    text = header + ",product,EC\n" + "".join(f"{a}{b}\n" for a, b in zip(lines, endings, strict=True))
    assert_holds(read_cohort(write(text)), table)
    with pytest.raises(InputError, match=r"a quote opens on line \d+"):
        read_cohort(write(text.replace('this"', "this")))


@pytest.mark.parametrize("heading", ["library", "cell", "who"])
@pytest.mark.parametrize("values", ["count", "level"])
@pytest.mark.parametrize("order", ["by gene", "by sample"])
def test_a_long_table_is_known_by_its_repeated_genes(write, table, assert_holds, heading, values, order):
    table = pd.concat([table] * 6).set_axis([f"ENSG{n:011d}" for n in range(360)]).rename_axis("gene")
    long = table.reset_index().melt("gene", var_name=heading, value_name=values)
    long = long.assign(arm=long[heading].str[:3])[[heading, "arm", "gene", values]]
    long = long.sort_values("gene", kind="stable") if order == "by gene" else long
    adata = read_cohort(write(long.to_csv(index=False)))
    assert_holds(adata, table)
    assert list(adata.obs["arm"]) == ["ctl"] * 3 + ["trt"] * 3


def test_a_long_table_may_number_its_samples_and_offer_several_measures(write, table, assert_holds):
    table.columns = list("123456")
    long = table.reset_index().melt("gene_id", var_name="well", value_name="count")
    assert_holds(read_cohort(write(long.to_csv(index=False))), table)
    path = write(long.assign(tpm=long["count"] / 4).to_csv(index=False))
    assert_holds(read_cohort(path), table)
    assert_holds(read_cohort(path, layer="tpm"), table / 4)
    with pytest.raises(InputError, match="every gene has 6 rows"):
        read_cohort(write(long.drop(columns="well").to_csv(index=False)))


def test_a_long_tables_numbers_about_each_sample_become_metadata(write, table, assert_holds):
    long = table.reset_index().melt("gene_id", var_name=".sample", value_name="raw_read_count")
    replicate = long[".sample"].str[-1].astype(int)
    long = long.assign(
        age=replicate * 10, bmi=replicate + 20.5, normalized_read_count=long["raw_read_count"] / 9
    )
    assert_holds(adata := read_cohort(write(long.to_csv(index=False))), table)
    assert adata.obs[:2].to_dict("list") == {"age": [10, 20], "bmi": [21.5, 22.5]}


def test_two_columns_of_a_long_table_may_name_the_samples_together(write, table, assert_holds):
    long = table.reset_index().melt("gene_id", var_name="name", value_name="FPKM")
    long[["condition", "replicate"]] = long.pop("name").str.split("_", expand=True)
    assert_holds(
        read_cohort(write(long.to_csv(index=False))), table.rename(columns=lambda n: n.replace("_", " "))
    )


def test_a_genes_transcripts_are_not_taken_for_samples(write):
    rows = "".join(
        f"{gene},{gene}-{n},10\n" for gene, size in [("TP53", 3), ("XIST", 2)] for n in range(size)
    )
    assert read_cohort(write("gene,isoform,count\n" + rows)).X.tolist() == [[30, 20]]


@pytest.mark.parametrize(
    "text",
    [
        "#1.3\n2\t2\t2\t0\nid\tName\tDescription\tS1\tS2\n0\t{0}\tTP53\t1\t2\n1\t{1}\tXIST\t3\t4\n",
        "#1.2\n2\t2\nid\tName\tDescription\tS1\tS2\n0\t{0}\tTP53\t1\t2\n1\t{1}\tXIST\t3\t4\n",
    ],
)
def test_gtex_row_numbers_are_not_genes(write, text):
    genes = ["ENSG00000141510.1", "ENSG00000229807.2"]
    assert list(read_cohort(write(text.format(*genes), "a.gct")).var_names) == genes


@pytest.mark.parametrize(
    "first",
    [
        ("Gene Name", "tumor protein p53", "X inactive specific transcript"),
        ("product", "kinase", "transporter"),
        ("id", "1", "2"),
        ("X", "17", "204"),
        ("chr", "chr17", "chrX"),
    ],
)
def test_a_first_column_that_describes_or_numbers_gives_way_to_the_ids(write, first):
    text = "{},HUGO,S1,S2\n{},TP53,1,2\n{},XIST,3,4\n".format(*first)
    assert read_cohort(write(text)).to_df().to_dict("list") == {"TP53": [1, 2], "XIST": [3, 4]}


@pytest.mark.parametrize(
    "genes",
    [
        ["age-1", "unc-1", "daf-2", "sex-1"],
        ["Adh", "y", "rin", "Sxl", "w"],
        ["TP53", "XIST", "ACTB", "Y"],
        ["stress response protein", "class II antigen", "high mobility group box"],
    ],
)
def test_genes_named_like_labels_stay_genes(write, genes):
    text = "gene,S1,S2\n" + "".join(f"{gene},{at + 1},2\n" for at, gene in enumerate(genes))
    assert list(read_cohort(write(text)).var_names) == genes


def test_a_label_named_y_after_the_genes_is_metadata(write):
    assert list(read_cohort(write("id,TP53,XIST,ACTB,y\nS1,1,2,3,0\nS2,4,5,6,1\n")).obs["y"]) == [0, 1]
