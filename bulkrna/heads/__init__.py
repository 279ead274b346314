"""scikit-learn predictors that read plain arrays."""
