"""The one table that names every method. A new method is a new row, and nothing else changes.

A row is a function of `s`, the run's `MethodContext`.
"""

import difflib
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.linear_model import ElasticNetCV, LinearRegression

from bulkrna.encoders import PretrainInFold
from bulkrna.encoders.fine_tuned import fine_tuned
from bulkrna.errors import InputError, UnavailableError, some
from bulkrna.features.components import Components, MainComponents
from bulkrna.features.covariates import ClinicalFeatures
from bulkrna.features.gene_sets import GeneSetScores
from bulkrna.features.metadata import MetadataFeatures
from bulkrna.features.normaliser import Normaliser
from bulkrna.features.selection import LinkedGenes, ListedGenes, RandomGenes, RankedGenes
from bulkrna.heads.cox import ElasticNetCox, RidgeCox
from bulkrna.heads.mlp import MLPClassifier, MLPRegressor
from bulkrna.heads.ridge import RidgeClassifier, RidgeRegressor
from bulkrna.heads.survival_regressors import CoxBoosting, SurvivalByRegression, SurvivalTrees
from bulkrna.heads.tabflex import TabFlexClassifier, tabflex_weights
from bulkrna.heads.tabicl import tabicl_head
from bulkrna.heads.tabpfn import tabpfn_head
from bulkrna.heads.trees import BoostingClassifier, BoostingRegressor, ForestClassifier, ForestRegressor
from bulkrna.heads.tuned import DonorTuned, logistic_cv, unpenalised_logistic
from bulkrna.methods.best_partition import BestPartition
from bulkrna.methods.by_task import Builder, ByTask, numbers_or_classes
from bulkrna.methods.context import MethodContext
from bulkrna.methods.ensemble import Ensemble
from bulkrna.methods.hierarchy import Hierarchy
from bulkrna.methods.panels.method import PanelMethod
from bulkrna.methods.panels.selection import SIZES, Panel
from bulkrna.methods.panels.signature import Signature
from bulkrna.methods.pipeline import Method
from bulkrna.methods.subgroups import BySubgroup
from bulkrna.stack import stack
from bulkrna.stack.survival import StackSurvival

Steps = list[tuple[str, Any]]

DEFAULT_METHODS = ("stack", "tabpfn", "pca_tabpfn", "ridge", "metadata_only")
CLINICAL_ONLY = "clinical_only"
# These use no global generator, and too few large products to fill the cores, so their folds run side by
# side in threads. Those of one family share the work of a fold.
QUICK_FAMILIES = {"stack": "stack"} | dict.fromkeys(
    ("tabpfn", "pca_tabpfn", "ridge", "pca_ridge", "metadata_only", CLINICAL_ONLY), "normalised"
)
SIGNATURE = "signature"
PANEL_NAME = r"panel_(\d+)"
TABPFN_COLUMNS = 500
OBJECTIVES = ("mgm", "contrastive", "vae", "autoencoder", "invariant")


def _tabpfn(s: MethodContext, task: str) -> Any:
    return tabpfn_head(task, s.tabpfn_weights, s.seed, most_rows=s.draw_size)


def _tabicl(s: MethodContext, task: str) -> Any:
    return tabicl_head(task, s.tabicl_weights, s.seed)


def _on_residuals(s: MethodContext, regressor: Any) -> Any:
    return SurvivalByRegression(regressor, seed=s.seed)


def _elastic_net_regressor(s: MethodContext) -> Any:
    search = ElasticNetCV(alphas=20, eps=0.01, tol=1e-3, selection="random", random_state=s.seed)
    return DonorTuned(search, s.seed)


def _elastic_net_classifier(s: MethodContext) -> Any:
    # The only solver for this penalty is too slow on 20,000 genes, so it reads their components.
    search = logistic_cv(Cs=np.logspace(-3, 0, 7), l1_ratios=(0.5,), solver="saga", random_state=s.seed)
    components = MainComponents(500, per_sample=1, seed=s.seed)
    return Method([("pca", components), ("logistic", DonorTuned(search, s.seed))])


