from pathlib import Path

import pandas as pd
import pytest
import yaml

import bulkrna
from bulkrna.commands import main
from bulkrna.errors import InputError
from bulkrna.methods.context import MethodContext
from bulkrna.options import MethodOptions
from bulkrna.paper.run import run_experiments
from bulkrna.paper.spec import read_experiments, specs_to_run
from bulkrna.tasks import task_named

CONFIGS = Path(__file__).parents[2] / "configs" / "paper"
EXPERIMENTS = yaml.safe_load("""
- name: limited
  max_rows: draw_size
  methods: [{name: ridge, authors: R² 0.987}, variable_ridge]
- name: curve
  gene_counts: [5, 500]
  methods: [variable_ridge]
- name: adapted
  methods: [ridge, ridge_ensemble, ridge_vote, ridge_by_tissue, {name: bulkformer_ridge, optional: true}]
""")
SMALL = {"folds": 2, "members": 2, "draw_size": 30, "min_subgroup": 5, "audit": False}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A folder with a cohort, a config, and the results of running it."""
    folder = tmp_path_factory.mktemp("experiments")
    bulkrna.simulate(90, 120).write_h5ad(folder / "cohort.h5ad")
    config = SMALL | {"target": "age", "authors_data": "their <b>mice", "experiments": EXPERIMENTS}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    assert (
        main(
            [
                "evaluate",
                "--config",
                f"{folder}/config.yaml",
                f"{folder}/cohort.h5ad",
                "--out",
                f"{folder}/out",
            ]
        )
        == 0
    )
    return folder


def test_each_protocol_scores_as_a_plain_evaluation_does(finished, cohort):
    scores = (
        pd.read_csv(finished / "out/scores.csv")
        .set_index(["protocol", "experiment", "method"])["r2"]
        .to_dict()
    )
    methods = ["ridge", {"name": "limited", "method": "ridge", "max_rows": 30}]
    for protocol, group in {"paper": "none", "grouped": None}.items():
        alone = bulkrna.evaluate(cohort, "age", methods=methods, group=group, **SMALL).scores.set_index(
            "method"
        )
        assert scores[protocol, "adapted", "ridge"] == pytest.approx(alone.at["ridge", "r2"])
        assert scores[protocol, "limited", "ridge"] == pytest.approx(alone.at["limited", "r2"])
    assert scores["paper", "adapted", "ridge"] != scores["grouped", "adapted", "ridge"]


def test_an_estimator_that_appears_twice_is_fitted_once(finished):
    scores = pd.read_csv(finished / "out/scores.csv").query("protocol == 'grouped'")
    assert scores.set_index("method").at["ridge_vote", "fitted_as"] == "ridge_ensemble"
    assert scores["genes"].dropna().tolist() == [5, 120]
    assert len(list(finished.glob("out/grouped/folds/*"))) == 2 * 7


def test_the_report_shows_both_protocols_and_marks_the_authors_scores(finished):
    page = (finished / "out/report.html").read_text()
    for text in [
        "<th>R², paper&#39;s protocol</th><th>R², grouped</th>",
        "<th>The authors&#39; score, on other data (their &lt;b&gt;mice)</th>",
        "They are not scores on these data",
        "not run: Needs BulkFormer",
        "ridge_ensemble: the score after each member",
        "samples fell back",
        "These data are simulated",
    ]:
        assert text in page


def test_the_saved_config_resumes_the_run_and_another_run_is_refused(finished, capsys):
    def files(pattern):
        return {path: path.stat().st_mtime_ns for path in finished.glob(pattern)}

    again = ["evaluate", "--config", f"{finished}/out/config.yaml", "--out", f"{finished}/out"]
    before = files("out/**/*.*")
    for change in (["--members", "3"], ["--seed", "1"]):
        assert main([*again, *change]) == 2
    with pytest.raises(InputError, match="a different run"):
        bulkrna.evaluate(finished / "cohort.h5ad", "age", methods="ridge", folds=2, out=finished / "out")
    assert files("out/**/*.*") == before
    folds = files("out/*/folds/*")
    assert main(again) == 0
    assert files("out/*/folds/*") == folds and "ridge_by_tissue" in capsys.readouterr().out


def test_experiments_never_overwrite_a_plain_run(cohort, tmp_path):
    bulkrna.evaluate(cohort, "age", methods="ridge", out=tmp_path, report=False, **SMALL)
    with pytest.raises(InputError, match="a different run"):
        run_experiments(cohort, "age", EXPERIMENTS, out=tmp_path, **SMALL)


def test_one_protocol_is_run_if_no_donor_repeats_and_skipped_methods_say_so(cohort):
    del cohort.obs["donor"]
    findings = run_experiments(cohort, "age", EXPERIMENTS, methods="limited", skip="variable_ridge", **SMALL)
    assert list(findings.evaluations) == ["both"]
    assert findings.main.scores["method"].tolist() == ["ridge"] and not findings.failed
    assert set(findings.scores["note"].iloc[1:]) == {"Left out of this run."}


@pytest.mark.parametrize(
    ("experiments", "options", "message"),
    [
        ([{"name": "a"}], {}, "needs a name and methods"),
        ([{"name": "a", "methods": ["ridge"]}] * 2, {}, "Two experiments"),
        ([{"name": "a", "methods": ["ridge"], "max_rows": "all"}], {}, "max_rows is 'all'"),
        ([{"name": "a", "methods": ["rigde"]}], {}, "Unknown method 'rigde'"),
        (EXPERIMENTS, {"skip": "lasso"}, "no method or experiment 'lasso'"),
        (EXPERIMENTS, {"protocols": "random"}, "Unknown protocols 'random'"),
    ],
)
def test_a_bad_config_is_refused(cohort, experiments, options, message):
    with pytest.raises(InputError, match=message):
        run_experiments(cohort, "age", experiments, **options)


@pytest.mark.parametrize(("name", "task"), [("age", "regression"), ("ibd", "classification")])
def test_the_paper_configs_hold_phase_one_to_its_limits_and_share_naive_tabpfn(name, task):
    listed = yaml.safe_load((CONFIGS / f"{name}.yaml").read_text())["experiments"]
    experiments = read_experiments(
        listed, MethodContext(task_named(task), MethodOptions(weights="bundled")), (57_873, 10_000)
    )
    assert {row.spec.max_rows for row in experiments[0].rows} == {10_000}
    naive = [
        row for each in experiments for row in each.rows if row.name == "tabpfn" and row.genes in (None, 500)
    ]
    assert [row.spec.name for row in naive] == ["tabpfn"] * 5
    assert ("tabpfn_vote" in [choice.name for choice in specs_to_run(experiments)]) == (name == "ibd")


def test_an_encoder_is_shown_beside_its_controls(cohort, tmp_path):
    cohort.obsm["X_mgm"] = cohort.X[:, :6] ** 0.5
    cohort.write_h5ad(tmp_path / "embeddings.h5ad")
    listed = [{"name": "a", "methods": ["encoder_ridge"]}]
    findings = run_experiments(cohort, "age", listed, encoder=tmp_path / "embeddings.h5ad", **SMALL)
    assert set(findings.scores.query("experiment == 'encoder'")["method"]) == {"pca_ridge", "ridge"}
    assert abs(findings.embedding.X - cohort.obsm["X_mgm"]).max() < 1e-3
