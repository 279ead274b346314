import shlex

import pandas as pd
import pytest

import bulkrna
from bulkrna.commands import main


def run(command):
    return main(shlex.split(command))


def test_from_a_simulated_cohort_to_a_validated_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run("simulate --n-samples 80 --n-genes 100 --n-studies 1 --out all.h5ad") == 0
    assert run("fit all.h5ad --target age --where sex=male --method ridge --out clock") == 0
    assert "simulated samples" in capsys.readouterr().out
    page = (tmp_path / "clock.report.html").read_text()
    for part in (
        "These data are simulated",
        "The genes behind it",
        "Coverage of the 90%",
        "Age acceleration by sex",
    ):
        assert part in page
    assert list(pd.read_csv("clock.genes.csv"))[:3] == ["gene", "symbol", "direction"]

    assert run("predict clock all.h5ad --out plain.csv") == 0
    assert run("predict clock all.h5ad --target age --out scored.csv") == 0
    plain, scored = pd.read_csv("plain.csv"), pd.read_csv("scored.csv")
    pd.testing.assert_frame_equal(scored.drop(columns="acceleration"), plain)
    assert pd.read_csv("scored.csv.scores.csv")["scoring"].item() == "external"
    assert "left out of the scores" in (tmp_path / "scored.csv.report.html").read_text()

    assert run("predict clock all.h5ad --out scored.csv") == 0
    assert [path.name for path in tmp_path.glob("scored*")] == ["scored.csv"]


def test_a_model_is_refitted_in_place_but_not_replaced_by_another(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run("simulate --n-samples 30 --n-genes 9 --n-studies 1 --out all.h5ad")
    fit = "fit all.h5ad --method ridge --folds 2 --out model --target"
    assert [run(f"{fit} age"), run(f"{fit} Age"), run(f"{fit} sex")] == [0, 0, 2]
    assert "not a model of sex by ridge" in capsys.readouterr().err
    assert bulkrna.load_model("model").card.target == "age"
    (tmp_path / "model").write_text("my notes")
    assert [run(f"{fit} age"), run(f"{fit} age --overwrite")] == [2, 0]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit all.h5ad --target age --out all.h5ad", "is an input"),
        ("fit all.h5ad --target age --method tabflex --out model", "could not be fitted"),
        ("predict all.h5ad all.h5ad --out out.csv", "not a model"),
        ("predict missing all.h5ad --out out.csv", "missing"),
    ],
)
def test_mistakes_lose_nothing(cohort, tmp_path, monkeypatch, capsys, command, message):
    monkeypatch.chdir(tmp_path)
    cohort.write_h5ad("all.h5ad")
    before = (tmp_path / "all.h5ad").read_bytes()
    assert run(command) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(
    "command",
    ["predict model all.h5ad --out", "prepare all.h5ad --out", "simulate --n-samples 9 --n-genes 9 --out"],
)
def test_a_command_replaces_its_own_output_and_anything_else_only_when_told(
    cohort, tmp_path, monkeypatch, command
):
    monkeypatch.chdir(tmp_path)
    cohort[:, :9].write_h5ad("all.h5ad")
    bulkrna.fit("all.h5ad", "age", method="linear", folds=2, study="none").save("model")
    (tmp_path / "mine.h5ad").write_bytes(mine := (tmp_path / "model").read_bytes())
    assert [run(f"{command} {out}") for out in ("new.h5ad", "new.h5ad", "mine.h5ad")] == [0, 0, 2]
    assert (tmp_path / "mine.h5ad").read_bytes() == mine
    assert run(f"{command} mine.h5ad --overwrite") == 0
    assert run(f"{command} ./all.h5ad --overwrite") == (2 if "all.h5ad" in command else 0)
