import errno
import inspect

import pytest
import yaml

import bulkrna
from bulkrna.commands import main
from bulkrna.files import atomic_path
from bulkrna.keywords import flags_as_keywords


@pytest.mark.parametrize("name", ["evaluate", "fit", "predict", "validate", "run_experiments", "make_method"])
def test_every_keyword_is_in_the_signature_and_the_docstring(name):
    job = getattr(bulkrna, name)
    for parameter in inspect.signature(job).parameters.values():
        assert parameter.kind is not parameter.VAR_KEYWORD
        assert f"    {parameter.name}: " in job.__doc__


def test_a_typo_names_the_nearest_keyword(cohort, tmp_path, capsys):
    with pytest.raises(bulkrna.InputError, match="'permutation': the nearest is 'permutations'"):
        bulkrna.evaluate(cohort, "age", permutation=3)
    (tmp_path / "run.yaml").write_text("gene-lists: a.txt")
    assert main(["evaluate", "--config", str(tmp_path / "run.yaml")]) == 2
    assert "the nearest is 'gene_list'" in capsys.readouterr().err


def test_python_gets_keywords_but_commands_and_values_stay_as_they_are():
    message = "No '--x' for --test-size: pass --no-audit, or run `bulkrna adapt m d --out n`."
    assert flags_as_keywords(message) == (
        "No '--x' for `test_size`: pass `audit=False`, or run `bulkrna adapt m d --out n`."
    )


def test_flags_override_a_config_and_a_list_may_start_with_a_minus(cohort, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cohort.obs.iloc[:2, 0] = [-9, -99]
    cohort.write_h5ad("cohort.h5ad")
    (tmp_path / "run.yaml").write_text("{target: age, seed: 1, folds: 2, methods: [linear], report: false}")
    flags = "--seed 2 --config run.yaml --missing-codes -9,-99 --no-audit --out out"
    assert main(["evaluate", "cohort.h5ad", *flags.split()]) == 0
    config = yaml.safe_load((tmp_path / "out/config.yaml").read_text())
    assert (config["seed"], config["folds"], config["missing_codes"]) == (2, 2, ["-9", "-99"])


def test_an_option_that_no_method_reads_is_named(cohort):
    result = bulkrna.evaluate(cohort, "age", methods="ridge", members=3, audit=False)
    assert result.warnings == ["No method of this run reads --members."]


def test_a_full_disk_names_the_file_and_keeps_the_old_one(tmp_path):
    (tmp_path / "scores.csv").write_text("old")
    with (
        pytest.raises(OSError, match=r"Cannot write .*scores\.csv: No space"),
        atomic_path(tmp_path / "scores.csv"),
    ):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
