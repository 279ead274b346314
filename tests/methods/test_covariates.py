import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import bulkrna
from bulkrna.features.covariates import ClinicalFeatures


@pytest.fixture(scope="module")
def clinic():
    """A risk that is the sum of an age, which genes see, and of smoking, which they do not."""
    adata, rng = bulkrna.simulate(240, 200, 1, 1), np.random.default_rng(0)
    smoking = rng.normal(size=240)[adata.obs["donor"].cat.codes]
    adata.obs = adata.obs[["donor"]].assign(
        risk=adata.obs["age"] / 20 + smoking, smoking=np.where(rng.random(240) < 0.1, np.nan, smoking)
    )
    return adata


def test_both_sources_beat_either_and_the_verdict_gives_the_paired_gain(clinic):
    result = bulkrna.evaluate(clinic, "risk", covariates="smoking", methods="ridge", folds=3)
    r2 = result.scores.set_index("method")["r2"]
    assert r2["ridge"] > 0.1 + max(r2["clinical_only"], r2["ridge_genes_only"])
    plain = bulkrna.evaluate(clinic, "risk", methods="ridge", folds=3, audit=False)
    assert r2["ridge_genes_only"] == plain.scores.loc[0, "r2"]
    assert "uses smoking beside the genes" in result.verdict[1]
    assert f"is {r2['ridge'] - r2['clinical_only']:+.3f}" in result.verdict[1]


def test_genes_that_know_nothing_do_not_spoil_the_covariates(clinic):
    adata = clinic.copy()
    adata.obs["outcome"] = adata.obs["smoking"].fillna(0) + np.random.default_rng(1).normal(size=240)
    result = bulkrna.evaluate(adata, "outcome", covariates="smoking", methods="pca_ridge", audit=False)
    r2 = result.scores.set_index("method")["r2"]
    assert r2["pca_ridge"] > r2["clinical_only"] - 0.01
    assert "not shown to add anything" in result.verdict[1]


def test_a_covariate_that_gives_the_label_away_is_named(cohort):
    cohort.obs["subtype"] = "kind of " + cohort.obs["diagnosis"].astype(str)
    result = bulkrna.evaluate(
        cohort, "diagnosis", covariates="subtype", methods="linear", folds=2, study="none"
    )
    assert "(subtype) all but give the target away" in result.warnings[0]


def test_a_saved_model_asks_for_its_covariates_again(clinic, tmp_path):
    bulkrna.fit(clinic, "risk", covariates="smoking", method="ridge", folds=2).save(tmp_path / "model")
    model, new = bulkrna.load_model(tmp_path / "model"), clinic[:2].copy()
    new.X[1], new.obs["smoking"] = new.X[0], [0, 1]
    assert np.diff(model.predict(new)["prediction"]).item() == pytest.approx(1, abs=0.2)
    with pytest.raises(bulkrna.InputError, match="'smoking'"):
        bulkrna.predict(model, new.to_df())


def test_a_missing_value_is_the_mean_and_a_stage_keeps_its_order():
    obs = pd.DataFrame({"stage": ["IV", "I", "III", "II", None]}, index=list("abcde"))
    coded = ClinicalFeatures(["stage"]).fit_transform(AnnData(np.ones((5, 1)), obs))
    assert np.argsort(coded[:4, 0]).tolist() == [1, 3, 2, 0]
    assert not coded[4].any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"stage": "Stage IVA"}, "'stage iva', but the model knows"),
        ({"years": 999}, "far outside the training"),
    ],
)
def test_a_covariate_that_would_be_misread_at_prediction_is_refused(clinic, change, message):
    adata, code = clinic[:90].copy(), clinic.obs["donor"].cat.codes.to_numpy()[:90]
    adata.obs = adata.obs.assign(
        stage=np.take(["Stage I", "Stage II", "Stage IV", "Stage X"], code % 4), years=40 + code % 31
    )
    model = bulkrna.fit(adata, "risk", covariates="stage,years", method="linear", folds=2)
    assert len(model.predict(adata)) == 90
    adata.obs = adata.obs.assign(**change)
    with pytest.raises(bulkrna.InputError, match=message):
        model.predict(adata)
