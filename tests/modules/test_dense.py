import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

from bulkrna.encoders import PretrainInFold
from bulkrna.features import streamed_axes
from bulkrna.features.normaliser import Normaliser
from bulkrna.modules.batch import as_batch
from bulkrna.modules.contrastive import Contrastive
from bulkrna.modules.invariant import Invariant


def assert_same_distances(z, expected):
    ratio = pdist(z) / pdist(expected)
    np.testing.assert_allclose(ratio, ratio.mean(), rtol=2e-3)


@pytest.mark.parametrize("objective", ["mgm", "contrastive", "vae", "autoencoder", "invariant"])
def test_the_start_keeps_every_distance_in_a_small_cohort_validation_samples_included(objective, cohort):
    fitted = PretrainInFold(objective, max_epochs=1, options={"width": 60, "hidden": [8]}).fit(cohort[:50])
    x = fitted.normaliser_.transform(cohort[:50])
    assert_same_distances(fitted.module_.untrained().embed_array(x), x)


def test_a_narrow_start_is_pca_and_training_that_only_harms_leaves_it_alone(cohort):
    x = Normaliser(bound=99).fit_transform(cohort)
    module = Contrastive(width=7)  # of which two are learned
    module.prepare([as_batch(torch.from_numpy(x))], [])
    module.build(x.shape[1])
    assert_same_distances(module.embed_array(x), PCA(5).fit_transform(x))

    fitted = PretrainInFold(options={"width": 5, "learning_rate": 3.0}, patience=1).fit(cohort)
    start = fitted.module_.untrained().embed_array(fitted.normaliser_.transform(cohort))
    np.testing.assert_array_equal(fitted.transform(cohort), start)


def test_streamed_axes_find_those_of_the_whole_though_the_rows_come_sorted(monkeypatch):
    monkeypatch.setattr(streamed_axes, "ROWS_HELD", 60)
    x = np.random.default_rng(0).normal(size=(900, 80)).astype(np.float32)
    for study in range(6):
        x[150 * study : 150 * (study + 1), study] *= 14 - study
    axes, spread = streamed_axes.streamed_axes(np.array_split(x, 20), 6)
    _, singular, expected = np.linalg.svd(x, full_matrices=False)
    np.testing.assert_allclose(np.linalg.svd(expected[:6] @ axes)[1], 1, atol=0.01)
    np.testing.assert_allclose(spread, singular[:6] / 30, rtol=0.05)


def test_a_contrastive_partner_is_another_sample_from_the_same_cluster():
    torch.manual_seed(0)
    cluster = torch.arange(60) % 3
    x = 5 * torch.eye(12)[cluster] + 0.3 * torch.randn(60, 12)
    module = Contrastive(width=14)
    module.prepare([as_batch(x)], [])
    module.build(12)
    module.observe([as_batch(x)], None)
    partners = module.encoder.to_genes(module.neighbours_of(module.encoder.project(x)))
    assert partners.argmax(dim=1).tolist() == cluster.tolist()
    assert (partners - x).norm(dim=1).min() > 0.1


def test_the_invariant_objective_learns_to_ignore_the_study(cohort):
    cohort.X = cohort.X * np.where(
        np.arange(120) % 4 == cohort.obs["study"].cat.codes.to_numpy()[:, None], 3, 1
    )
    fitted = PretrainInFold(
        Invariant, max_epochs=40, patience=40, options={"width": 30, "learning_rate": 0.01}
    ).fit(cohort[:70])
    x, study = fitted.normaliser_.transform(cohort[70:]), cohort.obs["study"][70:].to_numpy()

    def between_studies(z):
        return (
            1
            - sum(z[study == s].var(axis=0).sum() * (study == s).mean() for s in set(study))
            / z.var(axis=0).sum()
        )

    before, after = (between_studies(m.embed_array(x)) for m in (fitted.module_.untrained(), fitted.module_))
    assert after < before / 2


def test_a_read_only_table_embeds_in_batches_as_a_whole():
    x = np.random.default_rng(0).normal(size=(25, 6)).astype(np.float32)
    module = Contrastive(width=4)
    module.prepare([as_batch(torch.tensor(x))], [])
    module.build(6)
    expected, module.embedding_batch, x.flags.writeable = module.eval()(torch.tensor(x)), 10, False
    np.testing.assert_allclose(module.embed_array(x), expected.detach(), atol=1e-6)
