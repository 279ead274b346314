import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import bulkrna
from bulkrna.findings import AmongRandomSets
from bulkrna.methods.panels.signature_file import read_signature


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


@pytest.mark.parametrize(
    "text",
    [
        "gene,weight,p value\nTP53,0.5,0.01\nXIST,-2,0.2\n",
        "P.Value\tCoefficient\tSymbol\n0.01\t0.5\tTP53\n0.2\t-2\tXIST\n",
        'Gene,Description,Beta\nTP53,"p53; a guardian, #1",0.5\nXIST,,-2\n',
        'gene,weight,note\nTP53,0.5,"two\nlines"\nXIST,-2,\n',
        "weight,gene\n0.5,TP53\n-2,XIST\n",
        "0.5,TP53\n-2,XIST\n",
        "TP53,0.5,tumour protein\nXIST,-2,\n",
        "TP53 0.5\nXIST\t-2\n",
        "gene,weight\nTP53,0.5\nXIST,-2\nTotal,-1.5\n",
        "TP53;0,5\nXIST;-2\nSum:;-1,5\n",
        '"","gene","coef"\n"1","TP53",0.5\n"2","XIST",-2\n',
        "coef\tp\nTP53\t0.5\t0.01\nXIST\t-2\t0.2\n",
        "gene symbol  weight\nTP53  0.5\nXIST  -2\n",
        "Probe ID,Gene name,Symbol,logFC\n1_at,tumour protein,TP53,0.5\n2_at,X inactive,XIST,-2\n",
        "gene,direction,weight,HR\nTP53,Up-regulated,0.5,1.6\nXIST,down,-2,0.1\n",
        "Table S2. The model,,\n,,\n,Gene,Weight\n,TP53,0.5\n,XIST,-2\nFrom the training set,,\n",
    ],
)
def test_a_signature_s_columns_are_found_among_others(text, tmp_path):
    assert read_signature(written(tmp_path, text)) == {"TP53": 0.5, "XIST": -2}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("7157,2\n7503,1\n", {"7157": 2, "7503": 1}),
        ("-1,7157\n1,7503\n", {"7157": -1, "7503": 1}),
        ("gene\nTP53\nXIST\nTotal\n", {"TP53": 1, "XIST": 1}),
        ("gene\n+TP53\n-XIST\n", {"TP53": 1, "XIST": -1}),
        ("gene,description\nTP53,p53\nXIST,\n", {"TP53": 1, "XIST": 1}),
        ("gene,in TB,p\nTP53,up,0.01\nXIST,down,0.2\n", {"TP53": 1, "XIST": -1}),
    ],
)
def test_numbered_genes_lists_and_directions_are_told_apart(text, expected, tmp_path):
    assert read_signature(written(tmp_path, text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A,1,0.05\nB,2,0.01\n", "which column.*'column 2', 'column 3'"),
        ("gene,beta,coef\nA,1,2\n", "which column.*'beta', 'coef'"),
        ("gene,p value\nA,0.01\n", "which column.*'p value'"),
        ("gene,description,chromosome\nA,a kinase,7\n", "which column.*'chromosome'"),
        ("gene,HR\nA,0.5\nB,2\n", "'HR'.*is a ratio"),
        ("gene,weight,direction\nA,1,up\nB,2,down\n", "Line 3.*disagree"),
        ("gene,weight\nA,0,5\nB,1,5\n", "Line 2.*3 cells under 2 headings"),
        ("XIST,about 2\nB,1\n", "Line 1.*'about 2'"),
        ("A,up,0.5\nB,down,-2\n", "which column"),
        ("A,0.5\nB,-\n", "Line 2.*dash"),
        ('gene,weight,note\nA,1,"5 prime\nB,2,x\n', "quote opens on line 2"),
        ("A,NA\nB,1\n", "Line 1.*'NA'"),
        ("gene,weight\nA,1\n,1\n", "Line 3"),
        ("gene,weight\nA,1\nB\n", "Line 3"),
        ("", "no gene a weight"),
    ],
)
def test_a_refused_signature_is_told_the_cause(text, message, tmp_path):
    with pytest.raises(bulkrna.InputError, match=message):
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
