"""A fitted method that is ready for new cohorts."""

import logging
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.metadata import find_donors
from bulkrna.cohort.provenance import Provenance
from bulkrna.errors import InputError, some
from bulkrna.predictor.card import ModelCard
from bulkrna.predictor.conversion import to_training_unit
from bulkrna.predictor.expression_model import ExpressionModel
from bulkrna.predictor.intervals import Intervals
from bulkrna.predictor.storage import read_model_file, write_model_file
from bulkrna.reading import read_cohort
from bulkrna.report.wording.model import model_summary
from bulkrna.tasks import predict_table

logger = logging.getLogger(__name__)

LEAST_OVERLAP = 0.5
_OVERLAP_WITHOUT_WARNING = 0.8
_ROWS_AT_ONCE = 2000


@dataclass(repr=False)
class Model:
    """What `bulkrna fit` makes and saves.

    Attributes:
        card: What it predicts, what it was fitted on, and its cross-validated scores.
        estimator: The method, fitted on all training samples.
        expression: Fills in missing genes and measures novelty.
        novelty_limits: The distances above which a sample is flagged as unusual.
        intervals: For regression, the 90% intervals.
        provenance: Hashes of the training samples' and donors' names.
        genes: The genes that drive the method, strongest first.
        evaluation: The cross-validation, on a model that was just fitted. It is not saved.
    """

    card: ModelCard
    estimator: Any
    expression: ExpressionModel
    novelty_limits: np.ndarray
    intervals: Intervals | None
    provenance: Provenance
    genes: pd.DataFrame
    evaluation: Any = field(default=None, compare=False)

    def predict(self, adata: AnnData) -> pd.DataFrame:
        """Return `sample`, `prediction`, `lower` and `upper` or `p_<class>`, and the flag `unusual`.

        Args:
            adata: A cohort. Without `uns["unit"]`, it is first checked as `read_cohort` does.
                No sample's answer depends on the others.

        Raises:
            InputError: If its unit does not convert, or it has too few of the training genes.
        """
        adata = adata if "unit" in adata.uns else read_cohort(adata)
        given, trained = adata.uns["unit"], self.expression.unit
        source_g = self._locate_genes(adata)
        adata, assumed = to_training_unit(adata, trained)
        starts = range(0, adata.n_obs, _ROWS_AT_ONCE)
        parts = (
            [adata]
            if len(starts) == 1
            else (take_rows(adata, np.arange(adata.n_obs)[at : at + _ROWS_AT_ONCE]) for at in starts)
        )
        table = pd.concat([self._predict_rows(part, source_g) for part in parts], ignore_index=True)
        if assumed and table["unusual"].mean() > 0.5:
            raise InputError(
                f"Read as {given}, {table['unusual'].sum()} of {len(table)} samples are unlike the "
                f"training data ({trained}), so the conversion cannot be trusted: check --unit, and give the "
                "data as the training data was, or fit the model on this unit."
            )
        report = logger.warning if table["unusual"].any() else logger.info
        report(
            "%d of %d samples are unlike the training data (column 'unusual').",
            table["unusual"].sum(),
            len(table),
        )
        return table

    def donor_column_in(self, adata: AnnData) -> str | None:
        """Return the column that named the training donors, if the cohort has it under an unusual name."""
        usual = find_donors(adata).columns
        return next(
            (name for name in self.card.donor_columns if name in adata.obs and name not in usual), None
        )

    def save(self, path: str | Path) -> None:
        """Write the model atomically, with the weights it needs."""
        parts = {
            name: getattr(self, name) for name in ("estimator", "expression", "novelty_limits", "intervals")
        }
        tables = {"provenance": self.provenance.state(), "genes": self.genes.to_dict("list")}
        write_model_file(Path(path), asdict(self.card), tables, parts)

    def __repr__(self) -> str:
        return model_summary(self.card)

    def _locate_genes(self, adata: AnnData) -> np.ndarray:
        source_g = self.expression.locate(adata)
        if not sparse.issparse(adata.X):  # an outer join leaves genes that have a name and no value
            source_g = np.where(np.isnan(np.fmax.reduce(adata.X))[source_g], -1, source_g)
        overlap, expressed = (
            self.expression.overlap(source_g),
            self.expression.normaliser_.get_feature_names_out(),
        )
        found = f"The data has {overlap:.1%} of the model's {len(expressed)} expressed genes"
        if overlap < LEAST_OVERLAP:
            raise InputError(
                f"{found}: check that ids such as {some(adata.var_names[:2])} are of the species and kind of "
                f"{some(expressed[:2])}, or fit again with --genes-of this data."
            )
        if overlap < _OVERLAP_WITHOUT_WARNING:
            logger.warning("%s; the rest are predicted from those. Fitting with --genes-of is better.", found)
        else:
            logger.info("%s%s.", found, "; the rest are predicted from those" * (overlap < 1))
        return source_g

    def _predict_rows(self, adata: AnnData, source_g: np.ndarray) -> pd.DataFrame:
        completed, observed_n = self.expression.complete(adata, source_g)
        novelty_n3 = self.expression.novelty(completed)
        table = self.card.task_of_model.prediction_columns(predict_table(self.estimator, completed))
        if self.intervals is not None:
            table[["lower", "upper"]] = self.intervals.bounds(table.assign(novelty=novelty_n3[:, 0]))
        if self.card.floor is not None:
            table = table.clip(lower=self.card.floor)
        table.insert(0, "sample", adata.obs_names)
        return table.assign(
            unusual=(novelty_n3 > self.novelty_limits).any(axis=1) | (observed_n < LEAST_OVERLAP)
        )


def load_model(path: str | Path) -> Model:
    """Open a saved model. No code in the file is run.

    Raises:
        InputError: If the file is not a model, is damaged, or was written by a newer release.
    """
    about, tables, parts = read_model_file(Path(path))
    return Model(
        ModelCard(**about),
        **parts,
        provenance=Provenance.from_state(tables["provenance"]),
        genes=pd.DataFrame(tables["genes"]),
    )