def _embedded(encoder: Any) -> Steps:
    # Dimensions are chosen, standardised and bounded as logged genes are, on the training rows.
    return [("encoder", encoder), ("dimensions", Normaliser("ln", TABPFN_COLUMNS, min_share=0))]


def _pretrained_in_fold(objective: str) -> Callable[[MethodContext], Steps]:
    return lambda s: _embedded(PretrainInFold(objective, s.seed))


def _fine_tuned_in_fold(objective: str) -> Builder:
    return numbers_or_classes(lambda s, task: fine_tuned(PretrainInFold(objective, s.seed), task, s.seed))


def _bulkformer(s: MethodContext) -> Steps:
    if s.encoder is None or s.loaded_encoder.name != "bulkformer":
        raise UnavailableError(
            "Needs BulkFormer's weights: pass their folder, or a checkpoint, as --encoder."
        )
    return _embedded(s.loaded_encoder.frozen)


def _clinical(s: MethodContext) -> Steps:
    if not s.covariates:
        raise UnavailableError("Needs the clinical columns: pass --covariates a,b.")
    return [("covariates", ClinicalFeatures(s.covariates))]


def _network(estimator: Any) -> Any:
    if estimator is None:
        raise UnavailableError("An embeddings file holds no network: pass its checkpoint as --encoder.")
    return estimator


def _by(s: MethodContext, method: Any, columns: Sequence[str]) -> Any:
    if not columns:
        raise UnavailableError("Needs the columns to split by: pass --subgroups a,b.")
    split_above = s.draw_size if s.split_above is None else s.split_above
    return BySubgroup(method, columns, s.min_subgroup, split_above)


def _hierarchy(router: Callable[[MethodContext, str], Any]) -> Builder:
    def build(s: MethodContext) -> Any:
        genes = RankedGenes(s.task.name, TABPFN_COLUMNS)
        return Hierarchy(genes, router(s, "classification"), _tabpfn(s, "regression"), s.cuts)

    return ByTask(regression=build)


HEADS: dict[str, Any] = {
    "tabpfn": numbers_or_classes(_tabpfn, survival=lambda s: _tabpfn(s, "survival")),
    "tabicl": numbers_or_classes(_tabicl, survival=lambda s: _on_residuals(s, _tabicl(s, "regression"))),
    "tabflex": ByTask(classification=lambda s: TabFlexClassifier(tabflex_weights(s.tabflex_weights), s.seed)),
    "linear": ByTask(
        regression=lambda s: LinearRegression(),
        classification=lambda s: unpenalised_logistic(),
    ),
    "ridge": ByTask(
        regression=lambda s: RidgeRegressor(),
        classification=lambda s: RidgeClassifier(s.seed),
        survival=lambda s: RidgeCox(s.seed),
    ),
    "elastic_net": ByTask(
        regression=_elastic_net_regressor,
        classification=_elastic_net_classifier,
        survival=lambda s: ElasticNetCox(s.seed),
    ),
    "random_forest": ByTask(
        regression=lambda s: ForestRegressor(seed=s.seed),
        classification=lambda s: ForestClassifier(seed=s.seed),
        survival=lambda s: _on_residuals(s, SurvivalTrees(seed=s.seed)),
    ),
    "xgboost": ByTask(
        regression=lambda s: BoostingRegressor(seed=s.seed),
        classification=lambda s: BoostingClassifier(seed=s.seed),
        survival=lambda s: SurvivalByRegression(CoxBoosting(150, s.seed), "signed", s.seed),
    ),
    "mlp": ByTask(
        regression=lambda s: MLPRegressor(seed=s.seed),
        classification=lambda s: MLPClassifier(seed=s.seed),
        survival=lambda s: _on_residuals(s, MLPRegressor(seed=s.seed)),
    ),
}

