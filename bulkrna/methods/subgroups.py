"""The paper's subgrouping: a model for each large group of samples that share their metadata."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import check_is_fitted

from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.metadata import CONFOUNDER_ROLES, as_labels, find_column, resolve_column
from bulkrna.errors import InputError, UnavailableError
from bulkrna.methods.pipeline import fit_with_groups
from bulkrna.methods.strategy import Strategy
from bulkrna.sections import Section

logger = logging.getLogger(__name__)

# A subgroup's value in the first column, or in the first few. The empty key is everyone.
Key = tuple[str, ...]

_COMPARED = {"": "own model", "global_": "global model", "mean_": "subgroup's mean"}


class BySubgroup(Strategy):
    """Predict each sample with the model of the narrowest subgroup of it that has one.

    The global model predicts the rest: samples whose group is small, has one value of the target, is
    missing or was not seen in training. Letter case does not tell groups apart.

    Args:
        estimator: The method, of which each subgroup gets a copy.
        columns: Columns of `obs`. "tissue", "sex", "study" and "batch" are found however they are spelled.
        min_samples: A subgroup needs more training samples than this.
        split_above: The next column splits a subgroup with more training samples than this.

    Attributes:
        estimator_: The global model.
        subgroups_: The key of each subgroup with a model, wider ones first; `models_` has their models.
        means_: The mean target, or class shares, of each key of `known_`.
    """

    def __init__(
        self,
        estimator: Any,
        columns: Sequence[str] = ("tissue",),
        min_samples: int = 300,
        split_above: int = 10_000,
    ) -> None:
        self.estimator = estimator
        self.columns = columns
        self.min_samples = min_samples
        self.split_above = split_above

    def fit(self, X: Any, y: Any, groups: Any = None, global_model: Any = None) -> Self:
        """Fit the subgroups' models and, unless it is given fitted on the same rows, the global one."""
        if absent := [name for name in self.columns if metadata_column(X, name) is None]:
            raise UnavailableError(f"The sample sheet has no {absent[0]!r} column to split by: add one.")
        y, label_nk = np.asarray(y), self._labels(X)
        if global_model is None:
            global_model = fit_with_groups(clone(self.estimator), X, y, groups)
        self.estimator_ = global_model
        target = np.eye(len(self.classes_))[np.searchsorted(self.classes_, y)] if is_classifier(self) else y
        self.known_: list[Key] = [()]
        self.subgroups_, self.models_, means = [], [], [target.mean(axis=0)]
        for key, rows, modelled in self._split(label_nk, y, (), np.arange(len(y))):
            if modelled or len(key) == 1:
                self.known_.append(key)
                means.append(target[rows].mean(axis=0))
            if modelled:
                donors = None if groups is None else np.asarray(groups)[rows]
                self.subgroups_.append(key)
                self.models_.append(
                    fit_with_groups(clone(self.estimator), take_rows(X, rows), y[rows], donors)
                )
        self.means_ = np.array(means, dtype=float)
        return self

    def predict_table(self, X: Any) -> pd.DataFrame:
        """Return the prediction, each sample's `subgroup`, whether it `fell_back`, and two comparisons.

        Those are the global model's prediction (`global_...`) and the subgroup's training mean (`mean_...`).
        """
        check_is_fitted(self)
        label_nk, global_output = self._labels(X), self._output_of(self.estimator_, X)
        model_n, known_n = _narrowest(label_nk, self.subgroups_), _narrowest(label_nk, self.known_)
        names = np.array([", ".join(key) or "unknown" for key in self.known_], dtype=object)
        output = self._with_subgroups(X, model_n, global_output.copy())
        own = self._table(output).assign(subgroup=names[known_n], fell_back=model_n < 0)
        others = self._table(global_output, "global_"), self._table(self.means_[known_n], "mean_")
        return pd.concat([own, *others], axis=1)

    def sections(self, name: str, truth: np.ndarray, table: pd.DataFrame) -> list[Section]:
        fell_back_n, subgroup_n = table["fell_back"].to_numpy(bool), table["subgroup"].to_numpy()
        modelled = np.unique(subgroup_n[~fell_back_n])
        parts = [(subgroup, subgroup_n == subgroup) for subgroup in modelled]
        parts += [("All others", ~np.isin(subgroup_n, modelled))] if len(modelled) else []
        rows = []
        for subgroup, in_n in [*parts, ("All samples", np.ones(len(table), dtype=bool))]:
            if in_n.any():
                row = {"Subgroup": subgroup, "Samples": in_n.sum(), "Fell back": fell_back_n[in_n].sum()}
                scores = {who: self._scores(truth[in_n], table[in_n], at) for at, who in _COMPARED.items()}
                for metric in list(scores["own model"])[:2]:
                    row |= {f"{metric}, {who}": of[metric] for who, of in scores.items()}
                rows.append(row)
        text = (
            f"{fell_back_n.sum():,} of {len(table):,} samples fell back to the global model: a subgroup "
            f"needs over {self.min_samples:,} training samples. A row scores the same samples. The "
            "subgroup's mean (or class shares) comes from the training rows and reads no gene."
        )
        return [Section(f"{name}: each subgroup", text, pd.DataFrame(rows))]

    def _output(self, X: Any) -> np.ndarray:
        model_n = _narrowest(self._labels(X), self.subgroups_)
        output = np.empty((len(model_n), *self.means_.shape[1:]))
        if len(rows := np.flatnonzero(model_n < 0)):
            output[rows] = self._output_of(self.estimator_, take_rows(X, rows))
        return self._with_subgroups(X, model_n, output)

    def _with_subgroups(self, X: Any, model_n: np.ndarray, output: np.ndarray) -> np.ndarray:
        for index, model in enumerate(self.models_):
            if len(rows := np.flatnonzero(model_n == index)):
                output[rows] = self._output_of(model, take_rows(X, rows))
        return output

    def _split(
        self, label_nk: np.ndarray, y: np.ndarray, parent: Key, rows: np.ndarray
    ) -> Iterator[tuple[Key, np.ndarray, bool]]:
        """Yield each subgroup within `parent`, its rows, and whether it gets a model."""
        if len(parent) == len(self.columns):
            return
        label_n = label_nk[rows, len(parent)]
        for label in np.unique(label_n[label_n != ""]):
            key, part = (*parent, str(label)), rows[label_n == label]
            modelled = len(part) > self.min_samples and len(np.unique(y[part])) > 1
            yield key, part, modelled
            if modelled and len(part) > self.split_above:
                yield from self._split(label_nk, y, key, part)

    def _labels(self, X: Any) -> np.ndarray:
        """Return each sample's value in each column, or "" where it is missing."""
        label_nk = np.full((np.shape(X)[0], len(self.columns)), "", dtype=object)
        for index, name in enumerate(self.columns):
            if (column := metadata_column(X, name)) is None:
                logger.warning("These samples have no %r column, so a wider model predicts them.", name)
            else:
                label_nk[:, index] = as_labels(X.obs[column]).fillna("").map(str.casefold)
        return label_nk


def metadata_column(X: Any, name: str) -> str | None:
    """Return the column of a cohort's sample sheet that has this name, or else spells this role."""
    obs = getattr(X, "obs", pd.DataFrame())
    try:
        return resolve_column(obs, name, "the subgroups")
    except InputError:
        return find_column(obs, name) if name in CONFOUNDER_ROLES else None


def _narrowest(label_nk: np.ndarray, keys: Sequence[Key]) -> np.ndarray:
    """For each sample, the position of the last key that it falls under, or -1."""
    found_n = np.full(len(label_nk), -1)
    for index, key in enumerate(keys):
        found_n[(label_nk[:, : len(key)] == np.array(key, dtype=object)).all(axis=1)] = index
    return found_n
