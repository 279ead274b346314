import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import bulkrna
from bulkrna.findings import AmongRandomSets
from bulkrna.methods.panels.signature import read_signature


def written(tmp_path, text):
    (path := tmp_path / "published.txt").write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize(
    "text",
    [
        "gene,weight\nA,1\nB,-1\n",
        "A\tup\nB\tDown # a comment\n",
        "+A\n−B\n",
        "A +\n\nB -\n",
        'marker;beta\n"(Intercept)";0,3\n"A";1,0\n"B";-1,0\nC;0\n',
    ],
)
def test_signatures_are_read_as_people_write_them(text, tmp_path):
    assert read_signature(written(tmp_path, text)) == {"A": 1, "B": -1}


@pytest.mark.parametrize("text", ["A,1\nB\n", "A,1\nB,big\n", "A,1,0.05\n", "A,1\nA,2\n", "gene,weight\n"])
def test_a_doubtful_signature_is_refused(text, tmp_path):
    with pytest.raises(bulkrna.InputError, match="published"):
        read_signature(written(tmp_path, text))


def test_a_signature_is_scored_as_it_stands_and_can_be_the_baseline(planted, tmp_path):
    path = written(tmp_path, "UP1 +\nUP2 +\nDOWN -\nABSENT -\n")
    options = {"positive": "ill", "methods": "ridge", "folds": 2, "audit": False}
    result = bulkrna.evaluate(
        planted, "state", signature=path, baseline="published", panel="2,4", out=tmp_path / "out", **options
    )
    logs = np.log2(planted.to_df())
    by_hand = roc_auc_score(planted.obs["state"] == "ill", (logs["UP1"] + logs["UP2"]) / 2 - logs["DOWN"])
    (found,) = (each for each in result.findings if isinstance(each, AmongRandomSets))
    assert found.score == pytest.approx(by_hand, abs=1e-3)
    assert (found.highest_in, found.lacking) == ("ill", ["ABSENT"])
    assert found.p < 0.02
    scores = result.scores.set_index("method")
    assert set(scores.index) == {"ridge", "signature", "panel_2", "panel_4"}
    np.testing.assert_allclose(scores["gain"], scores["auroc"] - scores.at["signature", "auroc"])
    assert f"{scores.at['panel_2', 'auroc']:.2f} with 2" in str(result)
    assert "differences from signature" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_unrelated_genes_are_no_better_than_random_ones(planted, tmp_path):
    options = {"event": "died", "methods": "signature", "folds": 2, "audit": False}
    result = bulkrna.evaluate(planted, "months", signature=written(tmp_path, "OTHER1\nOTHER2"), **options)
    assert "not clearly better than they are" in str(result)


def test_a_column_can_be_the_baseline_but_the_target_cannot(planted):
    result = bulkrna.evaluate(planted, "load", methods="ridge", baseline="CRP", audit=False)
    scores = result.scores.set_index("method")
    assert scores.at["crp", "r2"] == pytest.approx(
        planted.obs["crp"].corr(planted.obs["load"]) ** 2, abs=0.05
    )
    assert scores.at["ridge", "gain"] == pytest.approx(scores.at["ridge", "r2"] - scores.at["crp", "r2"])
    for name, message in {"load": "give itself away", "nothing": "no method, signature or column"}.items():
        with pytest.raises(bulkrna.InputError, match=message):
            bulkrna.evaluate(planted, "load", methods="ridge", baseline=name)