FEATURES: dict[str, Callable[[MethodContext], Steps]] = {
    "variable": lambda s: [("genes", Normaliser(n_genes=TABPFN_COLUMNS))],
    "random": lambda s: [("genes", RandomGenes(TABPFN_COLUMNS, s.seed))],
    "linked": lambda s: [("genes", LinkedGenes(s.task.name, TABPFN_COLUMNS))],
    "ranked": lambda s: [("genes", RankedGenes(s.task.name, TABPFN_COLUMNS))],
    "listed": lambda s: [("genes", ListedGenes(s.listed_genes, TABPFN_COLUMNS))],
    "gene_sets": lambda s: [("sets", GeneSetScores(s.listed_sets, TABPFN_COLUMNS))],
    "pca": lambda s: [("genes", Normaliser()), ("pca", Components(seed=s.seed))],
    **{objective: _pretrained_in_fold(objective) for objective in OBJECTIVES},
    "encoder": lambda s: _embedded(s.loaded_encoder.frozen),
    "untrained": lambda s: _embedded(_network(s.loaded_encoder.untrained(s.seed))),
    "bulkformer": _bulkformer,
    "small_bulkformer": lambda s: _embedded(
        PretrainInFold("bulkformer", s.seed, n_genes=2000, batch_size=4, max_steps=1000, patience=15)
    ),
}

# Each takes the context and the method that it fits several copies of.
STRATEGIES: dict[str, Callable[[MethodContext, Any], Any]] = {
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


def _joined(features: Callable[[MethodContext], Steps], head: str) -> Builder:
    def build(s: MethodContext) -> Method:
        method = Method([*features(s), ("head", HEADS[head](s))])
        # Computed columns carry rounding noise, which TabPFN as shipped turns into jumps.
        if [name for name, _ in method.steps] != ["genes", "head"]:
            method[-1].set_params(**{key: True for key in method[-1].get_params() if key.endswith("steady")})
        return method

    return build


def _panel(size: int) -> Builder:
    def build(s: MethodContext) -> PanelMethod:
        include, exclude = s.panel_choices
        panel = Panel(s.task.name, size, include, exclude, s.seed)
        return PanelMethod([("panel", panel), ("head", HEADS["ridge"](s))])

    return build


def _wrapped(method: str, strategy: str) -> Builder:
    return numbers_or_classes(lambda s, _: STRATEGIES[strategy](s, METHODS[method](s)))


METHODS: dict[str, Builder] = {
    "stack": numbers_or_classes(
        lambda s, task: stack(task, seed=s.seed),
        survival=lambda s: StackSurvival(s.seed),
    ),
    # A head's own name means all genes, and "<features>_<head>" pairs any features with any head.
    **{head: _joined(lambda s: [("genes", Normaliser())], head) for head in HEADS},
    **{f"{name}_{head}": _joined(features, head) for name, features in FEATURES.items() for head in HEADS},
    "tabpfn": _joined(FEATURES["variable"], "tabpfn"),
    "tabicl": _joined(FEATURES["variable"], "tabicl"),
    **{f"{name}_{how}": _wrapped(name, how) for name in ("tabpfn", "ridge") for how in STRATEGIES},
    "tabpfn_hierarchy": _hierarchy(_tabpfn),
    "tabicl_hierarchy": _hierarchy(_tabicl),
    "panel_10": _panel(10),
    SIGNATURE: _joined(lambda s: [("signature", Signature(s.signature_weights))], "ridge"),
    CLINICAL_ONLY: _joined(_clinical, "ridge"),
    "metadata_only": _joined(lambda s: [("metadata", MetadataFeatures())], "ridge"),
    "fine_tuned": numbers_or_classes(lambda s, task: _network(s.loaded_encoder.fine_tuned(task, s.seed))),
    **{f"{objective}_fine_tuned": _fine_tuned_in_fold(objective) for objective in OBJECTIVES},
}


def build_method(name: str, s: MethodContext) -> Any:
    """Return the unfitted estimator that the table names."""
    if sized := re.fullmatch(PANEL_NAME, name):
        if int(sized[1]) not in SIZES:
            raise InputError(f"There is no {name}: a panel has from {SIZES[0]} to {SIZES[-1]} genes.")
        return _panel(int(sized[1]))(s)
    if name not in METHODS:
        nearest = difflib.get_close_matches(name, METHODS, n=3, cutoff=0)
        raise InputError(
            f"Unknown method {name!r}: try {some(nearest)}, or list them with `bulkrna methods`."
        )
    return METHODS[name](s)
