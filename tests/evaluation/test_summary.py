import anndata
import numpy as np
import pytest
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error, r2_score, roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import bulkrna
from bulkrna.cohort.matrix import take_rows


def test_scores_pool_what_scikit_learn_predicts_on_the_same_folds(cohort):
    splits = list(GroupKFold(3).split(cohort.X, groups=cohort.obs["donor"]))
    cohort.obs["fold"] = sum(index * np.isin(range(90), test) for index, (_, test) in enumerate(splits))
    result = bulkrna.evaluate(cohort, "age", folds="fold", methods="pca_linear")
    for X in (cohort, cohort.to_df(), cohort.X):
        expected = cross_val_predict(
            bulkrna.make_method("pca_linear", "regression"), X, cohort.obs["age"], cv=splits
        )
        np.testing.assert_allclose(result.predictions["prediction"], expected, atol=1e-2)
    row = result.scores.iloc[0]
    assert row["r2"] == pytest.approx(r2_score(cohort.obs["age"], expected), abs=1e-4)
    assert row["mae_low"] < row["mae"] < row["mae_high"]
    assert (row["scoring"], row["weights"]) == ("pooled", "none")


def test_repeating_each_donor_does_not_narrow_the_interval():
    adata = bulkrna.simulate(60, 60)
    adata.obs["fold"] = adata.obs["donor"].cat.codes % 3
    repeated = take_rows(adata, np.arange(60))[np.repeat(np.arange(60), 6)].copy()
    repeated.obs_names_make_unique()
    once, six_times = (
        bulkrna.evaluate(a, "age", folds="fold", methods="linear").scores for a in (adata, repeated)
    )
    assert (six_times["mae_high"] - six_times["mae_low"])[0] > 0.8 * (once["mae_high"] - once["mae_low"])[0]


def test_paired_differences_are_from_ridge(cohort):
    scores = bulkrna.evaluate(cohort, "age", methods="metadata_only,ridge").scores.set_index("method")
    assert list(scores.index) == ["ridge", "metadata_only"]
    assert scores.loc["metadata_only", "gain"] == pytest.approx(scores["r2"].diff().iloc[1])
    assert scores.loc["metadata_only", "gain_high"] < 0
    assert scores.loc["ridge", ["gain_low", "gain_high"]].tolist() == [0, 0]


def test_held_out_studies_are_scored_one_by_one(cohort):
    result = bulkrna.evaluate(cohort, "age", folds="study", methods="ridge")
    each = [
        mean_absolute_error(rows["truth"], rows["prediction"])
        for _, rows in result.predictions.groupby("fold")
    ]
    assert result.by_group["mae"].tolist() == pytest.approx(each)
    assert result.scores.loc[0, "mae"] == pytest.approx(np.mean(each))
    assert result.scores.loc[0, "scoring"] == "mean over study"
    assert str(result).index("sim_study_1") < str(result).index("Method")


def test_a_study_may_lack_a_class_or_be_the_only_one_with_it(cohort):
    obs = cohort.obs
    first = obs["study"] == "sim_study_1"
    adata = cohort[(obs["diagnosis"] != "disease_b") | first].copy()
    adata = adata[(adata.obs["study"] != "sim_study_2") | (adata.obs["diagnosis"] == "control")].copy()
    result = bulkrna.evaluate(adata, "diagnosis", folds="study", methods="ridge")
    by_study = dict(list(result.predictions.groupby("fold")))
    assert (by_study["sim_study_1"]["p_disease_b"] == 0).all()
    third = by_study["sim_study_3"]
    expected = np.mean(
        [roc_auc_score(third["truth"] == name, third[f"p_{name}"]) for name in ("control", "disease_a")]
    )
    auroc = result.by_group.set_index("group")["auroc"]
    assert auroc["sim_study_3"] == pytest.approx(expected)
    assert np.isnan(auroc["sim_study_2"])
    assert result.scores.loc[0, "auroc"] == pytest.approx(auroc.mean())


def test_scores_can_be_drawn_against_the_number_of_labelled_samples(cohort):
    result = bulkrna.evaluate(cohort, "age", methods="ridge", labelled=[12, 60])
    curve = result.sections[0].table.set_index("labelled samples")["R²"]
    assert curve[12] < curve[60]
    assert result.ranked["method"].tolist() == ["ridge"]
    with pytest.raises(bulkrna.InputError, match="training samples"):
        bulkrna.evaluate(cohort, "age", methods="ridge", labelled=[1000])


