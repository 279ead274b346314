import numpy as np

import bulkrna


def test_effects_are_a_linear_models_coefficients(clock):
    folds_mean = clock.genes.set_index("gene")["effect"].head(30)
    coefficient = dict(
        zip(clock.estimator[0].get_feature_names_out(), clock.estimator[-1].coef_, strict=True)
    )
    np.testing.assert_allclose(
        folds_mean, [coefficient[gene] for gene in folds_mean.index], rtol=0.25, atol=0.1
    )


def test_the_planted_genes_are_recovered_with_their_direction(clock, halves):
    planted = halves[0].var["age_effect"]
    strongest = planted[planted.abs().nlargest(4).index]
    found = clock.genes.head(20).set_index("gene").loc[strongest.index]
    assert found["direction"].tolist() == np.where(strongest > 0, "up", "down").tolist()
    assert (found["stability"] == 1).all()


def test_a_gene_that_the_method_never_reads_is_not_credited(halves):
    method = {"name": "ridge", "params": {"genes__n_genes": 20}}
    model = bulkrna.fit(halves[0], "age", method=method)
    assert set(model.genes["gene"].head(5)) <= set(model.estimator[0].get_feature_names_out())


def test_sex_in_blood_rests_on_xist_and_the_y_genes(shared):
    adata = bulkrna.read_cohort(shared / "cohorts/age_blood.h5ad")[::3].copy()
    del adata.obs["study"], adata.obs["lab"]
    top = bulkrna.fit(adata, "sex", method="ridge", folds=2).genes.head(25).set_index("symbol")["class"]
    assert top[["XIST", "RPS4Y1", "KDM5D", "DDX3Y"]].tolist() == ["female", "male", "male", "male"]
