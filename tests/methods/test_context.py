import joblib
import pytest

import bulkrna
from bulkrna.errors import InputError, UnavailableError


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": "sex,Age"}, "target 'age' would give itself away: take it out of `covariates`"),
        ({"covariates": ["smoker"]}, "No column 'smoker' for `covariates`"),
        ({"subgroups": "age"}, "take it out of `subgroups`"),
        ({"subgroups": "batch"}, "No column 'batch' for `subgroups`"),
        ({"gene_list": "absent.txt"}, "Cannot read genes from absent.txt"),
        ({"members": 0}, "`members` is 0"),
        ({"draw_size": "many"}, "`draw_size` is 'many'"),
        ({"cuts": [70, 35]}, "not rising"),
    ],
)
def test_a_bad_option_is_refused_before_any_fold(cohort, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        bulkrna.evaluate(cohort, "age", methods="ridge", out=tmp_path, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "task", "reason"),
    [
        ("tabflex", "regression", "serves only classification"),
        ("tabpfn_hierarchy", "classification", "serves only regression"),
        ("listed_ridge", "regression", "`gene_list`"),
        ("gene_sets_ridge", "regression", "`gene_sets`"),
        ("ridge_by_subgroup", "regression", "`subgroups`"),
    ],
)
def test_a_method_that_cannot_run_says_why(name, task, reason):
    with pytest.raises(UnavailableError, match=reason):
        bulkrna.make_method(name, task)


def test_a_gene_list_is_part_of_the_method_so_that_an_edit_makes_another_run(tmp_path):
    digests = []
    for text in ("A\nB", "A\nB\n", "A\nC"):
        (tmp_path / "genes.txt").write_text(text)
        digests.append(
            joblib.hash(bulkrna.make_method("listed_ridge", "regression", gene_list=tmp_path / "genes.txt"))
        )
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize(("name", "target"), [("tabpfn_hierarchy", "age"), ("tabpfn_vote", "diagnosis")])
def test_strategies_run_on_tabpfn_and_name_its_weights(cohort, name, target):
    result = bulkrna.evaluate(
        cohort[:, :12], target, methods=name, weights="bundled", members=2, test_size=20, audit=False
    )
    assert result.scores[["status", "weights"]].to_numpy().tolist() == [["ok", "bundled"]]
