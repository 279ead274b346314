import anndata
import numpy as np
import pandas as pd
import pytest
import torch
from anndata import AnnData

from bulkrna.errors import InputError
from bulkrna.modules.autoencoder import Autoencoder
from bulkrna.modules.mgm import MaskedGeneModelling
from bulkrna.modules.vae import VAE
from bulkrna.training.checkpoints import BEST, load_module
from bulkrna.training.data import AnnDataModule
from bulkrna.training.united import open_united
from tests.pretraining import TINY, saved, train


@pytest.fixture
def folder(cohort, tmp_path):
    """Counts of genes 0-79, counts of 20-99 in reverse, and a table of logs of 60-119."""
    (folder := tmp_path / "corpus").mkdir()
    cohort.obs = cohort.obs.drop(columns="study")
    saved(cohort[:40, :80].copy(), folder / "a.h5ad")
    saved(cohort[40:70, 99:19:-1].copy(), folder / "b.h5ad")
    np.log2(1.5 + cohort[70:, 60:].to_df()).T.to_csv(folder / "c.csv")
    return folder


@pytest.mark.parametrize("stream", [False, True])
def test_genes_are_united_and_each_matrix_is_a_study_with_its_own_gaps(cohort, folder, stream):
    data = AnnDataModule(folder, stream=stream, batch_size=16)
    data.setup("fit")
    assert data.corpus.streamed == stream
    assert data.corpus.sheet.obs["study"].tolist() == ["a"] * 40 + ["b"] * 30 + ["c"] * 20
    genes = cohort.var_names.get_indexer(data.normaliser.get_feature_names_out())
    assert genes.min() == 0 and genes.max() == 119
    x, rows, measured = map(torch.cat, zip(*data.predict_dataloader(), strict=True))
    expected = np.zeros((90, 120), dtype=bool)
    expected[:40, :80] = expected[40:70, 20:100] = expected[70:, 60:] = True
    np.testing.assert_array_equal(measured, expected[:, genes])
    assert rows.tolist() == list(range(90)) and not x[~measured].any()
    training = pd.DataFrame(x.where(measured, torch.nan).numpy()).iloc[data.rows("train")]
    np.testing.assert_allclose(training.mean(), 0, atol=0.02)
    truth = np.log1p(
        cohort.to_df().iloc[70:, genes].reset_index(drop=True).set_axis(range(len(genes)), axis=1)
    )
    assert truth.corrwith(pd.DataFrame(x[70:].numpy()).loc[:, expected[70, genes]]).median() > 0.99


def test_a_run_takes_a_sheet_excludes_donors_resumes_and_exports_as_embed_would(cohort, folder, tmp_path):
    cohort.obs.assign(study=["first"] * 20 + [""] * 70).to_csv(sheet := tmp_path / "sheet.csv")
    other = cohort[[0, 50, 80]].copy()
    other.obs_names = ["x", "y", "z"]
    options = ("--data.path", *sorted(folder.iterdir()), "--samples", sheet, "--data.stream=true")
    options += ("--data.exclude", saved(other, tmp_path / "other.h5ad"))
    for epochs in (1, 2):
        assert train("", tmp_path / "run", *options, epochs=epochs) == 0
    exported, module = (
        anndata.read_h5ad(tmp_path / "run/embeddings.h5ad"),
        load_module(tmp_path / "run" / BEST),
    )
    assert exported.obs["study"].value_counts().to_dict() == {"first": 20, "a": 20, "b": 30, "c": 20}
    excluded = cohort.obs["donor"].isin(other.obs["donor"]).to_numpy()
    np.testing.assert_array_equal(exported.obs["pretraining_part"] == "excluded", excluded)
    np.testing.assert_array_equal(module.provenance.seen_donors(cohort), ~excluded)
    expected = module.embed_array(module.normaliser.transform(anndata.read_h5ad(folder / "b.h5ad")))
    np.testing.assert_allclose(exported.obsm["X_mgm"][40:70], expected, atol=1e-4)


@pytest.mark.parametrize("files", [["a.h5ad"], ["a.h5ad", "b.h5ad"]])
def test_a_sheet_of_some_samples_leaves_the_others_their_donors(cohort, folder, tmp_path, files):
    cohort.obs[:10].rename(columns={"donor": "Donor"}).to_csv(sheet := tmp_path / "sheet.csv")
    donors = cohort.obs["donor"][: 10 + 30 * len(files)]
    other = cohort[len(donors) - 1 :][:1].copy()
    other.obs_names = ["renamed"]
    paths, exclude = [str(folder / name) for name in files], str(saved(other, tmp_path / "other.h5ad"))
    data = AnnDataModule(paths, samples=str(sheet), exclude=exclude)
    data.setup("fit")
    assert data.corpus.sheet.obs["Donor"].tolist() == donors.tolist()
    np.testing.assert_array_equal(data.part == "excluded", donors == donors.iloc[-1])


def test_donor_ids_that_files_share_are_announced(cohort, tmp_path, caplog):
    first, second = cohort[:6].copy(), cohort[6:12].copy()
    first.obs["donor"], second.obs["donor"] = list("aabbcc"), list("cddeef")
    open_united([saved(first, tmp_path / "one.h5ad"), saved(second, tmp_path / "two.h5ad")])
    assert "recur between files (1, in 'one', 'two')" in caplog.text


def test_per_sample_files_stay_one_cohort_and_repeated_names_are_kept_apart_but_recorded(cohort, tmp_path):
    (lone := tmp_path / "htseq").mkdir()
    for sample, counts in cohort[:6].to_df().iterrows():
        counts.to_csv(lone / f"{sample}.txt", sep="\t", header=False)
    assert len(open_united(lone).matrices) == 1
    whole = saved(AnnData(cohort[5:9].to_df()), tmp_path / "whole.h5ad")
    obs = open_united([lone, whole]).sheet.obs
    assert obs["study"].tolist() == ["htseq"] * 6 + ["whole"] * 4
    assert obs.index[5:7].tolist() == ["htseq/sim_sample_00005", "whole/sim_sample_00005"]
    data = AnnDataModule(
        [str(lone), str(whole)], exclude=str(saved(cohort[5:7].copy(), tmp_path / "out.h5ad"))
    )
    data.setup("fit")
    assert data.rows("excluded").tolist() == [5, 6, 7]
    mouse = saved(AnnData(cohort[9:12].to_df().add_prefix("m")), tmp_path / "mouse.h5ad")
    with pytest.raises(InputError, match="'mouse' shares no gene"):
        open_united([lone, whole, mouse])


@pytest.mark.parametrize("objective", [MaskedGeneModelling, Autoencoder, VAE])
def test_what_is_predicted_for_an_unmeasured_gene_is_not_in_the_loss(objective):
    module, x = objective(**TINY, network="paper"), torch.randn(40, 6)
    module.build(6)
    measured = (torch.arange(6) != 2).expand(40, 6)
    module.losses(x * measured, measured)["loss"].backward()
    assert (module.decoder[-1].bias.grad != 0).tolist() == measured[0].tolist()
