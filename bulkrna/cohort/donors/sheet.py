"""What the sample sheet says for and against a grouping."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from bulkrna.cohort.donors.candidates import codes_of
from bulkrna.cohort.donors.headings import names_a_time, setting_columns, trait_columns
from bulkrna.cohort.metadata import as_labels

_MANY_VALUES = 10
# Leaves room for a few wrong labels, or for a birthday between visits.
_SHARE_CONSTANT = 0.9
_SHARE_MATCHED = 0.95
_CHANCE = 1e-3
_SHARE_BETWEEN = 0.6


class Sheet:
    """The target, the settings and the personal traits of a cohort, as codes in which -1 is blank.

    Attributes:
        numbers: The targets that are numbers with many values.
        classes: The other targets.
    """

    def __init__(self, obs: pd.DataFrame, targets: Sequence[str]) -> None:
        settings, traits = setting_columns(obs), trait_columns(obs)
        labels = {name: as_labels(obs[name]) for name in {*targets, *settings, *traits}}
        self.codes = {name: codes_of(values) for name, values in labels.items()}
        numeric = {name: pd.to_numeric(labels[name], errors="coerce") for name in targets}
        self.numbers = {name: values for name, values in numeric.items() if values.nunique() > _MANY_VALUES}
        self.classes = [name for name in targets if name not in self.numbers]
        self.traits = [name for name in traits if name not in targets]
        # A date of birth or a survival time is one donor's own.
        own = [name for name in settings if names_a_time(name) and self.codes[name].max() >= _MANY_VALUES]
        self.settings = [name for name in settings if name not in traits + own]

    def recodes(self, code_n: np.ndarray, columns: Sequence[str]) -> bool:
        """Say whether the groups are those of one of the columns, under other names."""
        return any(_are_alike(code_n, self.codes[name]) for name in columns)

    def is_design(self, code_n: np.ndarray) -> bool:
        """Say whether the groups are the cells of an experiment: each class in each level of one setting."""
        crossed = product(self.classes, self.settings)
        return any(
            _are_alike(code_n, self.codes[one] * len(code_n) + self.codes[other]) for one, other in crossed
        )

    def mirrors_a_class(self, rows: np.ndarray, code_m: np.ndarray) -> bool:
        """Say whether the groups are a target's classes, with at most a few of those split."""
        n_groups = np.count_nonzero(np.bincount(code_m) > 1)
        few = [name for name in self.classes if n_groups < 2 * (self.codes[name].max() + 1)]
        return self.constant(rows, code_m, few)

    def fills_a_level(self, rows: np.ndarray) -> bool:
        """Say whether some samples are most of one class or setting, and of no other."""
        for name in {*self.classes, *self.settings}:
            code_n = self.codes[name]
            size = np.count_nonzero(code_n == code_n[rows[0]])
            if code_n[rows[0]] >= 0 and np.ptp(code_n[rows]) == 0 and len(rows) > 0.7 * size:
                return True
        return False

    def constant(self, rows: np.ndarray, code_m: np.ndarray, columns: Sequence[str]) -> bool:
        """Say whether one of the columns is constant within the rows' groups, as chance would not make it."""
        for name in columns:
            value_m = pd.Series(self.codes[name][rows])
            by_group = value_m[value_m >= 0].groupby(code_m[value_m >= 0])
            groups = by_group.agg(["size", "nunique"]).query("size > 1")
            sizes = groups["size"][groups["nunique"] == 1].to_numpy()
            share_c = value_m[value_m >= 0].value_counts(normalize=True).to_numpy()
            chance = {size: np.sum(share_c**size) for size in set(sizes)}
            # Each exception allows as many more ways to be constant as there are groups.
            ways = (len(groups) - len(sizes)) * np.log(max(1, len(groups)))
            surprise = -sum(np.log(max(chance[size], 1e-300)) for size in sizes) - ways
            if len(sizes) >= max(2, _SHARE_CONSTANT * len(groups)) and surprise > -np.log(_CHANCE):
                return True
        return False

    def mostly_between(self, rows: np.ndarray, code_m: np.ndarray) -> bool:
        """Say whether a target differs far more between the rows' groups than within them."""
        targets = [self.numbers[name].iloc[rows].rank().to_frame() for name in self.numbers]
        targets += [pd.get_dummies(self.codes[name][rows], dtype=float) for name in self.classes]
        return any(
            each.groupby(code_m).var().mean().sum(skipna=False) < (1 - _SHARE_BETWEEN) * each.var().sum()
            for each in targets
        )

    def causes(self, rows: np.ndarray, code_m: np.ndarray) -> np.ndarray:
        """Return columns for the target and the settings, but none so fine that it stands for the groups."""
        columns = [np.ones((len(rows), 1))]
        for values in self.numbers.values():
            rank_m = values.iloc[rows].rank(pct=True).fillna(0.5).to_numpy()
            columns.append(np.vander(rank_m, 4 if len(np.unique(code_m)) > 10 else 2))
        levels = [
            pd.get_dummies(self.codes[name][rows], dtype=float).to_numpy()
            for name in dict.fromkeys([*self.classes, *self.settings])
            if name not in self.numbers
        ]
        for level_mk in sorted(levels, key=lambda each: each.shape[1]):
            nested = len(np.unique(np.c_[code_m, level_mk.argmax(axis=1)], axis=0)) == len(np.unique(code_m))
            too_fine = nested and 2 * level_mk.shape[1] > len(np.unique(code_m))
            if not too_fine and sum(each.shape[1] for each in [*columns, level_mk]) <= len(rows) / 3:
                columns.append(level_mk)
        return np.hstack(columns)


def _are_alike(code_n: np.ndarray, other_n: np.ndarray) -> bool:
    pairs = pd.DataFrame({"one": code_n, "other": other_n})
    pairs = pairs[pairs.min(axis=1) >= 0].drop_duplicates()
    return len(pairs) > (code_n.max() + 1) / 2 and pairs.nunique().min() >= _SHARE_MATCHED * len(pairs)
