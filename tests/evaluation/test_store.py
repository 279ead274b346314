import pandas as pd
import pytest

import bulkrna
from bulkrna.errors import InputError
from bulkrna.files import locked
from bulkrna.heads.ridge import RidgeRegressor


@pytest.fixture
def fits(monkeypatch):
    """Count ridge's fits, and interrupt the one whose number is in `stop_at`."""
    original, record = RidgeRegressor.fit, {"count": 0, "stop_at": None}

    def fit(self, X, y, groups=None):
        record["count"] += 1
        if record["count"] == record["stop_at"]:
            raise KeyboardInterrupt
        return original(self, X, y, groups)

    monkeypatch.setattr(RidgeRegressor, "fit", fit)
    return record


def run(adata, out, **options):
    return bulkrna.evaluate(
        adata, **{"target": "age", "methods": "ridge", "out": out, "audit": False, "report": False} | options
    )


def test_an_interrupted_run_resumes_and_gives_the_same_result(cohort, tmp_path, fits):
    fits["stop_at"] = 4
    with pytest.raises(KeyboardInterrupt):
        run(cohort, tmp_path)
    resumed = run(cohort, tmp_path)
    assert fits["count"] == 4 + 2
    pd.testing.assert_frame_equal(resumed.predictions, run(cohort, None).predictions)


def test_a_method_can_be_added_to_a_finished_run(cohort, tmp_path, fits):
    run(cohort, tmp_path)
    run(cohort, tmp_path, methods="ridge,linear")
    assert fits["count"] == 5
    assert set(pd.read_csv(tmp_path / "scores.csv")["method"]) == {"ridge", "linear"}


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"target": "diagnosis"},
        {"group": "none"},
        {"unit": "tpm"},
        {"methods": "linear"},
        {"methods": [{"name": "ridge", "params": {"genes__n_genes": 9}}]},
    ],
)
def test_a_different_run_is_refused_and_nothing_is_touched(cohort, tmp_path, change):
    run(cohort, tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(InputError, match="pass `overwrite`"):
        run(cohort, tmp_path, **change)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_one_changed_value_is_a_different_run_which_may_replace_the_old(cohort, tmp_path, fits):
    run(cohort, tmp_path)
    cohort.X[5, 5] += 1
    with pytest.raises(InputError, match="data differed"):
        run(cohort, tmp_path)
    run(cohort, tmp_path, overwrite=True)
    assert fits["count"] == 10


@pytest.mark.parametrize("name", ["scores.csv", "config.yaml"])
def test_a_strangers_files_are_not_overwritten(cohort, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        run(cohort, tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_an_empty_fold_file_is_named_and_run_again(cohort, tmp_path, fits, caplog):
    first = run(cohort, tmp_path)
    emptied = next(tmp_path.glob("folds/*"))
    emptied.write_bytes(b"")
    pd.testing.assert_frame_equal(run(cohort, tmp_path).predictions, first.predictions)
    assert fits["count"] == 6
    assert emptied.name in caplog.text


def test_a_second_run_cannot_enter_a_folder_in_use(cohort, tmp_path):
    with locked(tmp_path), pytest.raises(InputError, match="Another run is writing"):
        run(cohort, tmp_path, overwrite=True)
    assert not (tmp_path / "config.yaml").exists()


def test_overwriting_never_reaches_an_input(cohort, tmp_path):
    cohort.obs.to_csv(sheet := tmp_path / "details.csv")
    with pytest.raises(InputError, match="is an input"):
        run(cohort.to_df(), tmp_path, samples=sheet, overwrite=True)
    assert len(pd.read_csv(sheet)) == cohort.n_obs


def test_the_unscored_samples_of_a_resumed_run_are_the_same(cohort, tmp_path):
    first, again = (run(cohort, tmp_path, where="sex=male").acceleration for _ in range(2))
    pd.testing.assert_frame_equal(first, again)
