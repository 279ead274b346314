import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy.special import logit, softmax

import bulkrna
from bulkrna.cohort.units import infer_unit


def by_hand(model, values):
    """Work the printed formula, as a reader would."""
    *lines, _ = (line.partition("#")[0] for line in model.formula.splitlines())
    sums = "".join(line if line.startswith(" ") else "\n" + line.partition("=")[2] for line in lines)
    names = {"log2": np.log2, "Ct": lambda cycles: cycles, **values.astype(float)}
    return np.column_stack([eval(each.strip(), names) for each in sums.strip().splitlines()])


def test_the_planted_genes_are_chosen_and_their_formula_is_the_model(diagnostic, planted):
    genes = diagnostic.genes.set_index("gene")
    assert genes["direction"].to_dict() == {"UP1": "up in ill", "UP2": "up in ill", "DOWN": "down in ill"}
    assert (genes["stability"] == 1).all()
    assert abs(genes["coefficient"].sum()) < 1e-9
    expected = logit(diagnostic.predict(planted)["p_ill"])
    usual = np.abs(expected) < 8
    np.testing.assert_allclose(by_hand(diagnostic, planted.to_df())[usual, 0], expected[usual], atol=1e-3)


def test_a_file_of_its_genes_alone_gives_the_same_answers_at_any_depth(diagnostic, planted, tmp_path):
    whole = planted.copy()
    whole.X[0, 0] = 0
    diagnostic.save(tmp_path / "model")
    few = whole.to_df()[["DOWN", "UP2", "UP1"]]
    (few * 7).T.astype(int).to_csv(tmp_path / "few.csv")
    answers = bulkrna.predict(tmp_path / "model", tmp_path / "few.csv")
    pd.testing.assert_frame_equal(answers, diagnostic.predict(whole), atol=1e-6)
    assert sorted(diagnostic.expression.genes) == sorted(few)
    with pytest.raises(bulkrna.InputError, match="lacks 'UP2'"):
        diagnostic.predict(planted[:, planted.var_names != "UP2"].copy())


def test_cycles_are_recognised_and_refused_until_adapted(diagnostic, planted):
    shift = np.random.default_rng(0).uniform(-1, 1, (planted.n_obs, 1))
    cycles = [36.5, 33.2, 38.1] - np.log2(planted.to_df()[["UP1", "UP2", "DOWN"]]) + shift
    assert infer_unit(cycles.to_numpy()) == "ct"
    with pytest.raises(bulkrna.InputError, match=r"ct cannot be converted.*adapt"):
        bulkrna.predict(diagnostic, cycles)
    adapted = bulkrna.predict(diagnostic.adapt(cycles), cycles)
    assert np.std(logit(adapted["p_ill"]) - logit(diagnostic.predict(planted)["p_ill"])) < 0.05


def test_a_panel_trained_on_cycles_has_a_formula_in_cycles(planted):
    cycles = AnnData(36 - np.log2(planted.X), planted.obs, planted.var)
    model = bulkrna.fit(cycles, "load", method="panel_3", folds=2)
    assert model.genes.set_index("gene").at["DOWN", "direction"] == "down"
    assert model.genes.set_index("gene").at["DOWN", "coefficient"] > 0
    expected = bulkrna.predict(model, cycles)["prediction"]
    np.testing.assert_allclose(by_hand(model, cycles.to_df())[:, 0], expected, atol=1e-2)
    (twin,) = model.genes[model.genes["gene"].isin(["UP1", "TWIN"])].itertuples()
    assert {twin.gene, twin.stand_ins.split()[0]} == {"UP1", "TWIN"}


@pytest.mark.parametrize(
    "target", [{"target": "kind"}, {"target": "stage"}, {"target": "months", "event": "died"}]
)
def test_every_task_gets_a_panel_whose_explanations_add_up(planted, target, tmp_path):
    bulkrna.fit(planted, **target, method="panel_4", folds=2).save(tmp_path / "model")
    model, new = bulkrna.load_model(tmp_path / "model"), planted[:8].copy()
    assert len(model.genes) == 4
    assert "DOWN" in set(model.genes["gene"])
    table, worked = model.predict(new), by_hand(model, new.to_df())
    sums = model.explain(new).groupby("sample", sort=False)["contribution"].sum()
    if target["target"] == "kind":
        np.testing.assert_allclose(softmax(worked, axis=1), table.filter(like="p_"), atol=1e-3)
        np.testing.assert_allclose(sums, logit(table.filter(like="p_").max(axis=1)), atol=1e-5)
    elif target["target"] == "stage":
        assert (np.argsort(worked[:, 0]) == np.argsort(table["expected"])).all()
        np.testing.assert_allclose(sums, table["expected"], atol=1e-5)
    else:
        np.testing.assert_allclose(worked[:, 0], table["prediction"], atol=1e-3)
        np.testing.assert_allclose(sums, table["prediction"], atol=1e-5)


def test_with_covariates_the_formula_is_the_genes_part(planted):
    model = bulkrna.fit(planted, "load", method="panel_3", covariates="crp", folds=2)
    inner = model.estimator.estimator_.predict(planted)
    np.testing.assert_allclose(by_hand(model, planted.to_df())[:, 0], inner, atol=1e-2)
    assert "A further model" in model.formula


def test_genes_can_be_forced_in_and_out(planted):
    method = bulkrna.make_method("panel_3", "regression", panel_include="other5", panel_exclude="UP1,TWIN")
    assert set(method.fit(planted, planted.obs["load"])[0].genes_) == {"OTHER5", "UP2", "DOWN"}
    with pytest.raises(bulkrna.InputError, match="no gene 'ABSENT'"):
        bulkrna.evaluate(planted, "load", methods="panel_3", panel_include="ABSENT")
    with pytest.raises(bulkrna.InputError, match="from 2 to"):
        bulkrna.evaluate(planted, "load", methods="panel_1")


def test_faint_and_non_coding_genes_give_way(planted):
    adata = planted.copy()
    adata.X[:, 1] /= 1e5
    adata.var_names = ["MALAT1", "GBP5", "KLF2", "DUSP3", *adata.var_names[4:]]
    chosen = set(bulkrna.make_method("panel_4", "regression").fit(adata, adata.obs["load"])[0].genes_)
    assert chosen & {"MALAT1", "GBP5", "KLF2", "DUSP3"} == {"KLF2", "DUSP3"}


def test_selection_on_noise_earns_neither_a_score_nor_confidence():
    rng = np.random.default_rng(1)
    adata = AnnData(rng.normal(8, 1, (80, 1500)).astype(np.float32), uns={"unit": "log2"})
    adata.obs["noise"] = rng.normal(size=80)
    result = bulkrna.evaluate(adata, "noise", methods="panel_10", audit=False)
    assert -0.25 < result.scores.at[0, "r2"] < 0.05
