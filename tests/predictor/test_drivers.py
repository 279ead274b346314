import numpy as np

import bulkrna


def test_effects_are_a_linear_models_coefficients(clock):
    effects = clock.genes.set_index("gene")["effect"].head(30)
    coefficient = dict(
        zip(clock.estimator[0].get_feature_names_out(), clock.estimator[-1].coef_, strict=True)
    )
    np.testing.assert_allclose(effects, [coefficient[gene] for gene in effects.index], rtol=0.2)


def test_the_planted_genes_are_recovered_with_their_direction(clock, halves):
    planted = halves[0].var["age_effect"]
    strongest = planted[planted.abs().nlargest(4).index]
    found = clock.genes.head(20).set_index("gene").loc[strongest.index]
    assert found["direction"].tolist() == np.where(strongest > 0, "up", "down").tolist()
    assert (found["stability"] == 1).all()


def test_a_gene_that_the_method_never_reads_is_not_credited(halves):
    method = {"name": "ridge", "params": {"genes__n_genes": 20}}
    model = bulkrna.fit(halves[0], "age", method=method)
    assert set(model.genes["gene"]) <= set(model.estimator[0].get_feature_names_out())


def test_a_model_on_three_listed_genes_lists_those_three(halves, tmp_path):
    three = halves[0].var["age_effect"].abs().nlargest(3).index
    (tmp_path / "genes.txt").write_text("\n".join(three))
    model = bulkrna.fit(halves[0], "age", method="listed_ridge", gene_list=tmp_path / "genes.txt", folds=2)
    assert sorted(model.genes["gene"]) == sorted(three)
    assert (model.genes["stability"] == 1).all()


def test_sex_in_blood_rests_on_xist_and_the_y_genes(shared):
    adata = bulkrna.read_cohort(shared / "cohorts/age_blood.h5ad")[::3].copy()
    del adata.obs["study"], adata.obs["lab"]
    top = bulkrna.fit(adata, "sex", method="ridge", folds=2).genes.head(25).set_index("symbol")["class"]
    assert top[["XIST", "RPS4Y1", "KDM5D", "DDX3Y"]].tolist() == ["female", "male", "male", "male"]
