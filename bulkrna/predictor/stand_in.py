"""A reference for the models of earlier releases, which were saved without one."""

import numpy as np
import pandas as pd

from bulkrna.methods.adaptation.reference import Reference
from bulkrna.methods.adaptation.restraint import Answer
from bulkrna.predictor.expression_model import ExpressionModel

_SAMPLES = 200


def stand_in_reference(expression: ExpressionModel) -> Reference:
    """Summarise samples that are drawn from a model's picture of its training data, without labels."""
    samples = expression.simulate(pd.DataFrame(index=np.arange(_SAMPLES).astype(str)))
    return Reference().fit(samples, np.zeros((_SAMPLES, 1)), np.arange(_SAMPLES))


def labelled_stand_in(expression: ExpressionModel, answer: Answer, obs: pd.DataFrame) -> Reference:
    """The same, with the method's own predictions as labels. `obs` gives it any covariates that it needs."""
    rng = np.random.default_rng(0)
    obs = obs.iloc[rng.integers(len(obs), size=_SAMPLES)].set_axis(np.arange(_SAMPLES).astype(str))
    samples = expression.simulate(obs)
    predicted = answer(samples)
    # Those releases had numbers and classes only.
    if (p_nc := predicted.filter(regex="^p_").to_numpy()).size:
        label_nk = rng.multinomial(1, p_nc / p_nc.sum(axis=1, keepdims=True)).astype(float)
    else:
        label_nk = predicted[["prediction"]].to_numpy(float)
    samples.obs = obs[[]]
    return Reference().fit(samples, label_nk, np.arange(_SAMPLES))
