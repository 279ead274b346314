import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy.stats import zscore
from sklearn.feature_selection import f_classif, r_regression
from sklearn.metrics import mutual_info_score

import bulkrna
from bulkrna.errors import InputError
from bulkrna.features import links
from bulkrna.features.gene_lists import read_gene_list, read_gene_sets
from bulkrna.features.gene_sets import GeneSetScores
from bulkrna.features.selection import LinkedGenes, ListedGenes, RandomGenes, RankedGenes
from bulkrna.tasks import task_named


def logged(**genes):
    return AnnData(pd.DataFrame(genes).rename(index=str), uns={"unit": "ln"})


@pytest.fixture
def noise(monkeypatch):
    monkeypatch.setattr(links, "CHUNK_VALUES", 400)  # several chunks
    return np.random.default_rng(0).normal(size=(80, 12))


def test_correlations_agree_with_scikit_learn(noise):
    y, classes = noise[:, 0] - noise[:, 1], np.resize(["a", "b", "c"], 80)
    np.testing.assert_allclose(
        links.correlation(noise, y, task_named("regression")), np.abs(r_regression(noise, y))
    )
    share = links.correlation(noise, classes, task_named("classification")) ** 2
    np.testing.assert_allclose(share / (1 - share) * 77 / 2, f_classif(noise, classes)[0])


def test_mutual_information_agrees_with_scikit_learn_on_quartiles(noise):
    y, quartile = noise[:, 0] ** 2, lambda values: pd.qcut(values, 4, labels=False)
    expected = [mutual_info_score(quartile(y), quartile(gene)) for gene in noise.T]
    np.testing.assert_allclose(
        links.mutual_information(noise, y, task_named("regression")), expected, atol=1e-12
    )


@pytest.mark.parametrize(("shares", "best"), [((1, 0, 0), "wide"), ((0, 1, 0), "line"), ((0, 0, 1), "bowl")])
def test_each_share_of_the_ranking_finds_its_kind_of_gene(noise, shares, best):
    y = np.linspace(-1, 1, 80)
    genes = logged(wide=9 * noise[:, 0], line=y + noise[:, 1], bowl=y**2, flat=noise[:, 2])
    assert list(RankedGenes("regression", 1, shares).fit(genes, y).get_feature_names_out()) == [best]


def test_linked_genes_are_the_planted_ones(noise):
    genes = logged(**dict(zip("ABCDEFGHIJKL", noise.T, strict=True)))
    chosen = LinkedGenes("regression", 2).fit(genes, noise[:, 3] - noise[:, 7]).get_feature_names_out()
    assert list(chosen) == ["D", "H"]


def test_choosing_genes_by_a_shuffled_target_scores_at_chance():
    cohort = bulkrna.simulate(60, 2000)
    cohort.obs["noise"] = np.random.default_rng(0).normal(size=60)
    methods = [{"name": name, "params": {"genes__n_genes": 20}} for name in ("linked_ridge", "ranked_ridge")]
    assert (bulkrna.evaluate(cohort, "noise", methods=methods, audit=False).scores["r2"] < 0.05).all()


def test_random_genes_follow_the_seed(cohort):
    first, again, other = (
        set(RandomGenes(20, seed).fit(cohort).get_feature_names_out()) for seed in (0, 0, 1)
    )
    assert len(first) == 20 and first == again != other


def test_listed_genes_are_matched_by_any_id_and_cut_by_variance(noise):
    genes = logged(
        ENSG00000141510=0.5 * noise[:, 0], XIST=0.1 * noise[:, 1], ACTB=noise[:, 2], ALB=np.ones(80)
    )
    listed = ["TP53", "xist", "ALB", "NOSUCHGENE"]
    assert list(ListedGenes(listed, 2).fit(genes).get_feature_names_out()) == ["ENSG00000141510", "XIST"]
    np.testing.assert_allclose(ListedGenes(listed, 1).fit_transform(genes), zscore(noise[:, :1]), atol=1e-5)
    with pytest.raises(InputError, match="None of the listed genes"):
        ListedGenes(["NOSUCHGENE"]).fit(genes)


def test_a_set_scores_the_mean_of_its_genes_and_coherent_sets_are_kept(noise):
    genes = logged(A=noise[:, 0], B=5 * noise[:, 0] + noise[:, 1], C=noise[:, 2], D=noise[:, 3])
    sets = {"loose": ["C", "D"], "tight": ["A", "B", "absent"], "single": ["A"], "empty": []}
    assert list(GeneSetScores(sets).fit(genes).get_feature_names_out()) == ["loose", "tight"]
    expected = zscore(zscore(genes.X[:, :2]).mean(axis=1))
    np.testing.assert_allclose(GeneSetScores(sets, n_sets=1).fit_transform(genes)[:, 0], expected, atol=1e-5)


def test_lists_and_gmt_files_are_read(tmp_path):
    file = tmp_path / "genes"
    file.write_text('\ufeff# clock\nTP53, XIST\r\n"ACTB" # housekeeping\nTP53\n', encoding="utf-8")
    assert read_gene_list(file) == ["TP53", "XIST", "ACTB"]
    with pytest.raises(InputError, match=r"Line 2 .* is not GMT"):
        read_gene_sets(file)
    file.write_text("a set\thttp://x\tTP53\tXIST\t\n\nother\t\tACTB,1.0\n")
    assert read_gene_sets(file) == {"a set": ["TP53", "XIST"], "other": ["ACTB"]}
