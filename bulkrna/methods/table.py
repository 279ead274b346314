"""The one table that names every method. A new method is a new row, and nothing else changes."""

import difflib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.linear_model import ElasticNetCV, LinearRegression

from bulkrna.encoders import PretrainInFold
from bulkrna.encoders.fine_tuned import fine_tuned
from bulkrna.errors import InputError, UnavailableError, some
from bulkrna.features.components import Components, MainComponents
from bulkrna.features.gene_sets import GeneSetScores
from bulkrna.features.metadata import MetadataFeatures
from bulkrna.features.normaliser import Normaliser
from bulkrna.features.selection import LinkedGenes, ListedGenes, RandomGenes, RankedGenes
from bulkrna.heads.mlp import MLPClassifier, MLPRegressor
from bulkrna.heads.ridge import RidgeClassifier, RidgeRegressor
from bulkrna.heads.tabflex import TabFlexClassifier, tabflex_weights
from bulkrna.heads.tabicl import tabicl_head
from bulkrna.heads.tabpfn import tabpfn_head
from bulkrna.heads.trees import BoostingClassifier, BoostingRegressor, ForestClassifier, ForestRegressor
from bulkrna.heads.tuned import DonorTuned, logistic_cv, unpenalised_logistic
from bulkrna.methods.best_partition import BestPartition
from bulkrna.methods.ensemble import Ensemble
from bulkrna.methods.hierarchy import Hierarchy
from bulkrna.methods.pipeline import Method
from bulkrna.methods.setup import Setup
from bulkrna.methods.subgroups import BySubgroup
from bulkrna.stack import stack

Builder = Callable[[Setup], Any]
Steps = list[tuple[str, Any]]

DEFAULT_METHODS = ("stack", "tabpfn", "pca_tabpfn", "ridge", "metadata_only")
TABPFN_COLUMNS = 500
OBJECTIVES = ("mgm", "contrastive", "vae", "autoencoder")


def _tabpfn(setup: Setup, task: str) -> Any:
    return tabpfn_head(task, setup.tabpfn_weights, setup.seed).set_params(most_rows=setup.draw_size)


def _tabicl(setup: Setup, task: str) -> Any:
    return tabicl_head(task, setup.tabicl_weights, setup.seed)


def _tabflex(setup: Setup) -> Any:
    if setup.regression:
        raise UnavailableError("TabFlex only classifies, and this target is a number.")
    return TabFlexClassifier(tabflex_weights(setup.tabflex_weights), setup.seed)


def _elastic_net(setup: Setup) -> Any:
    if setup.regression:
        search = ElasticNetCV(alphas=20, eps=0.01, tol=1e-3, selection="random", random_state=setup.seed)
        return DonorTuned(search, setup.seed)
    # The only solver for this penalty is too slow on 20,000 genes, so it reads their components.
    search = logistic_cv(Cs=np.logspace(-3, 0, 7), l1_ratios=(0.5,), solver="saga", random_state=setup.seed)
    components = MainComponents(500, per_sample=1, seed=setup.seed)
    return Method([("pca", components), ("logistic", DonorTuned(search, setup.seed))])


def _embedded(encoder: Any) -> Steps:
    # Dimensions are chosen, standardised and bounded as logged genes are, on the training rows.
    return [("encoder", encoder), ("dimensions", Normaliser("ln", TABPFN_COLUMNS, min_share=0))]


def _pretrained_in_fold(objective: str) -> Callable[[Setup], Steps]:
    return lambda setup: _embedded(PretrainInFold(objective, setup.seed))


def _fine_tuned_in_fold(objective: str) -> Builder:
    return lambda setup: fine_tuned(PretrainInFold(objective, setup.seed), setup.task, setup.seed)


def _bulkformer(setup: Setup) -> Steps:
    if setup.encoder is None or setup.loaded_encoder.name != "bulkformer":
        raise UnavailableError(
            "Needs BulkFormer's weights: pass their folder, or a checkpoint, as --encoder."
        )
    return _embedded(setup.loaded_encoder.frozen)


def _network(estimator: Any) -> Any:
    if estimator is None:
        raise UnavailableError("An embeddings file holds no network: pass its checkpoint as --encoder.")
    return estimator


def _by(setup: Setup, method: Any, columns: Sequence[str]) -> Any:
    if not columns:
        raise UnavailableError("Needs the columns to split by: pass --subgroups a,b.")
    split_above = setup.draw_size if setup.split_above is None else setup.split_above
    return BySubgroup(method, columns, setup.min_subgroup, split_above)


def _hierarchy(setup: Setup, router: Callable[[Setup, str], Any]) -> Any:
    if not setup.regression:
        raise UnavailableError("A hierarchy of bands needs a number to predict, and this target has classes.")
    genes = RankedGenes(setup.task, TABPFN_COLUMNS)
    return Hierarchy(genes, router(setup, "classification"), _tabpfn(setup, "regression"), setup.cuts)


