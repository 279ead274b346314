import shlex
import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import bulkrna
from bulkrna.commands import main
from bulkrna.errors import InputError

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture(scope="module")
def people():
    """Training samples of one lab, and other donors from that lab. Each donor has one sample."""
    adata = bulkrna.simulate(750, 400, n_tissues=1, n_studies=1, seed=3)
    adata = adata[~adata.obs["donor"].duplicated().to_numpy()].copy()
    # Effects as clear as those that labs build models for.
    cause_n2 = np.column_stack([(adata.obs["age"] - 54) / 21, adata.obs["diagnosis"] == "disease_a"])
    adata.X = (
        adata.X * np.exp(cause_n2 @ adata.var[["age_effect", "disease_a_effect"]].to_numpy().T)
    ).round()
    return adata[:250].copy(), adata[250:].copy()


@pytest.fixture(scope="module")
def clock(people):
    return bulkrna.fit(people[0], "age", method="ridge")


@pytest.fixture(scope="module")
def diagnostic(people):
    return bulkrna.fit(people[0], "diagnosis", method="ridge", positive="disease_a")


@pytest.fixture
def home(people):
    return people[1].copy()


def measured(adata, how, seed=0):
    """The same people as another lab or platform would report them."""
    rng, x = np.random.default_rng(seed), adata.X.astype(float)
    # A lab's bias along the genes of age and of disease is what misleads a model.
    misleading = 3 * adata.var["age_effect"].to_numpy() + adata.var["disease_a_effect"].to_numpy()
    biased = x * np.exp(rng.normal(0, 0.4, adata.n_vars) + misleading * (how == "counts"))
    cpm = biased / biased.sum(axis=1, keepdims=True) * 1e6
    logs = np.log2(cpm + 1)
    values = {
        "counts": biased.round(),
        "tpm": cpm,
        "log2": logs * rng.uniform(0.3, 0.7, adata.n_vars) + rng.normal(3, 1, adata.n_vars),
        "zscore": (logs - logs.mean(axis=0)) / (logs.std(axis=0) + 1e-9),
    }[how]
    return AnnData(values.astype(np.float32), adata.obs.copy(), adata.var, {"unit": how})


def error(model, adata):
    return np.abs(model.predict(adata)["prediction"].to_numpy() - adata.obs["age"]).mean()


def coverage(model, adata):
    table = model.predict(adata)
    return adata.obs["age"].reset_index(drop=True).between(table["lower"], table["upper"]).mean()


def with_labels(adata, column, rows):
    adata.obs["known"] = adata.obs[column].where(np.isin(np.arange(adata.n_obs), rows))
    return adata


@pytest.mark.parametrize("unit", ["tpm", "log2", "zscore"])
def test_another_unit_is_refused_until_the_model_is_adapted_to_it(clock, home, unit):
    away = measured(home, unit)
    with pytest.raises(InputError, match="adapt"):
        clock.predict(away)
    adapted = clock.adapt(away[:125])
    before, after = clock.predict(home[125:])["prediction"], adapted.predict(away[125:])["prediction"]
    assert (after - before).std() < 0.2 * before.std()
    assert abs((after - before).mean()) < 0.5 * before.std()
    assert coverage(adapted, away[125:]) > 0.8
    assert adapted.predict(away[125:])["unusual"].mean() < 0.03


def test_adapting_to_the_training_lab_changes_almost_nothing(clock, home):
    for batch in (home, home[:5], home[home.obs["age"] > 75]):
        change = clock.adapt(batch).predict(home)["prediction"] - clock.predict(home)["prediction"]
        assert change.abs().max() < 0.5


@pytest.mark.parametrize("ill", [True, False])
def test_a_batch_of_one_class_is_not_split_in_two(diagnostic, home, ill):
    batch = home[(home.obs["diagnosis"] == "disease_a") == ill]
    away = measured(batch, "tpm")
    called_ill_n = diagnostic.adapt(away).predict(away)["prediction"] == "disease_a"
    assert np.mean(called_ill_n == ill) > 0.65  # centring the batch would give a half


def test_a_batch_of_old_people_stays_old(clock, home):
    away = measured(home[home.obs["age"] > 70], "tpm")
    assert (
        clock.adapt(away).predict(away)["prediction"].mean() > 60
    )  # centring would give the training mean, 54


def test_a_few_labels_correct_a_bias_that_looks_like_age_and_are_left_out_of_the_scores(clock, home):
    away = with_labels(measured(home, "counts"), "age", range(15))
    adapted = clock.adapt(away, "known")
    assert error(clock, away) > 1.5 * error(clock, home)
    assert error(adapted, away) < 1.15 * error(clock, home)
    assert 0.85 < coverage(adapted, away) < 0.99
    result = bulkrna.validate(adapted, away, "age", unrelated=True)
    assert list(result.predictions["sample"]) == list(away.obs_names[15:])
    with pytest.raises(InputError, match="none is left"):
        bulkrna.validate(adapted, away, "known")


def test_known_controls_place_the_threshold(diagnostic, home):
    well = home[home.obs["diagnosis"] != "disease_a"].copy()
    away = with_labels(measured(well, "counts"), "diagnosis", range(0, well.n_obs, 5))
    alarms = [
        np.mean(model.predict(adata)["prediction"] == "disease_a")
        for model, adata in [(diagnostic, well), (diagnostic, away), (diagnostic.adapt(away, "known"), away)]
    ]
    assert alarms[1] > alarms[0] + 0.2
    assert alarms[2] < alarms[0] + 0.1


