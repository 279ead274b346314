"""The result of evaluating several targets in one run."""

from collections.abc import Iterable
from html import escape
from typing import Any

import pandas as pd

from bulkrna.evaluation.result import Evaluation
from bulkrna.tables import by_target


class Evaluations(dict[str, Evaluation]):
    """Each target's `Evaluation`, by its name. The tables join theirs, with a first column `target`."""

    @property
    def scores(self) -> pd.DataFrame:
        return self._joined("scores")

    @property
    def predictions(self) -> pd.DataFrame:
        return self._joined("predictions")

    @property
    def details(self) -> pd.DataFrame:
        return self._joined("details")

    @property
    def by_group(self) -> pd.DataFrame:
        return self._joined("by_group")

    @property
    def acceleration(self) -> pd.DataFrame:
        return self._joined("acceleration")

    @property
    def config(self) -> dict[str, Any]:
        return next(iter(self.values())).config

    @property
    def warnings(self) -> list[str]:
        return [f"{target}: {text}" for target, result in self.items() for text in result.warnings]

    @property
    def failed(self) -> list[str]:
        return [f"{name} ({target})" for target, result in self.items() for name in result.failed]

    def __repr__(self) -> str:
        return "\n\n".join(f"{target}\n{'-' * len(target)}\n{result}" for target, result in self.items())

    def _repr_html_(self) -> str:
        return "".join(f"<h4>{escape(target)}</h4>{result._repr_html_()}" for target, result in self.items())

    def _joined(self, table: str) -> pd.DataFrame:
        return by_target({target: getattr(result, table) for target, result in self.items()})


def one_or_several(results: Iterable[Evaluation]) -> Evaluation | Evaluations:
    several = Evaluations((result.cohort.target.name, result) for result in results)
    return several if len(several) > 1 else next(iter(several.values()))
