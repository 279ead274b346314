import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy.special import logit

import bulkrna


def test_a_panels_contributions_are_its_terms_and_leave_no_rest(diagnostic, planted, tmp_path):
    (tmp_path / "sets.gmt").write_text("rising\t-\tUP1\tUP2\tOTHER1\nunread\t-\tOTHER2\n")
    new, out = planted[:3].copy(), tmp_path / "new.csv"
    table = bulkrna.predict(diagnostic, new, explain=True, gene_sets=tmp_path / "sets.gmt", out=out)
    parts = pd.read_csv(tmp_path / "new.csv.explained.csv").pivot(index="sample", columns="gene")[
        "contribution"
    ]
    np.testing.assert_allclose(parts.sum(axis=1), logit(table["p_ill"]), atol=1e-6)
    coefficient = diagnostic.genes.set_index("gene")["coefficient"]
    logs = np.log2(planted.to_df()[coefficient.index])
    logs = logs.sub(logs.mean(axis=1), axis=0)
    np.testing.assert_allclose(parts[coefficient.index], ((logs - logs.mean()) * coefficient)[:3], atol=1e-3)
    sets = pd.read_csv(tmp_path / "new.csv.explained_sets.csv")
    np.testing.assert_allclose(sets["contribution"], parts["UP1"] + parts["UP2"], atol=1e-3)
    assert table.at[0, "why"].startswith(parts.loc["s0", coefficient.index].abs().idxmax())
    assert "Sample s2" in (tmp_path / "new.csv.explained.html").read_text(encoding="utf-8")
    bulkrna.predict(diagnostic, new, out=out)
    assert not list(tmp_path.glob("*explained*"))


def test_a_ridge_contribution_is_its_coefficient_times_the_genes_distance(planted):
    logged = AnnData(np.log2(planted.X), planted.obs, planted.var, {"unit": "log2"})
    model = bulkrna.fit(logged, "load", method="ridge", folds=2)
    terms = pd.Series(model.estimator[0].transform(logged)[0] * model.estimator[1].coef_, logged.var_names)
    effects = model.genes.set_index("gene")["effect"].head(10)
    coefficients = pd.Series(model.estimator[1].coef_, logged.var_names)
    np.testing.assert_allclose(effects, coefficients[effects.index], rtol=1e-3)
    parts = model.explain(logged[:1].copy()).set_index("gene")["contribution"]
    assert set(parts.index[1:-1]) == set(terms.abs().nlargest(10).index)
    np.testing.assert_allclose(parts[1:-1], terms[parts.index[1:-1]], atol=1e-3)
    assert parts.iloc[0] == pytest.approx(logged.obs["load"].mean(), abs=0.01)


def test_sets_of_genes_that_only_move_together_are_not_called(tmp_path):
    rng = np.random.default_rng(0)
    module_ns = rng.normal(size=(80, 40))
    adata = AnnData((8 + module_ns.repeat(10, axis=1) + rng.normal(0, 0.5, (80, 400))).astype(np.float32))
    adata.var_names, adata.obs["y"] = (
        [f"G{gene}" for gene in range(400)],
        module_ns[:, 0] + rng.normal(size=80),
    )
    lines = ["\t".join([f"m{at}", "-", *adata.var_names[10 * at : 10 * at + 10]]) for at in range(40)]
    (tmp_path / "sets.gmt").write_text("\n".join(lines))
    model = bulkrna.fit(adata, "y", method="ridge", folds=2, unit="log2", gene_sets=tmp_path / "sets.gmt")
    sets = model.gene_sets.set_index("gene_set")
    assert list(sets.index[sets["q"] < 0.05]) == ["m0"]
    assert (sets["p"] < 0.05).sum() <= 5
    assert sets.at["m0", "effect"] == pytest.approx(model.estimator[1].coef_[:10].sum(), rel=1e-3)
    assert not any("--gene-sets" in warning for warning in model.evaluation.warnings)


def test_several_targets_are_explained_in_one_table(planted, tmp_path):
    models, out = bulkrna.fit(planted, ["load", "crp"], method="panel_2", folds=2), tmp_path / "new.csv"
    table = bulkrna.predict(models, planted[:2].copy(), explain=True, out=out)
    parts = pd.read_csv(f"{out}.explained.csv").groupby(["target", "sample"], sort=False)["contribution"]
    np.testing.assert_allclose(parts.sum(), table["prediction"], atol=1e-4)
    assert models.formula.count(" = ") == 2
