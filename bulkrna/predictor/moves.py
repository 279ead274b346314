"""Moving genes in real samples, and watching what a fitted method answers. Axes: p probes, m moved genes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.matrix import dense
from bulkrna.cohort.units import LINEAR_UNITS, LOG_FACTORS
from bulkrna.features.normaliser import per_million
from bulkrna.predictor.expression_model import ExpressionModel
from bulkrna.tasks import Task, predict_table

_PROBES_AT_ONCE = 512


@dataclass(frozen=True)
class Moves:
    """Samples on the training genes and unit. Genes are numbered as `expression` outputs them."""

    samples: AnnData
    task: Task
    expression: ExpressionModel

    def outputs(self, estimator: Any, samples: AnnData) -> pd.DataFrame:
        return self.task.additive_columns(predict_table(estimator, samples))

    def change(
        self, estimator: Any, rows: np.ndarray, genes: np.ndarray, step_pm: np.ndarray
    ) -> pd.DataFrame:
        """Return half of the difference between moving each row's genes up by its step, in SDs, and down."""
        return self.changes([estimator], rows, genes, step_pm)[0]

    def changes(
        self, estimators: Sequence[Any], rows: np.ndarray, genes: np.ndarray, step_pm: np.ndarray
    ) -> list[pd.DataFrame]:
        """Return each estimator's `change`."""
        ups, downs = (self._moved(estimators, rows, genes, sign * step_pm) for sign in (1, -1))
        return [(up - down) / 2 for up, down in zip(ups, downs, strict=True)]

    def _moved(
        self, estimators: Sequence[Any], rows: np.ndarray, genes: np.ndarray, step_pm: np.ndarray
    ) -> list[pd.DataFrame]:
        """Return the outputs for the samples `rows`, each with `genes` moved by its own steps, in SDs."""
        normaliser, unit, tables = self.expression.normaliser_, self.expression.unit, []
        columns = normaliser.columns_[genes]
        for start in range(0, max(len(rows), 1), _PROBES_AT_ONCE):
            part = slice(start, start + _PROBES_AT_ONCE)
            x_pg, shift_pm = dense(self.samples.X[rows[part]]), step_pm[part] * normaliser.scale_[genes]
            if unit in LINEAR_UNITS:
                x_pg *= per_million(x_pg)
                x_pg[:, columns] = np.expm1(np.log1p(x_pg[:, columns]) + shift_pm).clip(min=0)
            else:
                x_pg[:, columns] += shift_pm / LOG_FACTORS.get(unit, 1)
            obs = self.samples.obs.iloc[rows[part]].set_axis([f"probe {row}" for row in range(len(x_pg))])
            probes = AnnData(x_pg, obs, self.samples.var, dict(self.samples.uns))
            tables.append([self.outputs(estimator, probes) for estimator in estimators])
        return [pd.concat(parts, ignore_index=True) for parts in zip(*tables, strict=True)]
