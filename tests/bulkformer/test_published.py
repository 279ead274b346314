import itertools
import shutil

import anndata
import numpy as np
import pandas as pd
import pytest
import torch

from bulkrna import evaluate
from bulkrna.bulkformer.published import read_published
from bulkrna.commands import main
from bulkrna.encoders import load_encoder
from bulkrna.errors import InputError
from bulkrna.networks.bulkformer import BulkFormer


def case_as_file(case, names, path):
    """The reference input as a cohort, in another gene order. Its -10s become missing values."""
    table = pd.DataFrame(case["x"].numpy(), index=["a", "b", "c"], columns=list(names)).replace(-10, np.nan)
    anndata.AnnData(table.iloc[:, ::-1].copy(), uns={"unit": "ln"}).write_h5ad(path)
    return str(path)


@pytest.mark.parametrize(
    ("layout", "options", "tokens"),
    [(2025, [], "hidden_2"), (2025, ["--layer-index", "1"], "hidden_1"), (2026, [], "gene_embedding")],
)
def test_embed_pools_the_authors_tokens(published, genes, tmp_path, layout, options, tokens):
    folder, case = published(layout)
    data, out = case_as_file(case, genes["symbol"], tmp_path / "data.h5ad"), tmp_path / "out.h5ad"
    assert main(["embed", str(folder), data, "--out", str(out), "--precision", "float32", *options]) == 0
    expected = case[tokens][:, case["pooled"]].mean(1)
    if layout == 2026:  # the case was run at a stated mask rate
        expected[:, -3] = (case["x"] == -10).float().mean(1)
    np.testing.assert_allclose(anndata.read_h5ad(out).obsm["X_bulkformer"], expected, atol=1e-5)


def test_impute_fills_in_the_authors_predictions_and_nothing_else(published, genes, tmp_path):
    folder, case = published()
    data, out = case_as_file(case, genes["ensg_id"], tmp_path / "data.h5ad"), tmp_path / "out.h5ad"
    command = ["impute", str(folder), data, "--out", str(out), "--precision", "float32"]
    assert main(command) == 0
    result, missing_ng = anndata.read_h5ad(out), case["x"] == -10
    np.testing.assert_allclose(result.X, case["expression"].where(missing_ng, case["x"]), atol=1e-5)
    np.testing.assert_array_equal(result.layers["imputed"], missing_ng)
    out.write_text("precious")
    assert main(command) == 2  # another file is not replaced unasked


@pytest.fixture
def embedded(monkeypatch):
    """The samples that the network embeds. It is interrupted once, at the fourth."""
    samples, embed, calls = [], BulkFormer.embed, itertools.count(1)

    def watched(network, x_ng, *args):
        if next(calls) == 4:
            raise KeyboardInterrupt
        samples.extend(x_ng)
        return embed(network, x_ng, *args)

    monkeypatch.setattr(BulkFormer, "embed", watched)
    return samples


def test_an_interrupted_export_embeds_only_what_is_left(published, counts, tmp_path, embedded):
    counts[:6].copy().write_h5ad(tmp_path / "data.h5ad")
    command = ["embed", str(published()[0]), str(tmp_path / "data.h5ad"), f"--out={tmp_path / 'out.h5ad'}"]
    assert [main(command), main(command)] == [130, 0]
    assert len(embedded) == 6
    assert len(np.unique(anndata.read_h5ad(tmp_path / "out.h5ad").obsm["X_bulkformer"], axis=0)) == 6


def test_the_papers_method_embeds_each_sample_once_and_names_the_folder(published, counts, monkeypatch):
    folder, _ = published(2026)
    counts.uns["unit"] = "fpkm"  # counts whose depth tracks the target would be thinned, and embedded again
    calls, embed = [], BulkFormer.embed
    monkeypatch.setattr(BulkFormer, "embed", lambda *args: calls.append(args) or embed(*args))
    result = evaluate(
        counts, target="age", methods=["bulkformer_tabpfn"], encoder=str(folder), folds=2, weights="bundled"
    )
    assert len(calls) == counts.n_obs
    assert load_encoder(folder).weights.name in result.scores["weights"].item()


