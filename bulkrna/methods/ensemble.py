"""The paper's ensemble: copies of one method, each on its own draw of the training rows."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import check_is_fitted

from bulkrna.errors import InputError
from bulkrna.methods.strategy import Strategy
from bulkrna.methods.subsampled import Subsampled
from bulkrna.sections import Curve, Section


class Ensemble(Strategy):
    """Average the predictions, or class probabilities, of several members.

    Args:
        estimator: The method that each member is a copy of.
        members: How many there are.
        draw_size: The most rows that one is fitted on. With fewer rows, members differ by seed alone.
        vote: Let each member of a classifier cast one vote. The mean probability counts as one more
            voter, which settles ties and can never overturn a majority.
        seed: Member k draws its rows, and seeds each of its steps, with `seed + k`.

    Attributes:
        members_: The fitted members.
    """

    def __init__(
        self, estimator: Any, members: int = 15, draw_size: int = 10_000, vote: bool = False, seed: int = 0
    ) -> None:
        self.estimator = estimator
        self.members = members
        self.draw_size = draw_size
        self.vote = vote
        self.seed = seed

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        if self.members < 1:
            raise InputError(f"An ensemble of {self.members} members predicts nothing: raise --members.")
        alike = len(y) <= self.draw_size and not _seeds_of(self.estimator)
        fitted = [
            Subsampled(_reseeded(self.estimator, seed), self.draw_size, seed).fit(X, y, groups)
            for seed in range(self.seed, self.seed + (1 if alike else self.members))
        ]
        self.members_ = fitted * (self.members // len(fitted))
        self._classes = np.unique(y) if is_classifier(self) else None
        return self

    @property
    def classes_(self) -> np.ndarray:
        if self._classes is None:
            raise AttributeError("A regressor has no classes_.")
        return self._classes

    def predict_table(self, X: Any) -> pd.DataFrame:
        """Return the prediction, then the same columns as they stood after each member: `after_<k>_...`."""
        check_is_fitted(self)
        outputs = list(self._running_outputs(X))
        steps = [self._table(output, f"after_{count}_") for count, output in enumerate(outputs, 1)]
        return pd.concat([self._table(outputs[-1]), *steps], axis=1)

    def sections(self, name: str, truth: np.ndarray, table: pd.DataFrame) -> list[Section]:
        curve = pd.DataFrame(
            {"Members": count} | self._scores(truth, table, f"after_{count}_")
            for count in range(1, self.members + 1)
        )
        text = (
            f"Each member has its own seed, and its own draw of up to {self.draw_size:,} training rows. "
            "Scores pool the folds."
        )
        return [Section(f"{name}: the score after each member", text, curve, Curve(*curve.columns[:2]))]

    def _output(self, X: Any) -> np.ndarray:
        *_, output = self._running_outputs(X)
        return output

    def _running_outputs(self, X: Any) -> Iterator[np.ndarray]:
        total: Any = 0
        votes_nc: Any = 0
        for count, member in enumerate(self.members_, 1):
            output = self._output_of(member, X)
            total = total + output
            if self.vote and is_classifier(self):
                votes_nc = votes_nc + np.eye(len(self.classes_))[output.argmax(axis=1)]
                yield (votes_nc + total / count) / (count + 1)
            else:
                yield total / count


def _reseeded(estimator: Any, seed: int) -> Any:
    return clone(estimator).set_params(**dict.fromkeys(_seeds_of(estimator), seed))


def _seeds_of(estimator: Any) -> list[str]:
    return [key for key in estimator.get_params() if key.rpartition("__")[2] in ("seed", "random_state")]
