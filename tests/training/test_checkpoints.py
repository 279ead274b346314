import sys

import pytest
import torch

from bulkrna.encoders import PretrainInFold
from bulkrna.errors import InputError
from bulkrna.training.checkpoints import load_module, module_from_bytes, module_to_bytes
from tests.pretraining import TINY


@pytest.fixture
def path(cohort, tmp_path):
    path = tmp_path / "best.ckpt"
    path.write_bytes(module_to_bytes(PretrainInFold(options=TINY, max_steps=1).fit(cohort).module_))
    return path


def rewrite(path, **changes):
    checkpoint = torch.load(path)
    checkpoint["bulkrna"] |= changes
    torch.save(checkpoint, path)


def test_keeps_gene_names_and_knows_its_samples_without_naming_them(cohort, path):
    module = load_module(path)
    assert set(module.normaliser.get_feature_names_out()) <= set(cohort.var_names)
    assert module.provenance.seen_samples(cohort).all()
    assert b"sim_sample" not in path.read_bytes()
    assert b"sim_donor" not in path.read_bytes()


def test_a_class_named_by_the_file_is_not_imported(path, tmp_path, monkeypatch):
    (tmp_path / "stranger.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    rewrite(path, class_path="stranger.Module")
    with pytest.raises(InputError, match="is not loaded"):
        load_module(path)
    assert "stranger" not in sys.modules


def test_newer_pickled_foreign_and_damaged_files_are_refused(path):
    whole = path.read_bytes()
    rewrite(path, format_version=3)
    with pytest.raises(InputError, match="upgrade bulkrna"):
        load_module(path)
    for content, message in ((torch.nn.Linear(1, 1), "plain tensors"), ({"a": 1}, "not an encoder's")):
        torch.save(content, path)
        with pytest.raises(InputError, match=message):
            load_module(path)
    for content in (whole[: len(whole) // 2], b"", b"gene,sample\n"):
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            load_module(path)


def test_altered_bytes_and_weights_that_are_not_numbers_are_refused(path):
    whole, checkpoint = path.read_bytes(), torch.load(path)
    weights = max(checkpoint["state_dict"].values(), key=torch.numel)
    altered = bytearray(whole)
    altered[whole.index(weights.numpy().tobytes())] ^= 1
    path.write_bytes(altered)
    for load in (lambda: load_module(path), lambda: module_from_bytes(bytes(altered))):
        with pytest.raises(InputError, match="damaged"):
            load()
    weights[0] = torch.nan
    torch.save(checkpoint, path)
    with pytest.raises(InputError, match="not numbers"):
        load_module(path)
