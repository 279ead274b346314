import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import wandb
import yaml
from playwright.sync_api import sync_playwright

from bulkrna.commands import main
from bulkrna.weights import resolve_weights
from tests.pretraining import train
from tests.wandb_files import read_run

ROOT = Path(__file__).parents[2]
HOSTILE = ["<script>document.title='x'</script>", "=1+1", "_$\\frac$ 对照"]


@pytest.fixture
def data(cohort, tmp_path):
    cohort.write_h5ad(tmp_path / "cohort.h5ad")
    return tmp_path / "cohort.h5ad"


def evaluate(*arguments):
    return main(["evaluate", *map(str, arguments)])


def test_a_table_and_a_sheet_give_tables_and_a_report_that_a_browser_shows(cohort, tmp_path, capsys):
    cohort.obs["diagnosis"] = cohort.obs["diagnosis"].cat.rename_categories(HOSTILE)
    cohort.to_df().T.to_csv(tmp_path / "counts.tsv", sep="\t")
    cohort.obs.rename(columns={"donor": "Patient ID"})[::-1].to_csv(tmp_path / "sheet.csv")
    out = tmp_path / "out"
    options = ["--target", "diagnosis", "--methods", "tabpfn,ridge", "--weights", "bundled", "--out", out]
    assert evaluate(tmp_path / "counts.tsv", "--samples", tmp_path / "sheet.csv", *options) == 0
    printed = capsys.readouterr()
    assert "grouped by 'Patient ID': 60 donors" in printed.err
    assert "read as counts" in printed.err
    assert "AUROC" in printed.out

    predictions = pd.read_csv(out / "predictions.csv")
    assert list(predictions)[:5] == ["sample", "method", "fold", "truth", "prediction"]
    assert predictions.filter(like="p_").sum(axis=1).tolist() == pytest.approx([1] * 180)
    assert "'=1+1" in set(predictions["truth"])
    weights = pd.read_csv(out / "scores.csv").set_index("method")["weights"]
    assert weights.to_dict() == {"tabpfn": "bundled", "ridge": "none"}
    record = yaml.safe_load((out / "config.yaml").read_text())["record"]
    assert record["weights"] == {"bundled": resolve_weights("bundled").sha256}

    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("the rest needs Chromium on the PATH")
    with sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=browser).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((out / "report.html").as_uri())
        assert page.title() == "Predicting diagnosis"
        assert {"Leaderboard", "Paired differences from ridge", "Who is in it"} <= set(
            page.locator("h3").all_inner_texts()
        )
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) >= 5
        assert min(widths) > 100
        assert page.locator("script").count() == 0
        assert [url for url in requests if not url.startswith("data:")] == [(out / "report.html").as_uri()]


def test_a_killed_script_resumes_from_its_own_config(data, tmp_path, capsys):
    out = tmp_path / "out"
    command = [
        sys.executable,
        ROOT / "evaluate.py",
        data,
        "--target",
        "age",
        "--methods",
        "ridge,elastic_net",
    ]
    with subprocess.Popen([*command, "--out", out], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "ridge: fold 3" in line)
        process.send_signal(signal.SIGKILL if os.name == "posix" else signal.SIGTERM)
    assert evaluate("--config", out / "config.yaml", "--out", out) == 0
    assert "ridge: fold 3" not in capsys.readouterr().err
    assert len(pd.read_csv(out / "predictions.csv")) == 180


def test_a_failing_method_loses_no_other_and_sets_the_exit_code(data, tmp_path):
    methods = [{"name": "broken", "method": "random_forest", "params": {"head__n_trees": -1}}, "ridge"]
    (tmp_path / "run.yaml").write_text(yaml.safe_dump({"target": "age", "methods": methods}))
    assert evaluate(data, "--config", tmp_path / "run.yaml", "--out", tmp_path / "out") == 1
    scores = pd.read_csv(tmp_path / "out/scores.csv").set_index("method")
    assert scores["status"].to_dict() == {"ridge": "ok", "broken": "failed"}
    assert "n_estimators" in scores.loc["broken", "note"]
    assert "No scores for broken" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "agee"], "No column 'agee' for --target: choose from 'age'"),
        (["--target", "constant"], "only the value 'x'"),
        (["--target", "rare"], "class 'few' of 'rare' (as few as 2): pass --folds 2"),
        (["--target", "age", "--group", "family"], "No column 'family' for --group"),
        (["--target", "age", "--folds", "1"], "at least 2 folds"),
        (["--target", "age", "--methods", "rigde"], "Unknown method 'rigde': try 'ridge'"),
        (["--target", "age", "--weights", "v9"], "no weights 'v9'"),
        (["--target", "donor"], "also groups the folds"),
        ([], "--target must be given"),
    ],
)
def test_bad_input_gives_one_line_and_writes_nothing(cohort, tmp_path, capsys, arguments, message):
    cohort.obs["constant"] = "x"
    cohort.obs["rare"] = ["few" if code < 2 else "many" for code in cohort.obs["donor"].cat.codes]
    cohort.write_h5ad(tmp_path / "cohort.h5ad")
    assert evaluate(tmp_path / "cohort.h5ad", *arguments, "--out", tmp_path / "out") == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "out").exists()


def test_an_encoder_is_scored_with_its_controls_and_the_donors_it_saw(cohort, data, tmp_path, capsys):
    corpus = cohort[:45].copy()
    corpus.obs_names = "other_" + corpus.obs_names
    corpus.write_h5ad(tmp_path / "corpus.h5ad")
    train(tmp_path / "corpus.h5ad", tmp_path / "run")
    options = ["--target", "age", "--methods", "encoder_ridge", "--encoder", tmp_path / "run"]
    assert evaluate(data, *options, "--out", tmp_path / "out") == 0
    seen = corpus.obs["donor"].nunique()
    assert f"0 of these 90 samples and {seen} of their 60 donors" in capsys.readouterr().out
    notes = pd.read_csv(tmp_path / "out/scores.csv").set_index("method")["note"].fillna("")
    # The untrained twin starts at the corpus's components, so it has seen them too.
    marked = dict.fromkeys(["encoder_ridge", "untrained_ridge"], f"encoder saw {seen} of 60 donors")
    assert notes.to_dict() == marked | {"pca_ridge": "", "ridge": ""}
    assert "Donors new to the encoder" in (tmp_path / "out/report.html").read_text()


def test_wandb_gets_the_leaderboard_and_figures_but_no_name(data, tmp_path):
    assert evaluate(data, "--target", "age", "--methods", "ridge", "--wandb", "--out", tmp_path / "out") == 0
    wandb.teardown()
    run = read_run(tmp_path / "out")
    assert run.summary["ridge/r2"] == pytest.approx(pd.read_csv(tmp_path / "out/scores.csv")["r2"][0])
    assert any("leaderboard" in str(name) for name in run.files)
    assert any(str(name).endswith(".png") for name in run.files)
    for private in (b"sim_sample", b"sim_donor", b"cohort.h5ad"):
        assert private not in run.outgoing
