import numpy as np
import pytest
import torch

from bulkrna.modules.contrastive import Contrastive


def test_views_have_the_papers_noise_dropout_and_scaling():
    torch.manual_seed(0)
    x = torch.ones(300, 2000)
    view = Contrastive().augment(x).numpy()
    kept = np.where(view == 0, np.nan, view)
    factor = np.nanmean(kept, axis=1)
    assert (view == 0).mean() == pytest.approx(0.1, abs=0.005)
    assert (factor.min(), factor.max()) == pytest.approx((0.8, 1.2), abs=0.015)
    assert np.nanstd(kept / factor[:, None]) == pytest.approx(0.1, abs=0.002)
    assert (x == 1).all()


def test_the_loss_pairs_each_sample_with_itself_on_the_unit_sphere():
    module = Contrastive(noise=0, gene_dropout=0, network="paper")
    module.encoder = torch.nn.Identity()
    # Orthogonal samples: the positive scores 1 / 0.1, and three negatives score 0.
    assert module.losses(3 * torch.eye(4))["loss"] == pytest.approx(np.log1p(3 * np.exp(-10)), abs=1e-6)
    torch.testing.assert_close(module.embed(3 * torch.eye(4)), torch.eye(4))