def test_a_folder_is_labelled_by_layout_size_and_hash_and_its_samples_are_unknown(published, counts):
    folder, _ = published(2026)
    encoder = load_encoder(folder)
    assert "2026 layout, 77k parameters" in encoder.weights.name
    assert encoder.weights.sha256[:8] in encoder.weights.name
    assert "unknown" in str(encoder.seen(counts))
    torch.save([1, 2], folder / "interested_gene_list.pt")
    assert load_encoder(folder).weights.sha256 != encoder.weights.sha256


def test_the_untrained_twin_keeps_only_the_graph_and_the_pooled_genes(published):
    module = load_encoder(published()[0]).frozen.module()
    twin = module.untrained()
    assert torch.equal(twin.times_pooled_g, module.times_pooled_g)
    assert torch.equal(twin.encoder.graph.weights, module.encoder.graph.weights)
    assert not torch.equal(twin.encoder.gene_vectors, module.encoder.gene_vectors)


def test_every_missing_file_is_named_with_its_source(published, tmp_path):
    folder, _ = published()
    (folder / "G_gtex.pt").unlink()
    (folder / "gene_length_df.csv").unlink()
    with pytest.raises(InputError, match=r"G_gtex.pt from .*15559368; gene_length_df.csv from .*KangBoming"):
        load_encoder(folder)
    (folder / "Bulkformer_ckpt_epoch_29.pt").unlink()
    with pytest.raises(InputError, match="no BulkFormer checkpoint"):
        load_encoder(folder)


def test_the_authors_repository_with_several_checkpoints(published):
    folder, _ = published(2026)
    (folder / "data").mkdir()
    (folder / "model").mkdir()
    for file in folder.glob("*.*"):
        file.rename(folder / ("model" if "147M" in file.name else "data") / file.name)
    weights = load_encoder(folder).weights
    other = shutil.copy(folder / "model/bulkformer_147M.pt", folder / "model/BulkFormer_37M.pt")
    with pytest.raises(InputError, match="several checkpoints"):
        load_encoder(folder)
    assert load_encoder(other).weights.name == weights.name


@pytest.mark.parametrize("store", [torch.Tensor.numpy, torch.Tensor.tolist, tuple, lambda t: list(t.numpy())])
def test_arrays_and_lists_are_read_like_tensors(published, store):
    folder, case = published()
    expected = read_published(folder)
    torch.save(store(case["graph"]), folder / "G_gtex.pt")
    torch.save(store(expected.pooled), folder / "high_var_gene_list.pt")
    actual = read_published(folder)
    assert torch.equal(actual.pooled, expected.pooled)
    assert torch.equal(actual.network.graph.senders, expected.network.graph.senders)


def test_a_pickle_that_would_run_code_is_refused(published, tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    folder, _ = published()
    torch.save(MakesAFile(), folder / "G_gtex.pt")
    with pytest.raises(InputError, match="more than tensors"):
        read_published(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("G_gtex.pt", lambda edges: edges + 1, "G_gtex.pt does not fit"),
        ("G_gtex_weight.pt", lambda weights: weights[1:], "G_gtex_weight.pt does not fit"),
        ("G_gtex_weight.pt", lambda weights: -weights, "G_gtex_weight.pt does not fit"),
        ("high_var_gene_list.pt", lambda _: ["TP53"], "array of numbers"),
        ("Bulkformer_ckpt_epoch_29.pt", lambda state: state | {"extra": torch.ones(1)}, "layout at 'extra'"),
        ("Bulkformer_ckpt_epoch_29.pt", lambda _: {"weight": torch.ones(1)}, "not a BulkFormer"),
    ],
)
def test_files_that_do_not_belong_together_are_refused(published, name, change, message):
    folder, _ = published()
    torch.save(change(torch.load(folder / name)), folder / name)
    with pytest.raises(InputError, match=message):
        read_published(folder)


def test_a_layer_that_the_model_lacks_is_refused(published):
    with pytest.raises(InputError, match="layer index of 0 to 2"):
        load_encoder(published()[0], layer_index=3)
