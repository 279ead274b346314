import pytest
import torch

from bulkrna.errors import InputError
from bulkrna.networks import hardware
from bulkrna.networks.hardware import best_device, fast_linear, seeded, use_device


@pytest.fixture
def two_gpus(monkeypatch):
    """Stand-ins that only answer whether they exist."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    runs_kernels = hardware._runs_kernels
    runs_kernels.cache_clear()
    yield
    runs_kernels.cache_clear()


def test_a_block_chooses_the_device_and_an_absent_one_is_refused(two_gpus, monkeypatch):
    monkeypatch.setattr(hardware, "_runs_kernels", lambda name: True)
    with use_device("cuda:1"):
        with use_device("cpu"):
            assert best_device() == torch.device("cpu")
        assert best_device() == torch.device("cuda:1")
    assert best_device() == torch.device("cuda")
    for name, message in {"cuda:2": "sees 2 CUDA", "gpu": "Unknown device"}.items():
        with pytest.raises(InputError, match=message), use_device(name):
            pass


def test_a_gpu_without_kernels_gives_way_to_the_cpu_in_one_line(two_gpus, monkeypatch, caplog):
    def fail(*args, **kwargs):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with more")

    monkeypatch.setattr(torch, "ones", fail)
    assert best_device() == best_device() == torch.device("cpu")
    assert caplog.messages == [
        "Using the CPU: this torch cannot run on cuda (CUDA error: no kernel image is available)."
    ]


def test_a_seeded_block_draws_as_manual_seed_does_and_leaves_no_trace():
    before = torch.get_rng_state()
    with seeded(3):
        drawn = torch.rand(4)
    assert torch.equal(torch.get_rng_state(), before)
    assert torch.equal(drawn, torch.rand(4, generator=torch.Generator().manual_seed(3)))


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_the_private_onednn_operator_computes_a_linear_layer(monkeypatch):
    monkeypatch.setattr(hardware, "_HAS_ONEDNN_LINEAR", True)
    with seeded(0):
        x, weight, bias = torch.randn(7, 5).T, torch.randn(3, 7), torch.randn(3)
    torch.testing.assert_close(fast_linear(x, weight, bias), x @ weight.T + bias)
