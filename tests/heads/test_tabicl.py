import pickle
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import bulkrna
from bulkrna.errors import InputError, UnavailableError
from bulkrna.heads import tabicl as heads
from bulkrna.weights import BUNDLED

tabicl = pytest.importorskip("tabicl")
huggingface_hub = pytest.importorskip("huggingface_hub")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A tiny regressor and classifier with random weights."""
    from tabicl._model.tabicl import TabICL

    folder = tmp_path_factory.mktemp("tabicl")
    torch.manual_seed(0)
    for name, classes in {"regressor": 0, "classifier": 10}.items():
        config = {
            "max_classes": classes,
            "num_quantiles": 99,
            "embed_dim": 8,
            "col_num_inds": 4,
            "row_num_cls": 1,
        }
        for part in ("col", "row", "icl"):
            config |= {f"{part}_num_blocks": 1, f"{part}_nhead": 2}
        # Some layers start at zero, which would make every prediction the same.
        state = {
            key: value + 0.2 * torch.randn_like(value) for key, value in TabICL(**config).state_dict().items()
        }
        torch.save({"config": config, "state_dict": state}, folder / f"{name}.ckpt")
    return folder


@pytest.fixture
def downloads(monkeypatch, tmp_path, folder):
    """Replace the hub by one that records what is asked for and fills an empty cache."""
    asked = []

    def download(repository, name):
        asked.append((repository, name))
        home = tmp_path / f"models--{repository.replace('/', '--')}"
        for part in ("refs", "snapshots/abc"):
            (home / part).mkdir(parents=True, exist_ok=True)
        (home / "refs/main").write_text("abc")
        return str(shutil.copy(folder / "classifier.ckpt", home / "snapshots/abc" / name))

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return asked


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_the_head_predicts_as_the_package_does_and_is_saved_without_its_network(folder, task):
    x = np.random.default_rng(0).normal(size=(40, 4)).astype(np.float32)
    y, name, method = (50 + x[:, 0], "Regressor", "predict")
    if task == "classification":
        y, name, method = (np.where(x[:, 0] > 0, "up", "down"), "Classifier", "predict_proba")
    direct = getattr(tabicl, f"TabICL{name}")(
        2, model_path=folder / f"{name.lower()}.ckpt", allow_auto_download=False, random_state=3
    )
    expected = getattr(direct.fit(x[:30], y[:30]), method)(x[30:])
    head = heads.tabicl_head(task, folder, seed=3).set_params(members=2).fit(x[:30], y[:30])
    assert expected.std(axis=0).min() > 1e-3
    np.testing.assert_allclose(getattr(head, method)(x[30:]), expected, atol=1e-4)
    saved = pickle.dumps(head)
    assert b"torch" not in saved
    np.testing.assert_allclose(getattr(pickle.loads(saved), method)(x[30:]), expected, atol=1e-4)


def test_scores_name_both_models_and_a_classifier_does_not_regress(cohort, folder):
    result = bulkrna.evaluate(
        cohort[:, :8],
        "age",
        methods=[{"name": "tabicl_hierarchy", "params": {"router__members": 1}}, "tabicl"],
        weights="bundled",
        tabicl_weights=folder / "classifier.ckpt",
        test_size=20,
        audit=False,
    )
    scores = result.scores.set_index("method")
    assert scores["status"].to_dict() == {"tabicl_hierarchy": "ok", "tabicl": "not run"}
    assert scores["weights"].str.fullmatch(r"bundled \+ own \w{8} \(TabICL\)")["tabicl_hierarchy"]
    assert "not a TabICL regressor" in scores.at["tabicl", "note"]


def test_weights_are_downloaded_only_when_named_and_then_found_in_the_cache(downloads):
    with pytest.raises(UnavailableError, match="--tabicl-weights hub"):
        heads.tabicl_weights("classification")
    assert not downloads
    weights = heads.tabicl_weights("classification", "hub")
    assert weights.name == "TabICL v2" and heads.tabicl_weights("classification") == weights
    assert downloads == [("jingang/TabICL", tabicl.TabICLClassifier().checkpoint_version)]


def test_a_refused_download_or_a_missing_package_leaves_the_method_unavailable(downloads, monkeypatch):
    def refuse(*_):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    with pytest.raises(UnavailableError, match=f"fetch {tabicl.TabICLRegressor().checkpoint_version}"):
        heads.tabicl_weights("regression", "hub")
    monkeypatch.setattr(heads, "find_spec", lambda name: None)
    with pytest.raises(UnavailableError, match=r"bulkrna\[tabicl\]"):
        heads.tabicl_weights("regression", "hub")


@pytest.mark.parametrize(
    ("path", "message"),
    [("absent.ckpt", "no TabICL weights"), (BUNDLED / "regressor.safetensors", "not a TabICL")],
)
def test_a_wrong_path_is_refused(path, message):
    with pytest.raises(InputError, match=message):
        heads.tabicl_weights("regression", path)


def test_a_table_too_large_for_the_memory_is_refused_before_the_network_runs(folder, monkeypatch):
    x = np.random.default_rng(0).normal(size=(300, 40))
    monkeypatch.setattr(heads.psutil, "virtual_memory", lambda: SimpleNamespace(available=10**6))
    head = heads.tabicl_head("regression", folder).fit(x[:30], x[:30, 0])
    for too_large in (lambda: head.predict(x), lambda: head.fit(x, x[:, 0])):
        with pytest.raises(UnavailableError, match=r"needs about .* GB for 3\d0 rows of 40 columns"):
            too_large()
    assert "_engine" not in vars(head)
