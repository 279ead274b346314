import numpy as np
import pandas as pd
import pytest

import bulkrna
from bulkrna.errors import InputError


@pytest.fixture(scope="module")
def labs():
    """Three studies, each of which reports every gene with a bias of its own."""
    adata = bulkrna.simulate(300, 300, n_tissues=1, n_studies=3, seed=4)
    bias_sg = np.random.default_rng(0).lognormal(0, 0.6, (3, adata.n_vars))
    adata.X = (adata.X * bias_sg[adata.obs["study"].cat.codes]).round().astype(np.float32)
    return adata


def evaluate(adata, **options):
    return bulkrna.evaluate(adata, "age", **{"methods": "ridge", "folds": "study", "audit": False} | options)


def test_adapting_is_that_of_a_saved_model_and_every_output_says_so(labs):
    result = evaluate(labs, adapt=True, audit=True)
    held_out = (labs.obs["study"] == "sim_study_1").to_numpy()
    model = bulkrna.fit(labs[~held_out], "age", method="ridge").adapt(labs[held_out])
    expected = model.predict(labs[held_out])["prediction"]
    np.testing.assert_allclose(result.predictions["prediction"][held_out].clip(0), expected, atol=0.05)
    assert result.scores.loc[0, "scoring"] == "mean over study after adapting"
    assert "adapted to without its labels" in result.verdict[0]
    table = next(each.table for each in result.sections if "adapting" in each.title).set_index("Group")
    assert table.loc["Mean", "MAE, adapted"] == pytest.approx(result.scores.loc[0, "mae"])
    assert table.loc["Mean", "MAE"] == pytest.approx(evaluate(labs).scores.loc[0, "mae"])
    assert table.loc["Mean", "MAE, adapted"] < table.loc["Mean", "MAE"]
    assert any(sentence.startswith("Adapting to each held-out study") for sentence in model.card.verdict)


@pytest.mark.parametrize("options", [{"adapt": True}, {"adapt_labels": 10}])
def test_no_scored_label_reaches_its_own_study(labs, options):
    before = evaluate(labs, **options).predictions.query("fold == 'sim_study_1'")
    n_donors = labs.obs.query("study == 'sim_study_1'")["donor"].nunique()
    assert labs.obs.loc[before["sample"], "donor"].nunique() == n_donors - options.get("adapt_labels", 0)
    changed = labs.copy()
    changed.obs.loc[before["sample"], "age"] += 30
    after = evaluate(changed, **options).predictions.query("fold == 'sim_study_1'")
    pd.testing.assert_series_equal(after["prediction"], before["prediction"])


def test_a_folder_does_not_mix_adapted_and_plain_folds(labs, tmp_path):
    evaluate(labs, out=tmp_path, report=False)
    with pytest.raises(InputError, match="a different run"):
        evaluate(labs, out=tmp_path, report=False, adapt=True)


def test_adapting_needs_studies_held_out(labs):
    with pytest.raises(InputError, match="whole labs or studies"):
        evaluate(labs, folds=5, adapt=True)
