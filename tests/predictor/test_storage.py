import json
import os
import zipfile

import pandas as pd
import pytest
import skops.io
from sklearn.preprocessing import FunctionTransformer

import bulkrna
from bulkrna.errors import InputError
from bulkrna.methods.table import FEATURES, HEADS, METHODS
from bulkrna.predictor.storage import read_model_file, write_model_file
from tests.pretraining import train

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


@pytest.fixture(scope="module")
def saved(clock, tmp_path_factory):
    clock.save(path := tmp_path_factory.mktemp("model") / "clock.model")
    return path


def test_a_saved_model_is_whole(clock, saved, new):
    loaded = bulkrna.load_model(saved)
    pd.testing.assert_frame_equal(bulkrna.predict(loaded, new), bulkrna.predict(clock, new))
    pd.testing.assert_frame_equal(loaded.genes, clock.genes)
    assert (loaded.about, loaded.provenance) == (clock.about, clock.provenance)
    assert loaded.about["scores"]["r2"] == clock.evaluation.scores.loc[0, "r2"]
    assert b"sim_donor" not in saved.read_bytes()


@pytest.mark.parametrize("name", NAMES)
def test_every_method_survives_saving(name, cohort, tmp_path):
    # Tasks alternate down the table, which halves the time.
    classify = name == "tabflex" or (NAMES.index(name) % 2 and "hierarchy" not in name)
    task = "classification" if classify else "regression"
    (tmp_path / "genes.txt").write_text("\n".join(cohort.var_names[:20]))
    (tmp_path / "sets.gmt").write_text("\t".join(["set", "about", *cohort.var_names[:20]]))
    files = {"gene_list": tmp_path / "genes.txt", "gene_sets": tmp_path / "sets.gmt"}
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
    assert "new donors" not in loaded.about["verdict"][0]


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


@pytest.mark.parametrize("function", [os.getcwd, bulkrna.simulate])
def test_a_file_that_names_a_function_is_neither_loaded_nor_written(saved, tmp_path, function):
    parts = {"estimator": FunctionTransformer(function)}
    with_member(saved, tmp_path / "odd", "estimators.skops", skops.io.dumps(parts))
    with pytest.raises(InputError, match="not loaded"):
        bulkrna.load_model(tmp_path / "odd")
    before = (tmp_path / "odd").read_bytes()
    with pytest.raises(InputError, match="could not be loaded safely"):
        write_model_file(tmp_path / "odd", {}, {}, parts)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
