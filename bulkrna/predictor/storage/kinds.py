"""The one table of what a model file can hold. A new estimator or dataclass is a new row.

A row's name is in users' files for good. To change what a class stores, add an upgrade to its row.
"""

from dataclasses import replace
from typing import Any

from scipy.special import softmax

from bulkrna.predictor.storage.kind import Kind, State, UnloadableError, gained


def _with_its_network(encoder: Any) -> State:
    """Take the network along, and name no path on the machine that made the model."""
    state = vars(encoder) | {"path": "", "cache": None, "weights": replace(encoder.weights, paths=())}
    return state | ({"module_": encoder.module()} if "normaliser_" in state else {})


def _with_class_shares(state: State) -> State:
    """Most methods are class-balanced, so that the calibration's biases are the classes' log shares."""
    return state | ({"class_shares_": softmax(state["bias_"])} if "bias_" in state else {})


_INPUT = ("n_features_in_", "feature_names_in_")
_LINEAR = (*_INPUT, "coef_", "intercept_", "classes_")
_SCALING = (*_INPUT, "mean_", "var_", "scale_", "n_samples_seen_", "_sklearn_output_config")
_RELEASED_STACK = "bulkrna.predictor.storage.released.stack"

KINDS: dict[str, Kind] = {
    # Features
    "normaliser": Kind("bulkrna.features.normaliser:Normaliser", unstored=("_statistics",)),
    "random_genes": Kind("bulkrna.features.selection:RandomGenes"),
    "linked_genes": Kind("bulkrna.features.selection:LinkedGenes"),
    "ranked_genes": Kind("bulkrna.features.selection:RankedGenes"),
    "listed_genes": Kind("bulkrna.features.selection:ListedGenes"),
    "gene_set_scores": Kind("bulkrna.features.gene_sets:GeneSetScores"),
    "metadata_features": Kind("bulkrna.features.metadata:MetadataFeatures"),
    "clinical_features": Kind("bulkrna.features.covariates:ClinicalFeatures"),
    "components": Kind("bulkrna.features.components:Components"),
    "main_components": Kind("bulkrna.features.components:MainComponents"),
    "kernel_components": Kind("bulkrna.features.components:KernelComponents"),
    "standard_scaler": Kind("sklearn.preprocessing:StandardScaler", only=_SCALING),
    # Encoders
    "frozen_encoder": Kind("bulkrna.encoders.frozen:FrozenEncoder", take_apart=_with_its_network),
    "pretrain_in_fold": Kind("bulkrna.encoders.in_fold:PretrainInFold"),
    "fine_tuned_regressor": Kind("bulkrna.encoders.fine_tuned:FineTunedRegressor"),
    "fine_tuned_classifier": Kind("bulkrna.encoders.fine_tuned:FineTunedClassifier"),
    "log_tpm": Kind(
        "bulkrna.bulkformer.expression:LogTpm",
        take_apart=lambda normaliser: normaliser.state(),
        put_together=lambda cls, state: cls.from_state(state),
    ),
    # Heads
    "linear_regression": Kind("sklearn.linear_model:LinearRegression", only=_LINEAR),
    "logistic_regression": Kind("sklearn.linear_model:LogisticRegression", only=_LINEAR),
    "logistic_regression_cv": Kind("sklearn.linear_model:LogisticRegressionCV", only=_LINEAR),
    "elastic_net_cv": Kind("sklearn.linear_model:ElasticNetCV", only=(*_LINEAR, "alpha_", "l1_ratio_")),
    "donor_tuned": Kind("bulkrna.heads.tuned:DonorTuned"),
    "balanced_log_likelihood": Kind("bulkrna.heads.tuned:BalancedLogLikelihood"),
    "panel_method": Kind("bulkrna.methods.panels.method:PanelMethod", only=()),
    "panel": Kind("bulkrna.methods.panels.selection:Panel"),
    "signature": Kind("bulkrna.methods.panels.signature:Signature"),
    "ridge_regressor": Kind("bulkrna.heads.ridge:RidgeRegressor"),
    "ridge_classifier": Kind("bulkrna.heads.ridge:RidgeClassifier"),
    "forest": Kind("bulkrna.heads.forest:Forest"),
    "forest_regressor": Kind("bulkrna.heads.trees:ForestRegressor"),
    "forest_classifier": Kind("bulkrna.heads.trees:ForestClassifier"),
    "boosting_regressor": Kind("bulkrna.heads.trees:BoostingRegressor"),
    "boosting_classifier": Kind("bulkrna.heads.trees:BoostingClassifier"),
    "mlp_regressor": Kind("bulkrna.heads.mlp:MLPRegressor"),
    "mlp_classifier": Kind("bulkrna.heads.mlp:MLPClassifier"),
    "tabpfn_regressor": Kind(
        "bulkrna.heads.tabpfn:TabPFNHeadRegressor",
        unstored=("_engine",),
        upgrades=(gained(steady=True, stock_=False),),
    ),
    "tabpfn_classifier": Kind(
        "bulkrna.heads.tabpfn:TabPFNHeadClassifier",
        unstored=("_engine",),
        upgrades=(gained(steady=True, stock_=False),),
    ),
    "tabicl_regressor": Kind("bulkrna.heads.tabicl:TabICLHeadRegressor"),
    "tabicl_classifier": Kind("bulkrna.heads.tabicl:TabICLHeadClassifier"),
    "tabflex_classifier": Kind("bulkrna.heads.tabflex:TabFlexClassifier", unstored=("_engine",)),
    "ridge_cox": Kind("bulkrna.heads.cox:RidgeCox"),
    "elastic_net_cox": Kind("bulkrna.heads.cox:ElasticNetCox"),
    "survival_by_regression": Kind("bulkrna.heads.survival_regressors:SurvivalByRegression"),
    "survival_trees": Kind("bulkrna.heads.survival_regressors:SurvivalTrees"),
    "cox_boosting": Kind("bulkrna.heads.survival_regressors:CoxBoosting"),
    "stack_survival": Kind("bulkrna.stack.survival:StackSurvival"),
    "stack_survival_views": Kind("bulkrna.stack.survival_views:SurvivalViews"),
    # Methods and strategies
    "pipeline": Kind("sklearn.pipeline:Pipeline", only=()),
    "method": Kind("bulkrna.methods.pipeline:Method", only=()),
    "calibrated": Kind(
        "bulkrna.methods.calibrated:Calibrated",
        upgrades=(_with_class_shares, gained(sensitivity=None, specificity=None)),
    ),
    "ordered": Kind("bulkrna.methods.ordered:Ordered"),
    "with_covariates": Kind("bulkrna.methods.with_covariates:WithCovariates"),
    "subsampled": Kind("bulkrna.methods.subsampled:Subsampled"),
    "ensemble": Kind("bulkrna.methods.ensemble:Ensemble"),
    "by_subgroup": Kind("bulkrna.methods.subgroups:BySubgroup"),
    "best_partition": Kind("bulkrna.methods.best_partition:BestPartition"),
    "hierarchy": Kind("bulkrna.methods.hierarchy:Hierarchy"),
    # The stack
    "stack_regressor": Kind("bulkrna.stack.estimator:StackRegressor"),
    "stack_classifier": Kind("bulkrna.stack.estimator:StackClassifier"),
    "stack_inputs": Kind("bulkrna.stack.inputs:Inputs"),
    "stack_covariates": Kind("bulkrna.stack.covariates:Covariates"),
    "stack_harmoniser": Kind("bulkrna.stack.harmoniser:Harmoniser"),
    "stack_recogniser": Kind("bulkrna.stack.strata:Recogniser"),
    "stack_expert": Kind("bulkrna.stack.expert:Expert"),
    "stack_curve": Kind("bulkrna.stack.expert:Curve"),
    "stack_link": Kind("bulkrna.stack.blend:Link"),
    "stack_softmax": Kind("bulkrna.stack.blend:BalancedSoftmax"),
    # The stack of formats 1 and 2
    "released_stack_regressor": Kind(f"{_RELEASED_STACK}:ReleasedStackRegressor"),
    "released_stack_classifier": Kind(f"{_RELEASED_STACK}:ReleasedStackClassifier"),
    "released_experts": Kind(f"{_RELEASED_STACK}_experts:ReleasedExperts"),
    "released_views": Kind(f"{_RELEASED_STACK}_experts:ReleasedViews"),
    "released_kernel": Kind(f"{_RELEASED_STACK}_experts:ReleasedKernel"),
    # What a model holds beside its method
    "expression_model": Kind("bulkrna.predictor.expression_model:ExpressionModel"),
    "intervals": Kind("bulkrna.predictor.intervals:Intervals", upgrades=(gained(adapted_widening_=1.5),)),
    "reference": Kind("bulkrna.methods.adaptation.reference:Reference"),
    "adaptation": Kind("bulkrna.methods.adaptation.adaptation:Adaptation"),
    "lab": Kind("bulkrna.predictor.labs:Lab"),
}


def kind_of(cls: type) -> str | None:
    """Name the row of exactly this class, importing no other."""
    alike = (name for name, kind in KINDS.items() if kind.home.endswith(f":{cls.__name__}"))
    return next((name for name in alike if KINDS[name].find_class() is cls), None)


def build(name: str, version: int, state: State) -> Any:
    """Make today's object from the state that a kind had at some version."""
    if name not in KINDS or version > KINDS[name].version:
        raise UnloadableError(f"holds {name!r} at version {version}, which is newer: upgrade bulkrna.")
    return KINDS[name].build(state, version)