HEADS: dict[str, Builder] = {
    "tabpfn": lambda s: _tabpfn(s, s.task),
    "tabicl": lambda s: _tabicl(s, s.task),
    "tabflex": _tabflex,
    "linear": lambda s: LinearRegression() if s.regression else unpenalised_logistic(),
    "ridge": lambda s: RidgeRegressor() if s.regression else RidgeClassifier(s.seed),
    "elastic_net": _elastic_net,
    "random_forest": lambda s: (ForestRegressor if s.regression else ForestClassifier)(seed=s.seed),
    "xgboost": lambda s: (BoostingRegressor if s.regression else BoostingClassifier)(seed=s.seed),
    "mlp": lambda s: (MLPRegressor if s.regression else MLPClassifier)(seed=s.seed),
}

FEATURES: dict[str, Callable[[Setup], Steps]] = {
    "variable": lambda s: [("genes", Normaliser(n_genes=TABPFN_COLUMNS))],
    "random": lambda s: [("genes", RandomGenes(TABPFN_COLUMNS, s.seed))],
    "linked": lambda s: [("genes", LinkedGenes(s.task, TABPFN_COLUMNS))],
    "ranked": lambda s: [("genes", RankedGenes(s.task, TABPFN_COLUMNS))],
    "listed": lambda s: [("genes", ListedGenes(s.listed_genes, TABPFN_COLUMNS))],
    "gene_sets": lambda s: [("sets", GeneSetScores(s.listed_sets, TABPFN_COLUMNS))],
    "pca": lambda s: [("genes", Normaliser()), ("pca", Components(seed=s.seed))],
    **{objective: _pretrained_in_fold(objective) for objective in OBJECTIVES},
    "encoder": lambda s: _embedded(s.loaded_encoder.frozen),
    "untrained": lambda s: _embedded(_network(s.loaded_encoder.untrained(s.seed))),
    "bulkformer": _bulkformer,
    "small_bulkformer": lambda s: _embedded(
        PretrainInFold("bulkformer", s.seed, n_genes=2000, batch_size=4, max_steps=1000)
    ),
}

# Each takes the setup and the method that it fits several copies of.
STRATEGIES: dict[str, Callable[[Setup, Any], Any]] = {
    "ensemble": lambda s, method: Ensemble(method, s.members, s.draw_size, False, s.seed),
    # Numbers cannot vote, so for regression this is the ensemble itself.
    "vote": lambda s, method: Ensemble(method, s.members, s.draw_size, not s.regression, s.seed),
    "by_tissue": lambda s, method: _by(s, method, ("tissue",)),
    "by_tissue_sex": lambda s, method: _by(s, method, ("tissue", "sex")),
    "by_subgroup": lambda s, method: _by(s, method, s.subgroups),
    "by_best": lambda s, method: BestPartition(
        method, s.subgroups or ("tissue", "sex"), s.min_subgroup, s.seed
    ),
}


def _joined(features: Callable[[Setup], Steps], head: str) -> Builder:
    return lambda setup: Method([*features(setup), ("head", HEADS[head](setup))])


def _wrapped(method: str, strategy: str) -> Builder:
    return lambda setup: STRATEGIES[strategy](setup, METHODS[method](setup))


METHODS: dict[str, Builder] = {
    "stack": lambda s: stack(s.task, s.tabpfn_weights, s.seed, s.covariates),
    # A head's own name means all genes, and "<features>_<head>" pairs any features with any head.
    **{head: _joined(lambda s: [("genes", Normaliser())], head) for head in HEADS},
    **{f"{name}_{head}": _joined(features, head) for name, features in FEATURES.items() for head in HEADS},
    "tabpfn": _joined(FEATURES["variable"], "tabpfn"),
    "tabicl": _joined(FEATURES["variable"], "tabicl"),
    **{f"{name}_{how}": _wrapped(name, how) for name in ("tabpfn", "ridge") for how in STRATEGIES},
    "tabpfn_hierarchy": lambda s: _hierarchy(s, _tabpfn),
    "tabicl_hierarchy": lambda s: _hierarchy(s, _tabicl),
    "metadata_only": _joined(lambda s: [("metadata", MetadataFeatures())], "ridge"),
    "fine_tuned": lambda s: _network(s.loaded_encoder.fine_tuned(s.task, s.seed)),
    **{f"{objective}_fine_tuned": _fine_tuned_in_fold(objective) for objective in OBJECTIVES},
}


def build_method(name: str, setup: Setup) -> Any:
    """Return the unfitted estimator that the table names."""
    if name not in METHODS:
        nearest = difflib.get_close_matches(name, METHODS, n=3, cutoff=0)
        raise InputError(
            f"Unknown method {name!r}: try {some(nearest)}, or list them with `bulkrna methods`."
        )
    return METHODS[name](setup)


def make_method(name: str, task: str, **setup: Any) -> Any:
    """Return a method as an unfitted scikit-learn estimator.

    Args:
        name: A key of `METHODS`.
        task: "regression" or "classification".
        **setup: `seed`, `weights` and the other fields of `Setup`.

    Example:
        >>> [name for name, _ in make_method("pca_ridge", "regression").steps]
        ['genes', 'pca', 'head']
    """
    return build_method(name, Setup(task, **setup))
