"""What a user's estimator may hold, beyond what skops trusts of scikit-learn and numpy.

Each is named in full, and only holds or computes numbers: none opens a file, imports or runs anything.
"""

_NAMES_BY_MODULE = {
    "numpy": "dtype nan_to_num",
    "xgboost.core": "Booster",
    "xgboost.sklearn": "XGBClassifier XGBRegressor",
    # Splitters, scorers and score functions
    "sklearn.model_selection._split": (
        "KFold GroupKFold StratifiedKFold StratifiedGroupKFold RepeatedKFold RepeatedStratifiedKFold "
        "ShuffleSplit GroupShuffleSplit StratifiedShuffleSplit LeaveOneOut LeaveOneGroupOut"
    ),
    "sklearn.metrics._scorer": "_Scorer _PassthroughScorer",
    "sklearn.metrics._regression": (
        "r2_score explained_variance_score mean_absolute_error median_absolute_error mean_squared_error "
        "root_mean_squared_error"
    ),
    "sklearn.metrics._classification": (
        "accuracy_score balanced_accuracy_score f1_score precision_score recall_score matthews_corrcoef "
        "log_loss brier_score_loss"
    ),
    "sklearn.metrics._ranking": "roc_auc_score average_precision_score",
    "sklearn.feature_selection._univariate_selection": "f_regression r_regression f_classif chi2",
    "sklearn.feature_selection._mutual_info": "mutual_info_regression mutual_info_classif",
    # What fitting leaves in an estimator
    "sklearn.tree._tree": "Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neighbors._ball_tree": "BallTree",
    "sklearn.metrics._dist_metrics": "EuclideanDistance64 ManhattanDistance64",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.gaussian_process.kernels": "Sum Product ConstantKernel WhiteKernel RBF Matern DotProduct",
}
TRUSTED = {f"{module}.{name}" for module, names in _NAMES_BY_MODULE.items() for name in names.split()}