def test_each_study_is_corrected_on_its_own_and_each_sample_answered_alone(clock, home):
    both = measured(home, "tpm")
    both.X[125:], both.obs["study"] = measured(home, "tpm", seed=1).X[125:], np.repeat(["a", "b"], 125)
    adapted = clock.adapt(both)
    del both.obs["study"]
    together = adapted.predict(both)
    apart = clock.adapt(both[125:]).predict(both[125:])
    np.testing.assert_allclose(together["prediction"][125:], apart["prediction"], atol=0.01)
    alone = adapted.predict(both[200:201, ::-1])
    pd.testing.assert_frame_equal(alone, together[200:201].reset_index(drop=True), atol=1e-2)


def test_a_shifted_batch_is_named_and_only_its_outliers_are_unusual(clock, home, caplog):
    clock.predict(home)
    assert "shifted" not in caplog.text
    away = measured(home, "counts")
    away.X[:2] = bulkrna.simulate(2, 400, seed=9).X
    for model in (clock, clock.adapt(away)):
        caplog.clear()
        unusual = model.predict(away)["unusual"]
        assert unusual[:2].all()
        assert unusual.mean() < 0.03
        assert ("shifted" in caplog.text) == (model is clock)
    model.predict(measured(home, "counts", seed=1))
    assert "shifted from the samples that the model was adapted to" in caplog.text


def test_what_cannot_be_adapted_to_is_refused(clock, home):
    with pytest.raises(InputError, match="has 4 donors"):
        clock.adapt(home[:4])
    copies = home[:6].copy()
    copies.X[:] = copies.X[0]
    with pytest.raises(InputError, match="samples differ"):
        clock.adapt(copies)
    with pytest.raises(InputError, match="another tissue"):
        clock.adapt(bulkrna.simulate(30, 400, n_studies=1, seed=9))


def test_the_refusal_prints_a_command_that_works_and_saves_no_sample(
    clock, home, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    clock.save("clock.model")
    away = measured(home[:23], "tpm")
    away.to_df().T.to_csv("my lab.csv")
    assert main(shlex.split("predict clock.model 'my lab.csv' --unit tpm --out p.csv")) != 0
    command = capsys.readouterr().err.split("`")[-2]
    assert command == "bulkrna adapt clock.model 'my lab.csv' --unit tpm --out clock_adapted.model"
    for _ in range(2):  # it may replace its own output
        assert not main(shlex.split(command)[1:])
    assert "Adapted to 23 samples of 23 donors (tpm) in my lab.csv, without labels" in capsys.readouterr().out
    assert main(shlex.split("adapt clock.model 'my lab.csv' --out clock.model --overwrite")) != 0
    saved = bulkrna.predict("clock_adapted.model", away)
    pd.testing.assert_frame_equal(saved, clock.adapt(away).predict(away), atol=1e-2)
    with zipfile.ZipFile("clock_adapted.model") as archive:
        shapes = [np.load(BytesIO(archive.read(name))).shape for name in archive.namelist() if "npy" in name]
    assert shapes
    assert not [shape for shape in shapes if 23 in shape]


def test_a_released_model_can_be_adapted():
    model, cohort = (
        bulkrna.load_model(FORMATS / "1/ridge.model"),
        bulkrna.read_cohort(FORMATS / "1/cohort.h5ad"),
    )
    per_base = cohort.X / np.random.default_rng(0).lognormal(0, 0.7, cohort.n_vars)
    away = AnnData(per_base.astype(np.float32), cohort.obs[["donor"]], cohort.var, {"unit": "fpkm"})
    before, after = (
        table.select_dtypes("number").iloc[:, 0]
        for table in (model.predict(cohort), model.adapt(away).predict(away))
    )
    assert np.abs(after - before).mean() < 0.35 * before.std()


@pytest.mark.parametrize("kind", ["ordinal", "survival"])
def test_other_kinds_of_target_are_adapted_too(people, kind):
    train, home = (adata.copy() for adata in people)
    for adata in (train, home):
        ordinal = (adata.obs["age"] // 25).astype(int)
        adata.obs = adata.obs.assign(y=ordinal if kind == "ordinal" else 100 - adata.obs["age"])
        adata.obs["dead"] = np.arange(adata.n_obs) % 5 > 0
    options = {"task": "ordinal"} if kind == "ordinal" else {"event": "dead"}
    model = bulkrna.fit(train, "y", method="ridge", **options)
    away, column = (
        with_labels(measured(home, "log2"), "y", range(30)),
        "expected" if kind == "ordinal" else "prediction",
    )
    before = model.predict(home)[column]
    for target in (None, "known"):
        assert np.abs(model.adapt(away, target).predict(away)[column] - before).mean() < 0.4 * before.std()
    if kind == "survival":  # people who die twice as soon as the same expression foretold in training
        away.obs["known"] = away.obs["y"] / 2
        assert model.adapt(away, "known").predict(away)[column].mean() > before.mean() + 1


def test_a_panel_is_adapted_to_qpcr_whatever_each_well_was_loaded_with(people, home):
    panel, rng = bulkrna.fit(people[0], "age", method="panel_8"), np.random.default_rng(0)
    assay = home[:, list(panel.genes["gene"])]
    cycles = rng.normal(35, 2, assay.n_vars) + rng.normal(0, 1, (assay.n_obs, 1)) - np.log2(assay.X + 1)
    qpcr = AnnData(cycles.astype(np.float32), assay.obs, assay.var, {"unit": "ct"})
    with pytest.raises(InputError, match="adapt"):
        panel.predict(qpcr)
    before, after = panel.predict(home), panel.adapt(qpcr).predict(qpcr)
    change = (after["prediction"] - before["prediction"]) / before["prediction"].std()
    # For a count of zero the simulated well shows one read, which is another measurement.
    assert change[(assay.X > 0).all(axis=1)].std() < 0.05
    assert abs(change.mean()) < 0.2  # twice the chance difference between two cohorts of this size
    assert after["unusual"].mean() < 0.05
