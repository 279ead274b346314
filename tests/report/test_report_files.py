import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import bulkrna
from bulkrna.errors import InputError
from bulkrna.files import is_report
from bulkrna.report.evaluation import report_of
from bulkrna.report.files import ReportFiles
from bulkrna.report.page import Report
from bulkrna.report.write import write_report

QUICK = {"methods": "ridge", "folds": 3}
TARGET = "=<b>x</b>|[y](z)"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    cohort, folder = bulkrna.simulate(90, 120), tmp_path_factory.mktemp("report")
    sick = cohort.obs.pop("diagnosis").cat.codes == 0
    cohort.obs[TARGET] = sick.map({True: "@sick\x07", False: "healthy"})
    return bulkrna.evaluate(
        cohort, TARGET, positive="@sick\x07", prevalence=0.05, out=folder, **QUICK
    ), folder


@pytest.fixture
def files(written, tmp_path):
    shutil.copytree(written[1], tmp_path, dirs_exist_ok=True)
    return ReportFiles.inside(tmp_path)


def test_every_figure_has_its_numbers(written, files):
    figures = sorted(files.figures.glob("*.svg"))
    assert len(figures) == files.page.read_text(encoding="utf-8").count("<img") > 4
    for figure in figures:
        ElementTree.parse(figure)
        assert len(pd.read_csv(figure.with_suffix(".csv")))
    roc, row = pd.read_csv(files.figures / "figure-01-roc.csv"), written[0].scores.iloc[0]
    assert roc.iloc[-1][["sensitivity", "specificity"]].tolist() == pytest.approx(
        [row.sensitivity, row.specificity]
    )
    assert f"AUROC {row.auroc:.2f}" in figures[0].read_text(encoding="utf-8")


def test_the_methods_and_the_cohorts_table_state_this_run(written, files):
    result, methods = written[0], files.methods.read_text(encoding="utf-8")
    for fact in (
        "90 simulated samples from 60 donors",
        "3-fold",
        "prevalence of 5%",
        "| 22 | The full model | open",
    ):
        assert fact in methods
    assert f"numpy {result.config['record']['versions']['numpy']}" in methods
    assert r"=\<b\>x\</b\>\|\[y\](z)" in methods
    table, obs = pd.read_csv(files.cohort, index_col=0), result.cohort.adata.obs
    women = obs["sex"][result.cohort.target.y == "@sick\x07"] == "female"
    assert table.at["sex: female", "'@sick\x07"] == f"{women.sum()} ({women.mean():.0%})"
    assert table.at["age, median (quartiles)", "All samples"].startswith(f"{obs['age'].median():.3g} (")
    assert "sim_donor" not in files.cohort.read_text(encoding="utf-8")


def test_stale_files_go_and_users_files_stay(files):
    (mine := files.figures / "mine.svg").write_text("<svg/>")
    files.check([], overwrite=False)
    write_report(files, [Report("Nothing")])
    assert list(files.figures.iterdir()) == [mine]
    assert not files.methods.exists()
    assert not files.cohort.exists()
    assert is_report(files.page)


@pytest.mark.parametrize("name", ["methods.md", "figures/figure-01-roc.svg"])
def test_an_edited_file_is_replaced_only_when_asked(files, name):
    path = files.page.parent / name
    path.write_text(path.read_text(encoding="utf-8").replace("a", "b", 1), encoding="utf-8")
    with pytest.raises(InputError, match="not as an earlier report left it"):
        files.check([], overwrite=False)
    files.check([], overwrite=True)
    with pytest.raises(InputError, match="is an input"):
        files.check([str(path)], overwrite=True)
    files.remove()
    assert path.exists()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")
def test_the_first_screen_fits_and_folded_parts_print(written, files):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(files.page.as_uri())
        page.set_viewport_size({"width": 1366, "height": 768})
        assert page.evaluate("document.querySelector('header').offsetHeight") < 768
        assert page.locator("h1").inner_text() == f"Predicting {TARGET}"
        write_report(files, [report_of(written[0]), Report("Another")])
        page.reload()
        page.set_viewport_size({"width": 360, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
        assert not page.evaluate("document.querySelector('pre').checkVisibility()")
        page.emulate_media(media="print")
        assert page.evaluate("document.querySelector('pre').checkVisibility()")


def test_a_report_compiles_nothing(tmp_path):
    code = (
        f"import sys, bulkrna; bulkrna.evaluate(bulkrna.simulate(40, 30), 'age', out=sys.argv[1], **{QUICK});"
        "assert not {'numba', 'umap', 'scanpy', 'matplotlib.pyplot'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
    assert (tmp_path / "figures/figure-01-predicted-against-actual.svg").exists()
