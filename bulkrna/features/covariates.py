"""Clinical variables from the sample sheet, as numbers."""

import logging
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bulkrna.cohort.matrix import as_anndata
from bulkrna.cohort.metadata import as_labels, resolve_column
from bulkrna.cohort.tags import CohortReader
from bulkrna.errors import InputError, some
from bulkrna.tasks.grades import recognised_order, without_unassessed
from bulkrna.tasks.regression import missing_codes_in

logger = logging.getLogger(__name__)

# With more distinct numbers than this, a column is an amount and not a set of codes.
_MOST_CODES = 10
_BOUND = 5
# In standard deviations. Another unit, or a code for missing, lies further out than any patient.
_FAR = 20


class ClinicalFeatures(TransformerMixin, CohortReader):
    """A standardised column for each number or grade, and an indicator for each class, code or grade.

    A missing value gets the training mean. It has no indicator, since whether a value was recorded often
    gives the study or the label away.

    Attributes:
        levels_: For each covariate, its labels in lower case, in order if it is `ordered_`.
            An amount has none.
    """

    def __init__(self, columns: Sequence[str] = ()) -> None:
        self.columns = columns

    def fit(self, X: Any, y: Any = None) -> Self:
        self.levels_: list[list[str]] = []
        self.ordered_: list[bool] = []
        for labels in self._labels(X):
            known = labels.dropna()
            numbers = pd.to_numeric(known, errors="coerce")
            if known.nunique() > _MOST_CODES and numbers.notna().mean() > 0.5:
                if codes := [code for code in missing_codes_in(_amounts(known).to_numpy()) if abs(code) >= 9]:
                    raise InputError(
                        f"Covariate {labels.name!r} holds {codes[0]:g}, a code for missing: blank it."
                    )
                order: list[str] | None = []
            elif numbers.notna().all():
                order = list(known[numbers.sort_values().index].unique())
            else:
                order = recognised_order(known, str(labels.name))
            self.levels_.append(sorted(known.unique()) if order is None else order)
            self.ordered_.append(order is not None)
        coded = self._coded(X)
        is_indicator = coded.columns == "indicator"
        self.mean_ = coded.mean().fillna(0).to_numpy()
        self.scale_ = np.where(is_indicator, 1, coded.std().fillna(1).replace(0, 1))
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return np.nan_to_num((self._coded(X).to_numpy(float) - self.mean_) / self.scale_).clip(
            -_BOUND, _BOUND
        )

    def check(self, X: Any) -> None:
        """Refuse new values that a fitted model would misread, and say how many are blank.

        Cross-validation skips this: there a label that is too rare to be in every fold counts as missing.
        """
        amounts = (self._coded(X) - self.mean_) / self.scale_
        amounts = iter(amounts.loc[:, amounts.columns == "amount"].T.to_numpy())
        for labels, levels, ordered in zip(self._labels(X), self.levels_, self.ordered_, strict=True):
            far_n = np.abs(next(amounts)) > _FAR if ordered else False
            if levels and len(unknown := labels[labels.notna() & ~labels.isin(levels)].unique()):
                raise InputError(
                    f"Covariate {labels.name!r} holds {some(unknown)}, but "
                    f"the model knows {some(levels, 12)}: "
                    "rename or blank those."
                )
            if not levels and np.any(far_n):
                raise InputError(
                    f"Covariate {labels.name!r} holds "
                    f"{some(labels[far_n].unique())}, far outside the training "
                    "values: check its unit, or blank those."
                )
            if n_blank := labels.isna().sum():
                logger.warning(
                    "%d of %d samples lack %r, and get its training mean.", n_blank, len(labels), labels.name
                )

    def _coded(self, X: Any) -> pd.DataFrame:
        columns = []
        for labels, levels, ordered in zip(self._labels(X), self.levels_, self.ordered_, strict=True):
            if not levels:
                columns.append(_amounts(labels).rename("amount"))
                continue
            position = labels.map({level: float(place) for place, level in enumerate(levels)}).astype(float)
            if ordered:
                columns.append(position.rename("amount"))
            columns += [
                position.eq(place).where(position.notna()).rename("indicator") for place in range(len(levels))
            ]
        return pd.concat(columns, axis=1).astype(float)

    def _labels(self, X: Any) -> list[pd.Series]:
        obs = as_anndata(X).obs
        named = [obs[resolve_column(obs, name, "the covariates")] for name in self.columns]
        return [
            without_unassessed(as_labels(values)).map(str.lower, na_action="ignore").reset_index(drop=True)
            for values in named
        ]


def _amounts(labels: pd.Series) -> pd.Series:
    """Read numbers, taking 90+ and >89 as their bound."""
    numbers = pd.to_numeric(labels.astype("string").str.strip("<>≤≥=+ "), errors="coerce").astype(float)
    if (unreadable := labels.notna() & ~np.isfinite(numbers)).any():
        raise InputError(
            f"Covariate {labels.name!r} mixes numbers with "
            f"{some(labels[unreadable].unique())}: correct or blank those."
        )
    return numbers
