import builtins
import hashlib
import logging
import shutil
import webbrowser
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from tabpfn import TabPFNClassifier, TabPFNRegressor, browser_auth, model_loading
from tabpfn.architectures import tabpfn_v2
from tabpfn.checkpoint import save_as_safetensors
from tabpfn.settings import settings

from bulkrna.errors import InputError, UnavailableError
from bulkrna.heads.tabpfn import TabPFNHeadClassifier, TabPFNHeadRegressor
from bulkrna.training.data import AnnDataModule
from bulkrna.training.held_out import HeldOutStage
from bulkrna.weights import BUNDLED, read_weights, resolve_weights

V2_FILES = ("tabpfn-v2-regressor.ckpt", "tabpfn-v2-classifier-finetuned-zk73skhh.ckpt")
X = np.random.default_rng(0).normal(size=(24, 3))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, in a world where any download, browser or prompt fails the test."""
    monkeypatch.setattr(settings.tabpfn, "model_cache_dir", tmp_path / "cache")
    ways_out = ("_try_huggingface_downloads", "_try_direct_downloads")
    for home, name in [
        *((model_loading, way) for way in ways_out),
        (webbrowser, "open"),
        (builtins, "input"),
    ]:
        monkeypatch.setattr(home, name, lambda *_, name=name, **__: pytest.fail(f"called {name}"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def random_v2(tmp_path_factory):
    """Checkpoints of the official size, format and names, with random weights."""
    folder = tmp_path_factory.mktemp("v2")
    torch.manual_seed(0)
    for name, classes in zip(V2_FILES, (0, 10), strict=True):
        config = tabpfn_v2.TabPFNV2Config(max_num_classes=classes, num_buckets=5000)
        state = tabpfn_v2.get_architecture(config).state_dict()
        # Layers that start at zero would make the model ignore its input.
        state = {
            key: value if value.any() else 0.05 * torch.randn_like(value) for key, value in state.items()
        }
        assert sum(value.numel() for value in state.values()) > 7e6
        if not classes:
            state["criterion.borders"] = torch.linspace(-5, 5, 5001)
            state["criterion.losses_per_bucket"] = torch.zeros(5000)
        torch.save({"state_dict": state, "config": asdict(config)}, folder / name)
    return folder


@pytest.fixture
def v2(random_v2, monkeypatch):
    monkeypatch.setattr(settings.tabpfn, "model_cache_dir", random_v2)
    return resolve_weights(None)


def test_the_default_is_bundled_with_one_line_on_getting_v2(caplog):
    with caplog.at_level(logging.INFO, "bulkrna"):
        weights = resolve_weights(None)
    both = b"".join((BUNDLED / f"{name}.safetensors").read_bytes() for name in ("regressor", "classifier"))
    assert (weights.name, weights.sha256) == ("bundled", hashlib.sha256(both).hexdigest())
    assert ["--weights v2" in message for message in caplog.messages] == [True]


def test_the_default_is_v2_once_it_is_cached(v2):
    assert (v2.name, tuple(path.name for path in v2.paths)) == ("v2", V2_FILES)


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize("steady", [False, True])
def test_official_weights_predict_as_the_package_does(v2, task, steady):
    regression = task == "regression"
    y = X[:20, 0] - X[:20, 0].mean() if regression else np.where(X[:20, 0] > 0, "ill", "well")
    ours = (TabPFNHeadRegressor if regression else TabPFNHeadClassifier)(v2, members=2, steady=steady).fit(
        X[:20], y
    )
    changes = {"inference_precision": torch.float32, "inference_config": {"FINGERPRINT_FEATURE": False}}
    theirs = (TabPFNRegressor if regression else TabPFNClassifier)(
        model_path=v2.path_for(task),
        n_estimators=2,
        **(changes if steady else {}),
    ).fit(X[:20], y)
    method = "predict" if regression else "predict_proba"
    expected = getattr(theirs, method)(X[20:])
    assert np.ptp(expected, axis=0).max() > 1e-4
    np.testing.assert_allclose(getattr(ours, method)(X[20:]), expected, atol=1e-5)


def test_official_weights_refuse_more_columns_than_they_take(v2):
    with pytest.raises(InputError, match=r"501 columns and TabPFN \(v2\) takes 500"):
        TabPFNHeadRegressor(v2).fit(np.tile(X, 167), X[:, 0])


def test_a_named_version_is_downloaded_once(cache, monkeypatch):
    fetched = []

    def fetch(to, *_, **__):
        fetched.append(to.name)
        to.write_text(to.name)

    monkeypatch.setattr(model_loading, "_try_huggingface_downloads", fetch)
    assert resolve_weights("v2") == resolve_weights("v2") == resolve_weights(None)
    assert tuple(fetched) == V2_FILES


def test_a_version_that_cannot_be_had_is_one_line_and_never_a_substitute(monkeypatch):
    def offline(*_, **__):
        raise OSError("no route\nto host")

    monkeypatch.setattr(model_loading, "_try_huggingface_downloads", offline)
    monkeypatch.setattr(model_loading, "_try_direct_downloads", offline)
    with pytest.raises(UnavailableError, match=r"^TabPFN v2 .*no route to host.*--weights bundled\.$"):
        resolve_weights("v2")


def test_a_version_behind_a_login_opens_no_browser(monkeypatch):
    monkeypatch.delenv("TABPFN_NO_BROWSER")
    monkeypatch.setattr(browser_auth, "_get_license_name", lambda repo: "a licence")
    monkeypatch.setattr(browser_auth, "get_cached_token", lambda: None)
    monkeypatch.setattr(browser_auth, "try_browser_login", lambda *_, **__: pytest.fail("began a login"))
    with pytest.raises(UnavailableError, match="set TABPFN_TOKEN"):
        resolve_weights("v3.5")


@pytest.mark.parametrize("name", ["bundled.safetensors", "v2.safetensors", "tabpfn-v3-regressor.safetensors"])
def test_a_users_file_never_passes_for_official_or_bundled(name, tmp_path):
    path = Path(shutil.copy(BUNDLED / "regressor.safetensors", tmp_path / name))
    assert resolve_weights(str(path)).name == f"own {hashlib.sha256(path.read_bytes()).hexdigest()[:8]}"


def test_a_folder_gives_each_task_its_file(tmp_path):
    weights = resolve_weights(str(shutil.copytree(BUNDLED, tmp_path / "bundled")))
    assert weights.name.startswith("own ")
    assert weights.path_for("classification") == tmp_path / "bundled" / "classifier.safetensors"


def test_a_file_that_holds_code_is_refused_unrun(tmp_path, monkeypatch):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    torch.save({"state_dict": {}, "config": Marker()}, tmp_path / "own.ckpt")
    with pytest.raises(InputError, match="more than plain tensors"):
        resolve_weights(str(tmp_path / "own.ckpt"))
    assert not (tmp_path / "ran").exists()


def test_what_is_not_weights_is_named(tmp_path):
    (tmp_path / "text.ckpt").write_text("sample,age")
    torch.save({"state_dict": {}}, tmp_path / "other.ckpt")
    newer = read_weights(BUNDLED / "regressor.safetensors") | {"bulkrna": {"format": 2}}
    save_as_safetensors(newer, tmp_path / "newer.safetensors")
    causes = {
        "absent": "no weights",
        "text.ckpt": "damaged",
        "other.ckpt": "lacks",
        "newer.safetensors": "upgrade bulkrna",
        ".": "must hold one checkpoint",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            resolve_weights(str(tmp_path / name))


@pytest.mark.parametrize(
    ("head", "name"),
    [
        (TabPFNHeadRegressor, "classifier"),
        (TabPFNHeadClassifier, "regressor"),
        (TabPFNHeadClassifier, "tabflex"),
    ],
)
def test_weights_for_another_task_are_refused(head, name):
    with pytest.raises(InputError, match="is not a TabPFN"):
        head(str(BUNDLED / f"{name}.safetensors")).fit(X, np.arange(24) % 2)


def test_a_label_holds_only_while_the_hash_does():
    bundled = resolve_weights("bundled")
    moved = replace(bundled, paths=tuple(Path("/elsewhere", path.name) for path in bundled.paths))
    assert moved.path_for("regression") == bundled.paths[0]
    with pytest.raises(UnavailableError, match="with hash 00000000"):
        replace(bundled, sha256="0" * 64).path_for("regression")


def test_shipped_weights_are_tensors_within_20_mb():
    paths = list(BUNDLED.iterdir())
    assert {path.suffix for path in paths} == {".safetensors"}
    assert sum(path.stat().st_size for path in paths) < 20e6


def test_an_embedding_wider_than_v2_takes_is_scored_on_its_most_variable_dimensions(v2, cohort, monkeypatch):
    # The limits are v2's own; only its slow forward pass is replaced.
    monkeypatch.setattr(
        TabPFNHeadRegressor, "_fit_models", lambda head, *_: [Ridge().fit(head.context_, head.labels_)]
    )
    data = AnnDataModule(cohort, target="age")
    data.setup("fit")
    stage = HeldOutStage(data, "v2")
    stage.check(640)
    z = np.random.default_rng(0).normal(size=(90, 640))
    z[:, -1] = 10 * stage.y
    assert stage.score(z)["r2"] > 0.99
