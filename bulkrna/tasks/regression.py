"""A number, such as age."""

import logging
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bulkrna.errors import InputError, some
from bulkrna.options import LabelOptions, TargetOptions
from bulkrna.tasks.base import Drawing, Metric, Target, Task, labels_of

logger = logging.getLogger(__name__)

R2 = Metric("r2", "R²", chance=0.0, bounds=(-np.inf, 1))
MAE = Metric("mae", "MAE", direction=-1, bounds=(0, np.inf))

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_YEARS = r"\s*(?:y|yo|yrs?|years?)?\.?(?: old)?"
_EXACT = rf"(?i)^({_NUMBER}){_YEARS}$"
_CAPPED = rf"(?i)^[<>≤≥]?=?\s*({_NUMBER})\s*(?:\+|or older)?{_YEARS}$"
_MOST_CLASS_CODES = 10
_MOST_VECTOR_POINTS = 1000
# By how much the slope of truth on prediction is expected to differ from 1 in another lab.
_SLOPE_SD = 0.4
_FEWEST_FOR_A_SLOPE = 5
# What questionnaires and statistics packages write for "unknown", "refused" or "not applicable".
_MISSING_CODE = r"-[1-9]|-?(9+[6-9]|9+\.9+|88+|77+|666+)|-(9+0+|10{2,}|1{3,})"


