"""Risks, which are log hazard ratios to the median training sample: their groups and their level."""

from typing import Any

import numpy as np
import pandas as pd

from bulkrna.cohort.survival.horizons import times_in

# Imagined events that came just as expected. A new cohort's hazard is then usually within 0.6 to 1.6 times.
_PRIOR_EVENTS = 4
_LEAST_CHANCE = 1e-9


def risk_groups(risk_n: Any) -> np.ndarray:
    return np.where(risk_n > 0, "high", "low")


def hazard_factor(y: np.ndarray, chances: pd.DataFrame, weight_n: np.ndarray) -> float:
    """Return observed over expected events, up to the last time of the `survival_<time>` columns."""
    time_t = [0, *times_in(chances)]
    hazard_nt = -np.log(chances.to_numpy(float).clip(min=_LEAST_CHANCE))
    expected_n = [
        np.interp(time, time_t, [0, *hazard_t]) for time, hazard_t in zip(y["time"], hazard_nt, strict=True)
    ]
    observed_n = y["event"] & (y["time"] <= time_t[-1])
    return float((weight_n @ observed_n + _PRIOR_EVENTS) / (weight_n @ expected_n + _PRIOR_EVENTS))
