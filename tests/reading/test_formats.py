import json

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from bulkrna.errors import InputError
from bulkrna.reading import read_cohort

STAR_SUMMARY = "".join(
    f"N_{kind}\t90\t90\t90\n" for kind in ("unmapped", "multimapping", "noFeature", "ambiguous")
)


def test_real_files_give_their_known_answers(shared):
    index = pd.read_csv(shared / "formats/index.tsv", sep="\t").query("genes > 0")
    assert len(index) >= 14
    for known in index.itertuples():
        adata = read_cohort(shared / "formats" / known.file)
        # In each of these, one _PAR_Y row is added to its X copy.
        merged = known.file.startswith(("gdc", "rsem"))
        assert adata.shape == (known.samples, known.genes - merged), known.file
        assert adata.X.sum(dtype=float) == pytest.approx(known.sum, rel=1e-6), known.file
        assert known.samples == 1 or adata.obs_names[0] == known.first_sample
        unit = "counts" if "count" in known.unit else "tpm" if known.unit == "TPM" else "log"
        assert adata.uns["unit"] == unit, known.file


def test_real_files_offer_their_other_columns(shared):
    def total(name, layer):
        return read_cohort(shared / "formats" / name, layer=layer).X.sum(dtype=float)

    assert total("ERR458837_ReadsPerGene.out.tab", "reverse") == 147
    assert total("gdc.rna_seq.augmented_star_gene_counts.tsv", "tpm_unstranded") == pytest.approx(1e6)
    assert total("rsem.genes.results", "TPM") == pytest.approx(61934.52)


def test_real_cohorts_pass_through_unchanged(shared):
    stored = anndata.read_h5ad(shared / "cohorts/tb_blood.h5ad")
    adata = read_cohort(shared / "cohorts/tb_blood.h5ad")
    np.testing.assert_array_equal(adata.X, stored.X)
    pd.testing.assert_frame_equal(adata.obs, stored.obs)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.txt.bz2", "a.xlsx", "a.parquet", "a.h5ad"])
def test_every_container_reads_in_either_orientation(tmp_path, counts, assert_holds, name, transposed):
    table, path = counts.T if transposed else counts, tmp_path / name
    if name == "a.h5ad":
        anndata.AnnData(table).write_h5ad(path)
    elif name in ("a.xlsx", "a.parquet"):
        (table.to_excel if name == "a.xlsx" else table.to_parquet)(path)
    else:
        table.to_csv(path, sep={"a.csv": ",", "a.tsv.gz": "\t", "a.txt.bz2": " "}[name])
    assert_holds(read_cohort(path), counts)


@pytest.mark.filterwarnings("ignore:Writing zarr")
@pytest.mark.parametrize("name", ["a.h5ad", "a.zarr"])
def test_a_named_layer_is_read_with_its_own_unit_and_stays_sparse(tmp_path, counts, assert_holds, name):
    stored = anndata.AnnData(np.log1p(counts.T), uns={"unit": "ln"})
    stored.layers["reads"] = sparse.csc_matrix(counts.T.to_numpy())
    (stored.write_zarr if name == "a.zarr" else stored.write_h5ad)(tmp_path / name)
    adata = read_cohort(tmp_path / name, layer="reads")
    assert_holds(adata, counts)
    assert sparse.issparse(adata.X)
    assert (adata.uns["unit"], read_cohort(tmp_path / name).uns["unit"]) == ("counts", "ln")
    with pytest.raises(InputError, match="no matrix 'counts'; pass `layer` as one of 'X', 'reads'"):
        read_cohort(tmp_path / name, layer="counts")


@pytest.mark.filterwarnings("ignore:Writing zarr")
def test_a_zarr_store_that_asks_for_pickle_is_refused(tmp_path, counts):
    store = tmp_path / "a.zarr"
    with anndata.settings.override(zarr_write_format=2):
        anndata.AnnData(counts.T).write_zarr(store)
    (store / ".zmetadata").unlink(missing_ok=True)
    metadata = json.loads((store / "obs/_index/.zarray").read_text())
    (store / "obs/_index/.zarray").write_text(json.dumps(metadata | {"compressor": {"id": "pickle"}}))
    with pytest.raises(InputError, match="obs/_index is pickled"):
        read_cohort(store)


def test_objects_in_memory_are_left_unchanged(counts, assert_holds):
    given = anndata.AnnData(
        counts.T.astype(np.float32), obs=pd.DataFrame({"sex": list("MFMF")}, counts.columns)
    )
    given.var_names = ["TP53", "ACTB", "__no_feature", "XIST", "BRCA1"]
    before = given.copy()
    adata = read_cohort(given)
    assert_holds(adata, counts.drop("GAPDH"))
    assert list(adata.obs["sex"]) == ["male", "female"] * 2
    np.testing.assert_array_equal(given.X, before.X)
    assert given.obs.equals(before.obs) and given.var_names.equals(before.var_names) and not given.uns
    assert_holds(read_cohort(counts), counts)
    assert_holds(read_cohort(counts.reset_index()), counts)
    assert_holds(read_cohort(counts.T), counts)


def test_text_in_a_dataframe_is_placed(counts, assert_holds):
    assert_holds(read_cohort(counts.astype(str)), counts)
    with pytest.raises(InputError, match="row 'ACTB', column '1002-A', holds 'low'"):
        read_cohort(counts.replace({25: "low"}))


