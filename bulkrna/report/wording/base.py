"""The form that every finding's words take."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from functools import singledispatch
from typing import TYPE_CHECKING, Any

import pandas as pd

from bulkrna.sections import Section
from bulkrna.tasks import Task

if TYPE_CHECKING:
    from bulkrna.evaluation.result import Evaluation
else:  # `singledispatch` resolves annotations when it registers, and evaluation imports this package
    Evaluation = Any

__all__ = [
    "Evaluation",
    "Gravity",
    "Wording",
    "describe",
    "in_a_sentence",
    "joined",
    "listed",
    "with_headings",
    "with_interval",
]


class Gravity(IntEnum):
    """How much a sentence should shake a reader's trust in the answer."""

    NONE = 0
    SLIGHT = 1
    REAL = 2
    GRAVE = 3


@dataclass(frozen=True)
class Wording:
    """Sentences of the verdict, warnings, things to know, and tables for the report.

    Attributes:
        weighed: The gravity of those sentences of the verdict that check the answer and are no part of it,
            and of any warning that is not grave.
        methods: Sentences for a manuscript's methods.
    """

    verdict: Sequence[str] = ()
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()
    sections: Sequence[Section] = ()
    weighed: Sequence[tuple[str, Gravity]] = ()
    methods: Sequence[str] = ()

    def weighing(self, gravity: Gravity) -> "Wording":
        """Mark all of the verdict and warnings as the outcome of a check."""
        return replace(self, weighed=[(sentence, gravity) for sentence in (*self.verdict, *self.warnings)])

    @property
    def answer(self) -> list[str]:
        return [sentence for sentence in self.verdict if sentence not in dict(self.weighed)]

    @property
    def doubts(self) -> list[str]:
        """The reasons to doubt the answer, gravest first."""
        gravity = dict.fromkeys(self.warnings, Gravity.GRAVE) | dict(self.weighed)
        return sorted(filter(gravity.__getitem__, gravity), key=lambda sentence: -gravity[sentence])

    @property
    def passed(self) -> list[str]:
        return [sentence for sentence, gravity in self.weighed if gravity == Gravity.NONE]


@singledispatch
def describe(finding: object, result: Evaluation) -> Wording:
    raise TypeError(f"No wording is registered for {type(finding).__name__}.")


@describe.register
def _ready_made(finding: Section, result: Evaluation) -> Wording:
    return Wording(sections=[finding])


def joined(parts: Sequence[Wording]) -> Wording:
    return Wording(
        *([item for part in parts for item in getattr(part, each.name)] for each in fields(Wording))
    )


def with_headings(scores: pd.DataFrame, task: Task) -> pd.DataFrame:
    """Head a table of scores for readers."""
    return scores.rename(columns=lambda key: task.metric_labels.get(key, key.capitalize()))


def in_a_sentence(label: str) -> str:
    """Put a metric's label in lower case, unless it is an abbreviation or a name."""
    first = label.split()[0]
    return label[0].lower() + label[1:] if first.isalpha() and first.istitle() and len(first) > 1 else label


def with_interval(value: float, low: float, high: float, *, digits: int = 2) -> str:
    return (
        "not estimable" if pd.isna(value) else f"{value:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"
    )


def listed(names: Iterable[object], most: int = 6) -> str:
    *first, last = shown = [str(name) for name in names]
    if len(shown) > most:
        first, last = shown[:most], f"{len(shown) - most} more"
    return f"{', '.join(first)} and {last}" if first else last
