import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge
from sklearn.metrics import cohen_kappa_score

import bulkrna
from bulkrna.errors import InputError
from bulkrna.methods.calibrated import Calibrated
from bulkrna.methods.ordered import Ordered
from bulkrna.options import TargetOptions
from bulkrna.tasks import read_target, task_named
from bulkrna.tasks.base import class_table

BANDS = ["<35", "35-49", "50-64", "65+"]


def read(values, column="t", **options):
    return read_target(pd.DataFrame({column: values[::-1] * 3}), column, TargetOptions(**options)).task


@pytest.mark.parametrize(
    ("column", "order"),
    [
        ("t", ["I", "II", "III", "IV"]),
        ("t", ["Stage 0", "Stage I", "Stage IIa", "Stage IIb", "STAGE IV"]),
        ("t", ["F0", "F1", "F4"]),
        ("t", ["0-9", "20-29", "100-109"]),
        ("t", ["<20", "20-69", "70+"]),
        ("t", ["low", "intermediate", "High"]),
        ("tumour grade", ["G1", "G2", "G3"]),
        ("grade", ["1", "2", "3"]),
    ],
)
def test_stages_and_grades_are_recognised_in_their_order(column, order):
    assert list(read(order, column).order) == order


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        ("subtype", ["I", "II", "III"]),
        ("t", ["G1", "G2", "G3"]),
        ("t", ["0", "1", "2"]),
        ("stage", ["I", "II"]),
    ],
)
def test_other_labels_stay_classes(column, labels):
    assert read(labels, column).name == "classification"


def test_an_order_can_be_given_and_must_be_whole():
    assert read(["CR", "PR", "PD"], order="pd,PR,CR").order == ("PD", "PR", "CR")
    assert read([10, 2, 33], task="ordinal").order == ("2", "10", "33")
    with pytest.raises(InputError, match="--order lacks 'CR'"):
        read(["CR", "PR", "PD"], order="PD,PR")
    with pytest.raises(InputError, match="is unknown: give it as --order"):
        read(["CR", "PR", "PD"], task="ordinal")


def test_scores_equal_those_of_scipy_and_scikit_learn_on_resampled_rows():
    rng = np.random.default_rng(0)
    grade, weight, votes = rng.integers(4, size=80), rng.integers(4, size=80), rng.integers(1, 4, (80, 4))
    p, rows = votes / votes.sum(axis=1, keepdims=True), np.repeat(np.arange(80), weight)
    task = task_named("ordinal", order=BANDS)
    got = task.weighted_scores(np.take(BANDS, grade), class_table(np.array(BANDS), p), weight[None])
    assert got["spearman"][0] == pytest.approx(spearmanr(grade[rows], (p @ np.arange(4))[rows])[0], abs=2e-3)
    assert got["kappa"][0] == pytest.approx(
        cohen_kappa_score(grade[rows], p.argmax(1)[rows], weights="quadratic")
    )


@pytest.fixture(scope="module")
def banded():
    adata = bulkrna.simulate(210, 200, 1, 1, seed=3)
    adata.obs["band"] = np.take(BANDS, np.digitize(adata.obs.pop("age"), [35, 50, 65]))
    return adata


def test_ordered_bands_beat_unordered_ones_and_keep_their_columns(banded, tmp_path):
    options = {"methods": "ridge", "folds": 3, "audit": False}
    ordered = bulkrna.evaluate(banded, "band", out=tmp_path, **options)
    plain = bulkrna.evaluate(banded, "band", task="classification", **options)
    assert list(ordered.predictions) == [*plain.predictions, "expected"]
    unordered = ordered.cohort.task.score(ordered.cohort.target.y, plain.runs[0].scored)
    assert ordered.scores.loc[0, "spearman"] > unordered["spearman"]
    assert ordered.scores.loc[0, "kappa"] > unordered["kappa"]
    assert "Expected grade" in (tmp_path / "report.html").read_text()


def test_a_saved_model_gives_probabilities_and_their_expected_grade(banded, tmp_path):
    new = (banded.obs["donor"].cat.codes % 3 == 0).to_numpy()
    bulkrna.fit(banded[~new], "band", method="ridge", folds=2).save(tmp_path / "model")
    table = bulkrna.predict(tmp_path / "model", banded[new])
    np.testing.assert_allclose(table["expected"], table[[f"p_{band}" for band in BANDS]] @ np.arange(4))
    assert bulkrna.validate(tmp_path / "model", banded[new], "band").scores.loc[0, "spearman"] > 0.5


def test_a_stage_that_could_not_be_assessed_is_missing():
    target = read_target(pd.DataFrame({"t": ["Stage I", "Stage X", "Stage II", "Stage IV"]}), "t")
    assert (target.task.name, target.labelled.tolist()) == ("ordinal", [True, False, True, True])


def test_calibrating_grades_reuses_their_held_out_record(monkeypatch):
    rng, fits, fit = np.random.default_rng(0), [], Ridge.fit
    monkeypatch.setattr(Ridge, "fit", lambda self, *given: fits.append(1) or fit(self, *given))
    position = rng.choice(3, 900, p=[0.6, 0.3, 0.1])
    x, y = (position + rng.normal(0, 1, 900))[:, None], np.array(["I", "II", "III"])[position]
    model = Calibrated(Ordered(Ridge())).fit(x[:500], y[:500])
    assert len(fits) == 6
    np.testing.assert_allclose(model.predict_proba(x[500:]).mean(axis=0), [0.6, 0.3, 0.1], atol=0.05)
