import shutil

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics.pairwise import cosine_similarity

from bulkrna.cohort.simulation import simulate
from bulkrna.commands import main
from bulkrna.encoders import PretrainInFold, load_encoder
from bulkrna.encoders.fine_tuned import fine_tuned
from bulkrna.errors import InputError
from bulkrna.features.normaliser import Normaliser
from bulkrna.files import sha256_of
from bulkrna.modules.dense import DenseObjective
from bulkrna.modules.mgm import MaskedGeneModelling
from bulkrna.training.checkpoints import BEST, module_from_bytes, module_to_bytes
from tests.pretraining import TINY, saved, train


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A folder trained on the first 60 samples of `cohort`."""
    folder = tmp_path_factory.mktemp("run")
    data = saved(simulate(90, 120)[:60].copy(), folder / "corpus.h5ad")
    assert train(data, folder, "--model.learning_rate=0.01", "--model.width=16", epochs=15) == 0
    return folder


@pytest.fixture
def z_scores(cohort):
    values = Normaliser(genes=list(cohort.var_names)).fit_transform(cohort)
    return anndata.AnnData(values, cohort.obs, cohort.var, uns={"unit": "zscore"})


def embed(run, data, out, *extra):
    return main(["embed", str(run), str(data), "--out", str(out), *extra])


def test_checkpoint_and_embeddings_file_agree_in_any_order_of_samples_and_genes(run, cohort):
    shuffled = cohort[np.random.default_rng(0).permutation(60), ::-1]
    weights, stored = load_encoder(run), load_encoder(run / "embeddings.h5ad")
    np.testing.assert_allclose(*(e.frozen.fit_transform(shuffled) for e in (weights, stored)), atol=1e-5)
    digest = sha256_of(run / BEST)
    assert (weights.weights.name, weights.weights.sha256) == (f"own mgm {digest[:8]}", digest)
    assert stored.untrained() is stored.fine_tuned("regression") is None
    with pytest.raises(InputError, match="lacks samples 'sim_sample_00060'"):
        stored.check(cohort)


@pytest.mark.parametrize("source", [BEST, "embeddings.h5ad"])
def test_counts_the_samples_and_the_donors_that_it_has_seen(run, cohort, source):
    encoder, donors = load_encoder(run / source), cohort.obs["donor"]
    seen = encoder.seen(cohort)
    assert (seen.samples, seen.donors) == (60, donors[:60].nunique())
    cohort.obs_names = [f"renamed_{number}" for number in range(90)]
    assert f"0 of these 90 samples and {seen.donors} of their 60 donors" in str(encoder.seen(cohort, "none"))
    assert "none of these" in str(encoder.seen(cohort[~donors.isin(donors[:60]).to_numpy()]))


def test_embeddings_from_another_tool_are_read_and_their_training_samples_are_unknown(cohort, tmp_path):
    cohort.obsm["X_scvi"] = np.arange(180.0).reshape(90, 2)
    encoder = load_encoder(saved(cohort, tmp_path / "other.h5ad"))
    assert encoder.frozen.fit_transform(cohort[[3, 1]]).tolist() == [[6, 7], [2, 3]]
    assert "unknown" in str(encoder.seen(cohort))


@pytest.mark.parametrize("network", ["pca", "paper"])
def test_the_untrained_twin_is_labelled_and_only_a_random_start_follows_the_seed(network, cohort, tmp_path):
    options = TINY | {"network": network, "learning_rate": 0.01}
    (tmp_path / "e.ckpt").write_bytes(
        module_to_bytes(PretrainInFold(options=options, max_epochs=4).fit(cohort).module_)
    )
    encoder = load_encoder(tmp_path / "e.ckpt")
    twins = [encoder.untrained(seed) for seed in (0, 1, 0)]
    first, other, again, trained = (each.fit_transform(cohort) for each in (*twins, encoder.frozen))
    np.testing.assert_array_equal(first, again)
    assert first.shape == trained.shape and not np.allclose(first, trained)
    assert np.allclose(first, other) == (network == "pca")
    assert twins[0].weights.name == "untrained mgm"


def test_another_unit_is_scaled_on_the_training_rows_alone(run, cohort, z_scores):
    frozen = load_encoder(run).frozen
    from_counts = clone(frozen).fit_transform(cohort)
    fitted = clone(frozen).fit(z_scores[:60])
    z = fitted.transform(z_scores[60:])
    assert np.corrcoef(z.ravel(), from_counts[60:].ravel())[0, 1] > 0.98
    z_scores.X[61:] += 3
    np.testing.assert_allclose(fitted.transform(z_scores[60:])[0], z[0], atol=1e-6)


def test_too_few_genes_are_refused(run, cohort):
    with pytest.raises(InputError, match=r"has 4% of the encoder's \d+ genes"):
        load_encoder(run).check(cohort[:, :5])


def test_weights_that_changed_cannot_be_scored_under_their_old_label(run, cohort, tmp_path):
    frozen = load_encoder(shutil.copy(run / BEST, tmp_path)).frozen
    (tmp_path / "new.ckpt").write_bytes(module_to_bytes(frozen.module().untrained()))
    with pytest.raises(InputError, match="has changed"):
        frozen.set_params(path=str(tmp_path / "new.ckpt")).fit(cohort)


@pytest.fixture
def embedded_rows(monkeypatch):
    """Make MGM count as costly, and list the size of each batch that it embeds."""
    sizes = []

    def counted(self, x_ng):
        if sum(size or 0 for size in sizes) == 30 and None in sizes:
            sizes.remove(None)
            raise KeyboardInterrupt
        sizes.append(len(x_ng))
        return DenseObjective.embed(self, x_ng)

    for name, value in {"embed": counted, "costly": True, "embedding_batch": 10}.items():
        monkeypatch.setattr(MaskedGeneModelling, name, value)
    return sizes


def test_a_costly_encoder_embeds_each_sample_once_over_folds(run, cohort, embedded_rows, tmp_path):
    frozen = load_encoder(run, cache=tmp_path / "cache.sqlite").frozen
    first, second = clone(frozen).fit_transform(cohort[:70]), clone(frozen).fit_transform(cohort[20:])
    assert sum(embedded_rows) == 90
    np.testing.assert_array_equal(first[20:], second[:50])


def test_an_interrupted_export_resumes(run, cohort, embedded_rows, tmp_path):
    data, out = saved(cohort, tmp_path / "new.h5ad"), tmp_path / "out" / "e.h5ad"
    embedded_rows.append(None)  # interrupts once, after 30 samples
    assert embed(run, data, out) == 130
    assert not out.exists()
    assert embed(run, data, out) == 0
    assert sum(embedded_rows) == 90
    assert list(out.parent.iterdir()) == [out]
    expected = anndata.read_h5ad(run / "embeddings.h5ad").obsm["X_mgm"]
    np.testing.assert_allclose(anndata.read_h5ad(out).obsm["X_mgm"][:60], expected, atol=1e-5)


def test_embed_overwrites_only_on_request_and_records_a_cohort_it_was_scaled_on(
    run, z_scores, tmp_path, capsys
):
    data, out = saved(z_scores, tmp_path / "z.h5ad"), tmp_path / "e.h5ad"
    out.write_text("precious")
    assert embed(run, data, out) == 2
    assert out.read_text() == "precious"
    assert embed(run, data, data, "--overwrite") == 2
    assert embed(run, data, out, "--overwrite", "--layer-index=1") == 2
    assert "does not apply to a mgm encoder" in capsys.readouterr().err
    assert embed(run, data, out, "--overwrite") == 0
    assert load_encoder(out).seen(z_scores).samples == 90
    with h5py.File(out, "a") as file:
        file["uns/encoder/format_version"][()] = 2
    with pytest.raises(InputError, match="upgrade bulkrna"):
        load_encoder(out)


def test_fine_tuning_learns_classes_survives_saving_and_leaves_the_encoder_alone(run, cohort):
    encoder, tissue = load_encoder(run), cohort.obs["tissue"]
    before = encoder.frozen.fit_transform(cohort)
    model = encoder.fine_tuned("classification").set_params(learning_rate=0.003, max_epochs=20)
    model.fit(cohort[:70], tissue[:70], groups=cohort.obs["donor"][:70])
    assert model.score(cohort[70:], tissue[70:]) > 0.9
    np.testing.assert_array_equal(encoder.frozen.transform(cohort), before)
    assert not np.allclose(
        model.module_.pretrained.embed_array(encoder.frozen.normaliser_.transform(cohort)), before
    )
    assert model.encoder.weights.name.startswith("fine-tuned from own mgm")
    expected = model.predict_proba(cohort)
    model.module_ = module_from_bytes(module_to_bytes(model.module_))
    np.testing.assert_array_equal(model.predict_proba(cohort), expected)


def test_fine_tuning_after_pretraining_in_the_fold_learns_a_number(cohort):
    y = 50 + 10 * Normaliser().fit_transform(cohort)[:, :10].sum(axis=1)
    model = fine_tuned(PretrainInFold(options=TINY, max_epochs=2), "regression")
    model.set_params(learning_rate=0.003, max_epochs=30).fit(cohort[:75], y[:75])
    assert model.score(cohort[75:], y[75:]) > 0.4


@pytest.mark.parametrize(("source", "other"), [("large", "paired"), ("paired", "large")])
def test_real_z_scores_and_logs_serve_each_other_and_their_shared_donors_are_found(
    shared, tmp_path, source, other
):
    corpus, cohort = (shared / "cohorts" / f"age_tcga_{name}.h5ad" for name in (source, other))
    options = (
        "--model.width=32",
        "--model.learning_rate=0.01",
        "--data.batch_size=128",
        "--export.enabled=false",
    )
    assert train(corpus, tmp_path, *options) == 0
    encoder, cohort = load_encoder(tmp_path), anndata.read_h5ad(cohort)
    encoder.check(cohort)
    assert encoder.seen(cohort).donors == 404
    # A donor's samples, in two units and over different genes, still embed alike.
    sides = []
    for adata in (anndata.read_h5ad(corpus), cohort):
        z = pd.DataFrame(encoder.frozen.fit_transform(adata), adata.obs["donor"].astype(str))
        z -= z.groupby(adata.obs["tissue"].to_numpy()).transform("mean")
        sides.append(z.groupby(level=0).mean())
    similarity = cosine_similarity(*sides[0].align(sides[1], join="inner"))
    assert similarity.diagonal().mean() > similarity.mean() + 0.2
