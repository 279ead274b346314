"""The one migration: from the classes of formats 1 and 2 to version 1 of today's kinds."""

import json
from functools import partial
from typing import Any
from zipfile import ZipFile

import numpy as np

from bulkrna.heads.forest import flat_trees
from bulkrna.predictor.storage.kind import gained
from bulkrna.predictor.storage.kinds import KINDS, build
from bulkrna.predictor.storage.reader import Reader
from bulkrna.predictor.storage.released.schema import Converter, Saved, Schema
from bulkrna.predictor.storage.released.stack_migration import stack_classifier, stack_regressor

# The classes whose attributes are those of their kind's first version.
_UNCHANGED = {
    "bulkrna.features.normaliser.Normaliser": "normaliser",
    "bulkrna.features.selection.RandomGenes": "random_genes",
    "bulkrna.features.selection.LinkedGenes": "linked_genes",
    "bulkrna.features.selection.RankedGenes": "ranked_genes",
    "bulkrna.features.selection.ListedGenes": "listed_genes",
    "bulkrna.features.gene_sets.GeneSetScores": "gene_set_scores",
    "bulkrna.features.components.Components": "components",
    "bulkrna.features.components.MainComponents": "main_components",
    "bulkrna.features.components.KernelComponents": "kernel_components",
    "bulkrna.encoders.frozen.FrozenEncoder": "frozen_encoder",
    "bulkrna.encoders.in_fold.PretrainInFold": "pretrain_in_fold",
    "bulkrna.encoders.fine_tuned.FineTunedRegressor": "fine_tuned_regressor",
    "bulkrna.encoders.fine_tuned.FineTunedClassifier": "fine_tuned_classifier",
    "bulkrna.heads.tuned.DonorTuned": "donor_tuned",
    "bulkrna.heads.tuned._balanced_log_likelihood": "balanced_log_likelihood",
    "bulkrna.heads.ridge.RidgeRegressor": "ridge_regressor",
    "bulkrna.heads.ridge.RidgeClassifier": "ridge_classifier",
    "bulkrna.heads.mlp.MLPRegressor": "mlp_regressor",
    "bulkrna.heads.mlp.MLPClassifier": "mlp_classifier",
    "bulkrna.heads.tabicl.TabICLHeadRegressor": "tabicl_regressor",
    "bulkrna.heads.tabicl.TabICLHeadClassifier": "tabicl_classifier",
    "bulkrna.heads.tabflex.TabFlexClassifier": "tabflex_classifier",
    "bulkrna.methods.pipeline.Method": "method",
    "bulkrna.methods.calibrated.Calibrated": "calibrated",
    "bulkrna.methods.subsampled.Subsampled": "subsampled",
    "bulkrna.methods.ensemble.Ensemble": "ensemble",
    "bulkrna.methods.subgroups.BySubgroup": "by_subgroup",
    "bulkrna.methods.best_partition.BestPartition": "best_partition",
    "bulkrna.methods.hierarchy.Hierarchy": "hierarchy",
    "bulkrna.predictor.expression_model.ExpressionModel": "expression_model",
    "bulkrna.predictor.intervals.Intervals": "intervals",
    "sklearn.pipeline.Pipeline": "pipeline",
    "sklearn.preprocessing._data.StandardScaler": "standard_scaler",
    "sklearn.linear_model._base.LinearRegression": "linear_regression",
    "sklearn.linear_model._logistic.LogisticRegression": "logistic_regression",
    "sklearn.linear_model._logistic.LogisticRegressionCV": "logistic_regression_cv",
    "sklearn.linear_model._coordinate_descent.ElasticNetCV": "elastic_net_cv",
}
# XGBoost's pickles are UBJSON of {"Config": ..., "Model": ...}. It keeps only the second readable.
_XGBOOST_MODEL_KEY = b"L" + len("Model").to_bytes(8) + b"Model"


def read_released_parts(archive: ZipFile, scikit_learn_version: str) -> dict[str, Any]:
    """Return the parts of a model file of format 1 or 2, as today's objects that predict what they did."""
    reader = Reader(archive)
    converters: dict[str, Converter] = {
        "bulkrna.predictor.packing.StoredWeights": lambda saved: reader.weights(**saved),
        "bulkrna.predictor.packing.StoredModule": lambda saved: reader.encoder(**saved),
        "bulkrna.predictor.packing.StoredLogTpm": lambda saved: build(
            "log_tpm", 1, json.loads(saved["state"])
        ),
        "bulkrna.features.metadata.MetadataFeatures": _metadata_features,
        "bulkrna.heads.tabpfn.TabPFNHeadRegressor": partial(_tabpfn, "tabpfn_regressor"),
        "bulkrna.heads.tabpfn.TabPFNHeadClassifier": partial(_tabpfn, "tabpfn_classifier"),
        "bulkrna.heads.trees.ForestRegressor": partial(_forest, "forest_regressor"),
        "bulkrna.heads.trees.ForestClassifier": partial(_forest, "forest_classifier"),
        "bulkrna.heads.trees.BoostingRegressor": partial(_boosting, "boosting_regressor"),
        "bulkrna.heads.trees.BoostingClassifier": partial(_boosting, "boosting_classifier"),
        "bulkrna.stack.estimator.StackRegressor": stack_regressor,
        "bulkrna.stack.estimator.StackClassifier": stack_classifier,
    }
    # Users could put a class of their own in the package. Such a one opens once it has a row.
    homes = {kind.home.replace(":", "."): name for name, kind in KINDS.items()}
    converters = {path: partial(_unchanged, name) for path, name in (homes | _UNCHANGED).items()} | converters
    schema = Schema(archive.read("estimators.skops"), converters.get, {"scikit-learn": scikit_learn_version})
    return schema.read(schema.root)


def _unchanged(name: str, saved: Saved) -> Any:
    return build(
        name, 1, {attribute: saved[attribute] for attribute in saved if KINDS[name].stores(attribute)}
    )


def _tabpfn(name: str, saved: Saved) -> Any:
    # Format 1 never showed a context as kernel components.
    return build(name, 1, dict(saved) if "curved_" in saved else gained(curved_=False)(dict(saved)))


def _forest(name: str, saved: Saved) -> Any:
    state = saved.without("trees_")
    if "trees_" in saved:
        trees = [each.part("tree_") for each in saved.part("trees_").parts("estimators_")]
        arrays = [(tree["nodes"], tree["values"]) for tree in trees]
        nodes = [(node["feature"], node["threshold"], node["right_child"], value) for node, value in arrays]
        state["trees_"] = build("forest", 1, flat_trees(nodes))
    return build(name, 1, state)


def _boosting(name: str, saved: Saved) -> Any:
    state = saved.without("trees_")
    if "trees_" in saved:
        pickled = saved.part("trees_").part("_Booster")["handle"]
        state["trees_"] = np.frombuffer(pickled.partition(_XGBOOST_MODEL_KEY)[2][:-1], np.uint8)
    return build(name, 1, state)


def _metadata_features(saved: Saved) -> Any:
    state = saved.without("encoder_")
    if "encoder_" in saved:
        encoder = saved.part("encoder_")
        state["levels_"] = encoder["categories_"]
        state["rare_"] = [
            np.isin(np.arange(len(levels)), [] if rare is None else rare)
            for levels, rare in zip(state["levels_"], encoder["_infrequent_indices"], strict=True)
        ]
    return build("metadata_features", 1, state)