@dataclass(frozen=True)
class Regression(Task):
    name = "regression"
    metrics = (R2, MAE)
    precedence = 1
    has_intervals = True
    has_residuals = True

    @classmethod
    def claims(cls, obs: pd.DataFrame, column: str, options: TargetOptions) -> bool:
        labels = labels_of(obs, column, options).dropna()
        if options.positive is not None or labels.nunique() == 2:
            return False
        numbers = _parse(labels, _EXACT)
        starts_with_number = labels.str.match(rf"[<>≤≥=\s]*{_NUMBER}")
        # Ages typed as "45 months" are still numbers, whereas bands such as "60-69" are few.
        many_numbers = starts_with_number.mean() > 0.5 and labels.nunique() > _MOST_CLASS_CODES
        if numbers.notna().mean() <= 0.5 and not many_numbers:
            return False
        if numbers.isna().any():
            raise InputError(
                f"Target {column!r} mixes numbers with {some(labels[numbers.isna()].unique())}: correct "
                "those entries, or pass --task regression (which reads 90+ as 90) or --task classification."
            )
        levels = np.unique(numbers)
        if len(levels) > min(_MOST_CLASS_CODES, len(numbers) // 2) or np.any(levels != np.round(levels)):
            return True
        if levels[0] in (0, 1) and np.all(np.diff(levels) == 1):
            logger.info("Reading %r as %d class codes; pass --task regression if not.", column, len(levels))
            return False
        refuse_missing_codes(levels, column, options)
        raise InputError(
            f"Target {column!r} holds only {some(f'{level:g}' for level in levels)}, which could be amounts "
            "or class codes: pass --task regression or --task classification."
        )

    @classmethod
    def read(cls, obs: pd.DataFrame, column: str, options: TargetOptions) -> Target:
        labels = labels_of(obs, column, options)
        labelled, labels = labels.notna().to_numpy(), labels.dropna()
        numbers = _parse(labels, _CAPPED)
        if not (readable := np.isfinite(numbers)).all():
            raise InputError(
                f"Target {column!r} holds {some(labels[~readable].unique())}, which cannot be read as "
                "numbers: correct or blank those entries, or pass --task classification."
            )
        if (capped := _parse(labels, _EXACT).isna()).any():
            logger.info("Read %s in %r as the bound itself.", some(labels[capped].unique()), column)
        refuse_missing_codes(numbers.to_numpy(), column, options)
        return Target((column,), cls(), labelled, numbers.to_numpy())

    @np.errstate(divide="ignore", invalid="ignore")
    def weighted_scores(
        self, truth: np.ndarray, predicted: pd.DataFrame, weight_bn: np.ndarray
    ) -> dict[str, np.ndarray]:
        y_n = np.asarray(truth, float)
        error_n, y_n = predicted["prediction"].to_numpy(float) - y_n, y_n - y_n.mean()
        total_b = weight_bn.sum(axis=1)
        squares_b = weight_bn @ y_n**2
        spread_b = squares_b - (weight_bn @ y_n) ** 2 / total_b
        r2_b = np.where(spread_b > 1e-12 * squares_b, 1 - weight_bn @ error_n**2 / spread_b, np.nan)
        return {"r2": r2_b, "mae": weight_bn @ np.abs(error_n) / total_b}

    @property
    def metrics_between_studies(self) -> tuple[Metric, ...]:
        # Within one study R² mostly reflects its range of values.
        return (MAE,)

    def fit_adjustment(
        self, truth: np.ndarray, predicted: pd.DataFrame, weight_n: np.ndarray, estimator: Any
    ) -> np.ndarray:
        """Return an intercept and a slope, which few labels move only a little from 0 and 1."""
        guess_n, n_donors = predicted["prediction"].to_numpy(float), weight_n.sum()
        centre, bias = (np.average(each, weights=weight_n) for each in (guess_n, truth - guess_n))
        guess_n, error_n = guess_n - centre, truth - guess_n - bias
        noise = weight_n @ error_n**2 / max(1, n_donors - 1)
        steeper = weight_n @ (guess_n * error_n) / (weight_n @ guess_n**2 + noise / _SLOPE_SD**2 + 1e-12)
        steeper = np.clip(steeper, -0.8, 1) * (n_donors >= _FEWEST_FOR_A_SLOPE)
        return np.array([bias * n_donors / (n_donors + 1) - steeper * centre, 1 + steeper])

    def adjusted(self, predicted: pd.DataFrame, adjustment: np.ndarray, estimator: Any) -> pd.DataFrame:
        intercept, slope = adjustment
        return predicted.assign(prediction=intercept + slope * predicted["prediction"])

    def value_range(self, y: np.ndarray) -> list[float]:
        return [float(y.min()), float(y.max())]

    def figures(self, name: str, truth: np.ndarray, predicted: pd.DataFrame) -> dict[str, Drawing]:
        guess = predicted["prediction"].to_numpy(float)
        return {"predicted against actual": partial(_predicted_against_actual, name, truth, guess)}


def refuse_missing_codes(values: np.ndarray, column: str, options: LabelOptions) -> None:
    """Stop at what looks like a code for missing, unless the user has said that there is none."""
    if "none" not in map(str.lower, options.missing_codes) and len(codes := missing_codes_in(values)):
        listed, rest = ",".join(f"{code:g}" for code in codes), values[~np.isin(values, codes)]
        raise InputError(
            f"Target {column!r} runs from {rest.min():g} to "
            f"{rest.max():g}, but {len(values) - len(rest)} of its "
            f"values are {listed}, a usual code for missing: give --missing-codes as {listed}, or as none if "
            "they are real."
        )


def missing_codes_in(values: np.ndarray) -> np.ndarray:
    """Return the conventional codes for missing that lie far outside the other values."""
    levels = np.unique(values)
    could_be = pd.Series(levels).map("{:g}".format).str.fullmatch(_MISSING_CODE).to_numpy()
    if len(rest := levels[~could_be]) < 2:
        return levels[:0]
    # A skewed target has wide gaps of its own, which a code's gap must dwarf.
    widest_gap = np.diff(rest).max()
    beyond = np.maximum(levels - rest[-1], rest[0] - levels)
    far = (beyond > np.ptp(rest)) & (beyond > 5 * widest_gap) & (np.abs(levels) >= 9)
    # Negative codes need not be far, where nothing else is negative and the values between are absent.
    lone_negative = (levels < 0) & (rest[0] >= 0) & (beyond > 2 * np.quantile(np.diff(rest), 0.75))
    if np.isin(np.arange(np.min(levels[levels > -10], initial=0), 0), levels).sum() > 3:
        lone_negative &= levels <= -10  # a scale that simply runs below zero
    return levels[could_be & (far | lone_negative)]


def _parse(labels: pd.Series, pattern: str) -> pd.Series:
    return labels.str.extract(pattern, expand=False).astype(float)


def _predicted_against_actual(name: str, truth: np.ndarray, guess: np.ndarray, axes: Any) -> pd.DataFrame:
    alpha = np.clip(300 / len(truth), 0.08, 0.7)
    axes.scatter(truth, guess, s=11, linewidths=0, alpha=alpha, rasterized=len(truth) > _MOST_VECTOR_POINTS)
    ends = [min(truth.min(), guess.min()), max(truth.max(), guess.max())]
    axes.plot(ends, ends, color="darkgrey", linewidth=1)
    axes.set(xlabel=f"Actual {name}", ylabel=f"Predicted {name}", aspect="equal")
    return pd.DataFrame({"actual": truth, "predicted": guess})
