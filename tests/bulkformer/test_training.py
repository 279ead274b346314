import shutil
import subprocess
import sys
from pathlib import Path

import anndata
import numpy as np
import pytest
import torch

from bulkrna.commands import main
from bulkrna.encoders import PretrainInFold, load_encoder
from bulkrna.encoders.imputation import impute
from bulkrna.errors import InputError
from bulkrna.modules.bulkformer import BulkFormerModule

CONFIGS = Path(__file__).parents[2] / "configs"


def command(adata, folder, *options, config="bulkformer", epochs=1):
    adata.write_h5ad(folder / "data.h5ad")
    return [
        *["train", "fit", f"--config={CONFIGS / config}.yaml", f"--data.path={folder / 'data.h5ad'}"],
        *[f"--trainer.default_root_dir={folder / 'run'}", f"--trainer.max_epochs={epochs}", *options],
    ]


def test_pretraining_imputes_new_samples_better_than_the_training_mean(counts, tmp_path):
    training, new = counts[:32].copy(), counts[32:]
    assert main(command(training, tmp_path, "--model.layers=1", "--model.warmup_steps=5", epochs=12)) == 0
    encoder = load_encoder(tmp_path / "run")
    normalise = encoder.frozen.module().normaliser.transform

    result = impute(encoder, new[:, 15:])
    assert result.var["imputed"].tolist() == [True] * 15 + [False] * 81
    actual_ng, mean_g = normalise(new)[:, :15], normalise(training)[:, :15].mean(0)
    assert np.mean((result.X[:, :15] - actual_ng) ** 2) < 0.7 * np.mean((mean_g - actual_ng) ** 2)

    exported = anndata.read_h5ad(tmp_path / "run/embeddings.h5ad").obsm["X_bulkformer"]
    np.testing.assert_allclose(encoder.frozen.fit_transform(training), exported, atol=1e-6)
    assert "seen none" in str(encoder.seen(new))


def test_the_loss_counts_masked_genes_only_and_never_missing_ones():
    module = BulkFormerModule(mask_share=0.5)
    module.build(40)
    given = []
    module.encoder.register_forward_hook(lambda _, inputs, output: given.extend([inputs[0], output]))
    x_ng = torch.rand(4, 40).index_fill(1, torch.arange(10), -10)
    loss = module.losses(x_ng)["loss"]
    hidden_ng = given[0] != x_ng
    assert 40 < hidden_ng.sum() < 80
    torch.testing.assert_close(loss, (given[1] - x_ng)[hidden_ng].square().mean())


@pytest.mark.parametrize("layout", [2025, 2026])
def test_fine_tuning_starts_from_the_folder_and_then_stands_alone(published, counts, tmp_path, layout):
    folder, _ = published(layout)
    start = load_encoder(folder, precision="float32")
    before = start.frozen.fit_transform(counts[:2])
    options = f"--model.start_from={folder}", "--model.learning_rate=1e-4", "--export.enabled=false"
    assert main(command(counts[:12].copy(), tmp_path, *options, config="bulkformer_paper")) == 0
    shutil.rmtree(folder)

    tuned = load_encoder(tmp_path / "run", precision="float32")
    assert 1e-6 < np.abs(tuned.frozen.fit_transform(counts[:2]) - before).max() < 0.05
    assert "BulkFormer files" not in tuned.weights.name
    assert "unknown" in str(tuned.seen(counts[20:]))


def test_fine_tuning_on_a_target_leaves_the_frozen_weights_alone(published, counts):
    encoder = load_encoder(published(2026)[0])
    vectors = encoder.frozen.module().encoder.gene_vectors
    before = vectors.detach().clone()
    tuned = encoder.fine_tuned("regression").set_params(max_epochs=2).fit(counts[:16], counts.obs["age"][:16])
    assert np.corrcoef(tuned.predict(counts[16:]), counts.obs["age"][16:])[0, 1] > 0.5
    assert torch.equal(vectors, before)


def test_esm2_vectors_and_lengths_are_matched_by_gene(published, counts, genes):
    folder, case = published()
    torch.save(case["esm2"], folder / "esm2_feature_concat.pt")
    files = {
        "esm2": str(folder / "esm2_feature_concat.pt"),
        "gene_lengths": str(folder / "gene_length_df.csv"),
    }
    adata = counts[:12, ::-1].copy()
    adata.var_names = ["NOVEL", *genes["symbol"][::-1][1:]]
    options = files | {"learning_rate": 1e-12, "pooled_genes": 10}
    module = PretrainInFold("bulkformer", max_epochs=1, options=options).fit(adata).module()
    torch.testing.assert_close(module.encoder.gene_vectors[1:], case["esm2"].flip(0)[1:])
    assert module.times_pooled_g.sum() == 10
    rate_ng = adata.X / np.array([1000, *genes["length"][::-1][1:]])
    expected = np.log1p(1e6 * rate_ng / rate_ng.sum(1, keepdims=True))
    np.testing.assert_allclose(module.normaliser.transform(adata), expected, rtol=1e-5)


def test_two_processes_train_with_checkpointing_and_export_every_sample(counts, tmp_path):
    options = "--trainer.devices=2", "--trainer.accelerator=cpu", "--trainer.strategy=ddp"
    adata = counts[:21].copy()
    arguments = command(adata, tmp_path, *options, "--model.checkpointing=true", epochs=2)
    subprocess.run([sys.executable, "-m", "bulkrna", *arguments], check=True, timeout=300)
    exported = anndata.read_h5ad(tmp_path / "run/embeddings.h5ad").obsm["X_bulkformer"]
    np.testing.assert_allclose(
        load_encoder(tmp_path / "run").frozen.fit_transform(adata), exported, atol=0.01
    )


def test_impossible_sizes_fail_in_the_constructor():
    with pytest.raises(InputError, match="multiple of heads"):
        BulkFormerModule(width=30, heads=4)
