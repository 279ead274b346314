"""Fitting several estimators on one fold, with the work that reads no label done once."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any

import pandas as pd
from anndata import AnnData
from sklearn.base import clone

from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.sharing import Memo
from bulkrna.errors import InputError, UnavailableError
from bulkrna.evaluation.adapting import with_adapting
from bulkrna.evaluation.folds import Fold
from bulkrna.evaluation.plan import CVPlan
from bulkrna.evaluation.store import FoldPredictions
from bulkrna.methods.pipeline import fit_with_groups
from bulkrna.tasks import predict_table

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fit:
    """One estimator to fit in one fold.

    Attributes:
        place: The caller's number for it, then the fold's index.
        shares: Whether it may be given what others have read. A user's estimator might change that.
        family: For a method that may run beside others in this process, what it shares its work with.
        keep: Whether the fitted estimator is wanted back.
    """

    place: tuple[int, int]
    name: str
    estimator: Any
    shares: bool
    family: str | None
    plan: CVPlan
    keep: bool

    @property
    def fold(self) -> Fold:
        return self.plan.folds[self.place[1]]

    @property
    def rows(self) -> Hashable:
        """Equal for fits that train on the same samples and predict the same others."""
        return id(self.plan.adata), self.fold.train.tobytes(), self.fold.test.tobytes()


@dataclass(frozen=True)
class Outcome:
    """A fit's predictions or, in `note`, why there are none."""

    predictions: FoldPredictions | None = None
    fitted: Any = None
    note: str = ""
    unavailable: bool = False


Placed = tuple[tuple[int, int], Outcome]
Wanted = Callable[[Fit], bool]


def fit_together(fits: Sequence[Fit], wanted: Wanted = lambda fit: True) -> Iterator[Placed]:
    """Yield the place and outcome of each fit that is still `wanted` in its turn. Their `rows` are equal."""
    shared, counts = None, Counter(fit.name for fit in fits)
    for name, of_one_method in groupby(fits, attrgetter("name")):
        for fit in filter(wanted, of_one_method):
            if fit.shares:
                rows = shared = shared or _Rows(fit)
            else:
                rows = _Rows(fit)
            with (rows.memo if fit.shares else Memo()).in_use(keep_private=counts[name] > 1):
                outcome = _attempt(fit, rows.train, rows.test)
            yield fit.place, outcome
        if shared is not None:
            shared.memo.forget_private()


class _Rows:
    def __init__(self, fit: Fit) -> None:
        self.train, self.test = (take_rows(fit.plan.adata, rows) for rows in (fit.fold.train, fit.fold.test))
        self.memo = Memo(self.train, self.test)


def _attempt(fit: Fit, train: AnnData, test: AnnData) -> Outcome:
    try:
        return _fit_and_predict(fit, train, test)
    except UnavailableError as error:
        return Outcome(note=str(error), unavailable=True)
    except Exception as error:
        logger.debug("%s failed", fit.name, exc_info=True)
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        return Outcome(note=kind + " ".join(str(error).split()))


def _fit_and_predict(fit: Fit, train: AnnData, test: AnnData) -> Outcome:
    plan, fold, index, started = fit.plan, fit.fold, fit.place[1], time.perf_counter()
    if not plan.task.suits(fit.estimator):
        raise InputError(f"The estimator is not for {plan.task.name}: give one that is.")
    y, donors = plan.target.y[fold.train], plan.donors.codes[fold.train]
    fitted = fit_with_groups(clone(fit.estimator), train, y, donors)
    scored, unscored = predict_table(fitted, test).set_axis(fold.test), pd.DataFrame()
    if plan.unscored is not None and len(rows := plan.unscored.rows_by_fold[index]):
        unscored = predict_table(fitted, take_rows(plan.unscored.adata, rows)).set_axis(rows)
    if plan.adapts or plan.also_adapted:
        scored, unscored = with_adapting(plan, index, train, fitted, scored, unscored)
    if not plan.task.is_finite(scored):
        raise ArithmeticError("some predictions are not finite")
    predictions = FoldPredictions(scored, unscored, time.perf_counter() - started)
    return Outcome(predictions, fitted if fit.keep else None)