@pytest.mark.parametrize(
    ("name", "method", "metric", "least"),
    [
        ("ibd_rectum", "ridge", "auroc", 0.87),
        ("age_blood", "ridge", "r2", 0.74),
        ("ibd_rectum", "tabpfn", "auroc", 0.78),
    ],
)
def test_real_cohorts_reach_their_floors(shared, name, method, metric, least):
    adata = anndata.read_h5ad(shared / f"cohorts/{name}.h5ad")
    result = bulkrna.evaluate(
        adata, adata.uns["target"], folds="fold", methods=method, weights="bundled", audit=False
    )
    assert result.scores.loc[0, metric] >= least


@pytest.mark.parametrize("positive", [None, "1"])
def test_classes_may_be_numbers(cohort, positive):
    # Guards against scikit-learn reading the label "1" as a number when it weighs classes.
    cohort.obs["code"] = cohort.obs["diagnosis"].cat.codes
    methods = "ridge,elastic_net,linear,metadata_only"
    result = bulkrna.evaluate(cohort, "code", methods=methods, positive=positive, folds=2, audit=False)
    assert result.failed == []
    cohort.obs["code"] = "class " + cohort.obs["code"].astype(str)
    positive = positive and f"class {positive}"
    named = bulkrna.evaluate(cohort, "code", methods=methods, positive=positive, folds=2, audit=False)
    assert result.scores["auroc"].tolist() == named.scores["auroc"].tolist()


def test_always_naming_the_commonest_class_is_chance_in_held_out_studies(cohort):
    cohort.obs["label"] = np.where(cohort.obs["study"].cat.codes < 2, cohort.obs["sex"], "male")
    result = bulkrna.evaluate(cohort, "label", methods={"constant": DummyClassifier()}, folds="study")
    assert result.scores.loc[0, "balanced_accuracy"] == 0.5


def test_a_plain_pipeline_gets_normalised_genes(cohort):
    mine = make_pipeline(FunctionTransformer(lambda x: x), LinearRegression())
    scores = bulkrna.evaluate(cohort, "age", methods={"mine": mine, "linear": "linear"}, audit=False).scores
    assert scores.loc[0, "r2"] == scores.loc[1, "r2"]


def test_a_group_that_splits_donors_is_not_said_to_score_new_donors(cohort):
    cohort.obs["plate"] = np.arange(90) % 10
    result = bulkrna.evaluate(cohort, "age", methods="ridge", group="plate")
    assert "donors span folds" in result.warnings[0]
    assert "not new donors" in result.verdict[0]


def test_a_claim_about_new_studies_carries_how_studies_differ():
    for n_studies in (3, 6):
        adata = bulkrna.simulate(300, 100, 1, n_studies)
        adata.obs["age"] += 25 * (adata.obs["study"] == "sim_study_1")
        result = bulkrna.evaluate(adata, "age", folds="study", methods="ridge", audit=False)
        each, interval = result.by_group["mae"], result.scores.loc[0, ["mae_low", "mae_high"]].tolist()
        over_studies = stats.t.interval(0.95, n_studies - 1, each.mean(), stats.sem(each))
        assert interval == pytest.approx([each.min(), each.max()] if n_studies == 3 else over_studies)
        assert f"between {each.min():.2f} and {each.max():.2f} in the {n_studies}" in result.verdict[0]


def test_a_perfect_record_on_few_samples_keeps_its_doubt():
    adata = bulkrna.simulate(34, 40, 1, 1)
    adata.obs = adata.obs[[]].assign(label=["ill", "well"] * 17)
    adata.X[::2, :10] = adata.X[::2, :10] * 50 + 500
    row = bulkrna.evaluate(adata, "label", positive="ill", methods="ridge", audit=False).scores.iloc[0]
    assert (row["sensitivity"], row["auroc"]) == (1, 1)
    assert row["sensitivity_low"] == pytest.approx(stats.binomtest(17, 17).proportion_ci(method="wilson").low)
    assert row["auroc_low"] < 0.95


def test_a_study_that_is_all_called_positive_is_named_despite_its_auroc():
    adata = bulkrna.simulate(240, 100, 1)
    adata.obs["ill"] = ill = adata.obs["donor"].cat.codes % 2 == 0
    shifted = adata.obs["study"] == "sim_study_2"
    adata.X = np.log1p(adata.X).astype("float32")
    adata.X[:, :15] += (2 * ill + 3 * shifted).to_numpy()[:, None]
    result = bulkrna.evaluate(
        adata, "ill", positive="True", unit="ln", methods="ridge", folds="study", audit=False
    )
    assert result.scores.loc[0, "auroc"] > 0.8
    assert "in sim_study_2 every sample is called True, so specificity is 0.00" in result.wording.doubts[0]


def test_a_result_shows_itself_in_a_notebook_with_labels_as_text(cohort):
    cohort.obs["<b>age"] = cohort.obs.pop("age")
    page = bulkrna.evaluate(cohort, "<b>age", methods="ridge", audit=False)._repr_html_()
    assert "<td>ridge</td>" in page
    assert "predicts &lt;b&gt;age" in page
