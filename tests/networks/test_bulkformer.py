import pytest
import torch
from safetensors.torch import load_file

from bulkrna.bulkformer.state_dict import build_network, rename
from bulkrna.networks import tokenwise
from bulkrna.networks.bulkformer import MISSING, BulkFormer
from bulkrna.networks.gene_graph import GeneGraph
from bulkrna.networks.performer import FavorAttention, PerformerLayer, orthogonal_directions


def error(actual, expected):
    return float((actual - expected).detach().abs().max() / expected.detach().abs().max())


def reference(shared, layout):
    case, weights = (
        load_file(shared / f"bulkformer/{layout}/{name}.safetensors") for name in ("case", "weights")
    )
    return build_network(rename(weights), case["graph"], case["graph_weight"], "reference"), case


def small(**options):
    torch.manual_seed(0)
    network = BulkFormer(70, **{"width": 16, "blocks": 2, "layers": 2, "heads": 2} | options)
    network.graph.connect(torch.randint(70, (2, 300)), torch.rand(300))
    x_ng = (3 * torch.rand(3, 70)).masked_fill(torch.rand(3, 70) < 0.2, MISSING)
    return network.eval(), x_ng


@pytest.fixture(params=["inference", "inference in chunks", "training in chunks"])
def mode(request, monkeypatch):
    if "chunks" in request.param:
        monkeypatch.setattr(tokenwise, "CHUNK_VALUES", 1)
    with torch.set_grad_enabled("training" in request.param):
        yield


def test_matches_the_authors_2025_outputs(shared, mode):
    network, case = reference(shared, 2025)
    assert error(network(case["x"]), case["expression"]) < 1e-5
    for layer in range(3):
        assert error(network.encode(case["x"], layer), case[f"hidden_{layer}"]) < 1e-5
    pooled = torch.tensor([90, 3, 41])
    assert error(network.embed(case["x"], pooled), case["hidden_2"][:, pooled].mean(1)) < 1e-5


def test_matches_the_authors_2026_outputs(shared, mode):
    network, case = reference(shared, 2026)
    assert error(network(case["x"], mask_rate=0.15), case["expression"]) < 1e-5
    assert error(network.encode(case["x"], mask_rate=0.15), case["gene_embedding"]) < 1e-5


def test_the_2026_embedding_ends_with_three_summaries_of_the_sample():
    network, _ = small(layout=2026)
    x_ng = torch.tensor([[MISSING] * 7 + [0.0] * 21 + [3.0] * 42])
    assert network.embed(x_ng)[0, -3:].tolist() == pytest.approx([0.1, 2.0, 0.7])


def test_the_default_layer_is_the_third_or_the_last():
    for blocks, expected in [(2, 1), (4, 2)]:
        network, x_ng = small(blocks=blocks, layers=1)
        assert torch.equal(network.embed(x_ng), network.encode(x_ng, expected).mean(1))


@torch.no_grad()
def test_bfloat16_embeds_within_one_per_cent():
    network, x_ng = small()
    expected = network.embed(x_ng)
    with torch.autocast("cpu", torch.bfloat16):
        assert 0 < (network.embed(x_ng) - expected).norm() / expected.norm() < 0.01


@torch.no_grad()
def test_a_sample_owes_nothing_to_its_batch():
    network, x_ng = small(layout=2026)
    assert error(network(x_ng)[1:2], network(x_ng[1:2])) < 1e-5


def test_checkpointing_changes_no_gradient():
    gradients = []
    for checkpointing in (False, True):
        network, x_ng = small(checkpointing=checkpointing, dropout=0.2, centred=True)
        network.mean_g += 1
        network.train()(x_ng).square().sum().backward()
        gradients.append(torch.cat([parameter.grad.flatten() for parameter in network.parameters()]))
    assert error(*gradients) < 1e-6


def test_cached_identities_follow_training_and_loading():
    network, x_ng = small()
    embed = torch.no_grad()(network.embed)
    start, before = {key: value.clone() for key, value in network.state_dict().items()}, embed(x_ng)
    network.embed(x_ng)[:, 0].sum().backward()
    torch.optim.Adam([network.gene_vectors], lr=1).step()
    assert error(embed(x_ng), before) > 1e-3
    network.load_state_dict(start)
    assert torch.equal(embed(x_ng), before)


def test_graph_matches_the_dense_formula_and_survives_a_checkpoint():
    # Gene 3 receives nothing, so what it sends counts for nothing; one edge is a self-loop.
    edges, weights = torch.tensor([[2, 0, 1, 0, 1], [0, 1, 1, 3, 2]]), torch.tensor([1.0, 2, 3, 4, 5])
    adjacency = torch.zeros(4, 4).index_put(tuple(edges), weights)
    scale_g = torch.tensor([6**-0.5, 8**-0.5, 1, 0])
    graph, loaded, x_ngd = GeneGraph(4), GeneGraph(4), torch.randn(2, 4, 3)
    graph.connect(edges, weights)
    loaded.load_state_dict(graph.state_dict())
    torch.testing.assert_close(loaded(x_ngd), scale_g[:, None] * adjacency * scale_g @ x_ngd)


@torch.no_grad()
def test_many_random_features_approach_softmax_attention():
    torch.manual_seed(0)
    attention, x_ngd = FavorAttention(4, heads=1), torch.randn(1, 30, 4)
    attention.directions_me = torch.cat([orthogonal_directions(4)[:4] for _ in range(2000)])
    attention.directions_me *= torch.randn(8000, 1).sign()
    parts = (layer(x_ngd) for layer in (attention.query, attention.key, attention.value))
    expected = attention.out(torch.nn.functional.scaled_dot_product_attention(*parts))
    assert error(attention(x_ngd, attention.combine([attention.summarise(x_ngd)])), expected) < 0.05


@torch.no_grad()
def test_attention_stays_finite_when_keys_and_queries_are_huge():
    layer = PerformerLayer(16, heads=2)
    layer.attention_norm.weight *= 1000
    assert layer(torch.randn(1, 50, 16)).isfinite().all()