def test_gct_13_annotations_describe_and_never_become_values(write):
    text = "#1.3\n9\t2\t1\t2\nid\tentrez_code\tA\tB\ndose\tna\t5\t10\ndonor\tna\t007\t7\n"
    text += "TP53\t7157\t1\t2\nXIST\t7503\t3\t4\n"
    adata = read_cohort(write(text, "a.gct"))
    assert adata.X.tolist() == [[1, 3], [2, 4]]
    assert adata.obs.to_dict("list") == {"dose": [5, 10], "donor": ["007", "7"]}


PER_SAMPLE = {
    "{}.htseq.counts.txt": lambda rows: "".join(f"{g}\t{n}\n" for g, n in rows) + "__no_feature\t99\n",
    "{}.tsv": lambda rows: "gene\tsignal\n" + "".join(f"{g}\t{n}\n" for g, n in rows),
    "{}_ReadsPerGene.out.tab": lambda rows: STAR_SUMMARY + "".join(f"{g}\t{n}\t1\t2\n" for g, n in rows),
    "{}/quant.sf": lambda rows: (
        "Name\tLength\tEffectiveLength\tTPM\tNumReads\n"
        + "".join(f"{g}\t900\t700.5\t1.5\t{n}\n" for g, n in rows)
    ),
    "{}.genes.results": lambda rows: (
        "gene_id\ttranscript_id(s)\tlength\texpected_count\tTPM\tFPKM\n"
        + "".join(f"{g}\tt1,t2\t900\t{n}.00\t1\t2\n" for g, n in rows)
    ),
    "{}.featureCounts.txt": lambda rows: (
        "# Program\nGeneid\tChr\tStart\tEnd\tStrand\tLength\tout.bam\n"
        + "".join(f"{g}\t1\t5\t9\t+\t4\t{n}\n" for g, n in rows)
    ),
}


@pytest.mark.parametrize("pattern", PER_SAMPLE)
def test_a_folder_of_per_sample_files_is_one_cohort(tmp_path, write, counts, assert_holds, pattern):
    for sample, column in counts.items():
        write(PER_SAMPLE[pattern](column.items()), pattern.format(sample))
    write("Started job on | Jan 1\n", "Log.final.out")
    write("About these files\n", "README.txt")
    sheet = write("sample,age\n1004-B,4\n1003-B,3\n1002-A,2\n1001-A,1\n", "labels.csv")
    adata = read_cohort(tmp_path, samples=sheet)
    assert_holds(adata, counts)
    assert list(adata.obs["age"]) == [1, 2, 3, 4]


def test_per_sample_files_are_lined_up_by_gene_and_must_be_whole(write):
    first, second = (
        write("TP53\t1\nACTB\t2\nXIST\t3\n", "a.txt"),
        write("XIST\t6\nTP53\t4\nACTB\t5\n", "b.txt"),
    )
    assert read_cohort([first, second]).X.tolist() == [[1, 2, 3], [4, 5, 6]]
    with pytest.raises(InputError, match=r"c.txt has 2 rows and .*a.txt has 3.*cut short"):
        read_cohort([first, write("TP53\t1\nACTB\t2\n", "c.txt")])
    with pytest.raises(InputError, match="'a' is repeated"):
        read_cohort([first, first])


def test_matrices_are_joined_on_their_shared_genes_and_one_unit(write):
    first = write("gene,A,B\nTP53,1,2\nMARCH1,3,4\nXIST,5,6\n", "a.csv")
    second = write("gene,C,D\nENSG00000145416,7,8\nENSG00000141510,9,10\n", "b.csv")
    assert read_cohort([first, second]).X.tolist() == [[1, 3], [2, 4], [9, 7], [10, 8]]
    with pytest.raises(InputError, match=r"a.csv holds counts but .*c.csv holds log"):
        read_cohort([first, write("gene,C,D\nTP53,1.5,2\nMARCH1,3,4\nXIST,5,6\n", "c.csv")])


def test_a_long_table_is_pivoted(tmp_path, counts, assert_holds):
    counts.reset_index().melt("gene", var_name="sample", value_name="count").to_csv(tmp_path / "a.csv")
    assert_holds(read_cohort(tmp_path / "a.csv"), counts)


def test_worksheets_are_chosen_by_content_or_by_name(tmp_path, counts, assert_holds):
    book = tmp_path / "study.xlsx"
    with pd.ExcelWriter(book) as writer:
        pd.DataFrame({"sample": counts.columns, "arm": list("abab")}).to_excel(
            writer, sheet_name="Info", index=False
        )
        counts.to_excel(writer, sheet_name="Counts", startrow=2, startcol=1)
    adata = read_cohort(book, samples=book)
    assert_holds(adata, counts)
    assert list(adata.obs["arm"]) == list("abab")
    with pd.ExcelWriter(book, mode="a") as writer:
        (counts * 2).to_excel(writer, sheet_name="Doubled")
    with pytest.raises(InputError, match="name one of the worksheets 'Counts', 'Doubled'"):
        read_cohort(book)
    assert_holds(read_cohort(f"{book}#Doubled"), counts * 2)
