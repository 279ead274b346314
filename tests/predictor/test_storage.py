import copy
import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.ensemble import BaggingRegressor
from sklearn.preprocessing import FunctionTransformer

import bulkrna
from bulkrna.errors import InputError
from bulkrna.heads.ridge import RidgeRegressor
from bulkrna.methods.table import FEATURES, HEADS, METHODS
from bulkrna.predictor.storage import read_about, read_model_file, write_model_file
from tests.pretraining import train

RELEASED = Path(__file__).parents[1] / "formats/1/ridge.model"
QUICK = {"n_trees": 5, "max_epochs": 1, "max_steps": 2}
PAIRED = {f"{features}_{head}" for features in FEATURES for head in HEADS}
NEED_FILES = {
    "encoder_ridge",
    "untrained_ridge",
    "bulkformer_ridge",
    "fine_tuned",
    "tabicl",
    "tabicl_hierarchy",
}
# Every named method, and every kind of features once.
NAMES = sorted((METHODS.keys() - PAIRED | {f"{features}_ridge" for features in FEATURES}) - NEED_FILES)


def with_member(source, target, name, content):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for member in old.namelist():
            new.writestr(member, content if member == name else old.read(member))


def members(path, folder):
    return [name for name in zipfile.ZipFile(path).namelist() if name.startswith(folder)]


@pytest.fixture(scope="module")
def saved(clock, tmp_path_factory):
    clock.save(path := tmp_path_factory.mktemp("model") / "clock.model")
    return path


def test_a_saved_model_is_whole(clock, saved, new):
    loaded = bulkrna.load_model(saved)
    pd.testing.assert_frame_equal(bulkrna.predict(loaded, new), bulkrna.predict(clock, new))
    pd.testing.assert_frame_equal(loaded.genes, clock.genes)
    assert (loaded.card, loaded.provenance) == (clock.card, clock.provenance)
    assert loaded.card.scores["r2"] == clock.evaluation.scores.loc[0, "r2"]
    assert b"sim_donor" not in saved.read_bytes()


@pytest.mark.parametrize("name", NAMES)
def test_every_method_survives_saving(name, cohort, tmp_path):
    # Tasks alternate down the table, which halves the time.
    classify = name == "tabflex" or (NAMES.index(name) % 2 and "hierarchy" not in name)
    task = "classification" if classify else "regression"
    (tmp_path / "genes.txt").write_text("\n".join(cohort.var_names[:20]))
    (tmp_path / "sets.gmt").write_text("\t".join(["set", "about", *cohort.var_names[:20]]))
    files = {"gene_list": tmp_path / "genes.txt", "gene_sets": tmp_path / "sets.gmt"}
    files |= {"signature": {"signature": files["gene_list"]}, "clinical_only": {"covariates": "sex"}}.get(
        name, {}
    )
    method = bulkrna.make_method(
        name, task, weights="bundled", members=2, subgroups="sex", min_subgroup=20, **files
    )
    options = {
        key: QUICK[key.rpartition("__")[2]] for key in method.get_params() if key.rpartition("__")[2] in QUICK
    }
    y = cohort.obs["age" if task == "regression" else "diagnosis"].to_numpy()
    method.set_params(**options).fit(cohort[:70].copy(), y[:70])
    write_model_file(tmp_path / "model", {}, {}, {"method": method})
    loaded = read_model_file(tmp_path / "model")[2]["method"]
    assert not members(tmp_path / "model", "own/")
    output = "predict" if task == "regression" else "predict_proba"
    assert getattr(loaded, output)(cohort[70:]) == pytest.approx(
        getattr(method, output)(cohort[70:]), abs=1e-4
    )


