import numpy as np
import torch

from bulkrna.bulkformer import coexpression


def test_each_gene_hears_the_genes_that_correlate_most_with_it(monkeypatch):
    monkeypatch.setattr(coexpression, "GENES_AT_ONCE", 7)
    x_ng = np.random.default_rng(0).normal(5, size=(50, 30)).astype(np.float32)
    correlation = np.corrcoef(x_ng.T) - np.eye(30)
    adjacency = correlation * (correlation >= np.sort(correlation)[:, [-3]])
    expected = adjacency / np.sqrt(np.outer(adjacency.sum(1), adjacency.sum(1)))
    graph = coexpression.describe_genes(torch.from_numpy(x_ng), neighbours=3).graph
    np.testing.assert_allclose(graph(torch.eye(30)[None])[0], expected, atol=1e-5)


def test_missing_constant_and_opposed_genes_make_no_edges():
    x_ng = torch.tensor([[1.0, 0.1, -10, 3], [-10, 0.1, -10, 2], [3, 0.1, -10, 1]])
    genes = coexpression.describe_genes(x_ng, neighbours=20)
    torch.testing.assert_close(genes.mean_g, torch.tensor([2, 0.1, 0, 2]))
    torch.testing.assert_close(genes.variance_g, torch.tensor([1, 0, 0, 2 / 3]))
    assert not genes.graph(torch.ones(1, 4, 2)).any()


def test_a_long_stream_is_sampled_evenly():
    blocks = np.array_split(np.arange(100.0)[:, None], 13)
    assert coexpression.spread_sample(blocks, most=20).flatten().tolist() == list(range(0, 100, 8))
