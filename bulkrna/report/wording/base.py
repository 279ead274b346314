"""The form that every finding's words take."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import singledispatch
from typing import TYPE_CHECKING, Any

import pandas as pd

from bulkrna.sections import Section
from bulkrna.tasks import Task

if TYPE_CHECKING:
    from bulkrna.evaluation.result import Evaluation
else:  # `singledispatch` resolves annotations when it registers, and evaluation imports this package
    Evaluation = Any

__all__ = ["Evaluation", "Wording", "describe", "in_a_sentence", "joined", "listed", "with_headings"]


@dataclass(frozen=True)
class Wording:
    """Sentences of the verdict, reasons to doubt it, things to know, and tables for the report."""

    verdict: Sequence[str] = ()
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()
    sections: Sequence[Section] = ()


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


def listed(names: Iterable[object], most: int = 6) -> str:
    *first, last = shown = [str(name) for name in names]
    if len(shown) > most:
        first, last = shown[:most], f"{len(shown) - most} more"
    return f"{', '.join(first)} and {last}" if first else last