def test_a_model_carries_its_encoder_and_weights(cohort, tmp_path):
    cohort.write_h5ad(tmp_path / "cohort.h5ad")
    train(tmp_path / "cohort.h5ad", tmp_path / "run")
    options = {"method": "encoder_tabpfn", "encoder": tmp_path / "run", "weights": "bundled", "folds": 2}
    del cohort.obs["study"]
    model = bulkrna.fit(cohort, "age", **options)
    model.save(tmp_path / "model")
    expected = bulkrna.predict(model, cohort)
    (tmp_path / "run").rename(tmp_path / "gone")
    loaded = bulkrna.load_model(tmp_path / "model")
    pd.testing.assert_frame_equal(bulkrna.predict(loaded, cohort), expected, atol=1e-4)
    assert "bulkrna/bundled" not in loaded.estimator[-1].weights.paths[0].as_posix()
    assert "but the encoder saw" in str(loaded)
    assert "new donors" not in loaded.card.verdict[0]


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-900], lambda data: b"", lambda data: data[:9000] + b"x" + data[9001:]]
)
def test_a_damaged_file_is_refused(saved, tmp_path, damage):
    (tmp_path / "bad").write_bytes(damage(saved.read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        bulkrna.load_model(tmp_path / "bad")


def test_a_newer_file_is_refused(saved, tmp_path):
    with_member(saved, tmp_path / "newer", "about.json", json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="upgrade bulkrna"):
        bulkrna.load_model(tmp_path / "newer")


@pytest.mark.parametrize("function", [os.getcwd, bulkrna.simulate, lambda x: x])
def test_a_function_is_not_written_and_the_old_file_stays(tmp_path, function):
    (tmp_path / "model").write_text("earlier")
    with pytest.raises(InputError, match="could not be loaded safely"):
        write_model_file(tmp_path / "model", {}, {}, {"estimator": FunctionTransformer(function)})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("function", [os.getcwd, bulkrna.simulate])
def test_a_file_that_names_a_function_is_not_loaded(tmp_path, function):
    odd = FunctionTransformer(function)
    with_member(RELEASED, tmp_path / "old", "estimators.skops", skops.io.dumps({"estimator": odd}))
    write_model_file(tmp_path / "own", {}, {}, {"estimator": FunctionTransformer()})
    with_member(tmp_path / "own", tmp_path / "new", members(tmp_path / "own", "own/")[0], skops.io.dumps(odd))
    for name in ("old", "new"):
        with pytest.raises(InputError, match="not loaded"):
            read_model_file(tmp_path / name)


@pytest.mark.parametrize(
    ("old", "new"), [('"version": 1', '"version": 99'), ("ridge_regressor", "unheard_of")]
)
def test_a_kind_from_a_later_release_is_refused(saved, tmp_path, old, new):
    with_member(
        saved,
        tmp_path / "later",
        "parts.json",
        zipfile.Path(saved, "parts.json").read_text().replace(old, new),
    )
    with pytest.raises(InputError, match="upgrade bulkrna"):
        bulkrna.load_model(tmp_path / "later")


def test_a_users_estimator_names_the_version_that_it_needs(tmp_path, monkeypatch, caplog):
    x = np.random.default_rng(0).normal(size=(30, 3))
    bagged = BaggingRegressor(RidgeRegressor(), 2, random_state=0).fit(x, x[:, 0])
    with monkeypatch.context() as patch:
        patch.setattr("sklearn.__version__", "1.2.3")
        write_model_file(path := tmp_path / "model", {}, {}, {"estimator": bagged})
    assert (read_model_file(path)[2]["estimator"].predict(x) == bagged.predict(x)).all()
    assert "scikit-learn==1.2.3" in caplog.text
    own = zipfile.ZipFile(io.BytesIO(zipfile.ZipFile(path).read(members(path, "own/")[0])))
    assert b"bulkrna." not in own.read("schema.json")


def test_plain_values_come_back_as_they_were(tmp_path):
    plain = {1: (np.float32(0.1), float("inf")), ("a", None): [{"b"}, np.str_("c"), np.bool_(True)]}
    arrays = [np.array([["a", "b"]], dtype=object), np.array(["a", None, 2], dtype=object), np.empty((0, 2))]
    frame = pd.DataFrame({"gene": ["a", "b"], "effect": [0.5, np.nan]}, index=["x", "y"])
    write_model_file(tmp_path / "model", {"a": 1}, {}, {"plain": plain, "arrays": arrays, "frame": frame})
    parts = read_model_file(tmp_path / "model")[2]
    assert repr(parts["plain"]) == repr(plain)
    assert repr(parts["arrays"]) == repr(arrays)
    pd.testing.assert_frame_equal(parts["frame"], frame)
    assert read_about(tmp_path / "model") == {"a": 1}
    assert [read_about(path) for path in (tmp_path, tmp_path / "absent", Path(__file__))] == [None] * 3


def test_nothing_is_stored_twice_nor_weights_that_no_head_reads(tmp_path):
    x = np.random.default_rng(0).normal(size=(20, 3))
    head = bulkrna.make_method("tabpfn", "regression", weights="bundled")[-1].fit(x, x[:, 0])
    write_model_file(tmp_path / "one", {}, {}, {"heads": [head]})
    write_model_file(tmp_path / "two", {}, {}, {"heads": [head, copy.deepcopy(head)]})
    assert members(tmp_path / "one", "") == members(tmp_path / "two", "")
    assert [Path(name).stem for name in members(tmp_path / "two", "weights/")] == ["regressor"]


def test_a_ridge_model_loads_without_torch_skops_or_xgboost(saved):
    code = "import sys, bulkrna; [bulkrna.load_model(path) for path in sys.argv[1:]]; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, saved, RELEASED], capture_output=True, text=True, check=True
    )
    assert not {"torch", "skops", "xgboost"} & set(done.stdout.split())
