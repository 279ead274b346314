"""A fitted method that is ready for new cohorts."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.metadata import find_donors
from bulkrna.cohort.provenance import Provenance
from bulkrna.errors import InputError, some
from bulkrna.features.gene_lists import read_gene_sets
from bulkrna.methods.adaptation.logs import values_on
from bulkrna.methods.adaptation.reference import Reference
from bulkrna.methods.panels.scores import gene_scores_in
from bulkrna.methods.with_covariates import check_covariates
from bulkrna.predictor.card import ModelCard
from bulkrna.predictor.conversion import Trust, to_unit
from bulkrna.predictor.explanation import explain
from bulkrna.predictor.expression_model import ExpressionModel
from bulkrna.predictor.formula import formula_of
from bulkrna.predictor.intervals import Intervals
from bulkrna.predictor.labs import Lab, nearest_lab
from bulkrna.predictor.novelty import is_unusual
from bulkrna.predictor.overlap import Probe, check_overlap, lacks_most, locate_genes
from bulkrna.predictor.several import EACH_MODEL, Models, each_of, one_or_several
from bulkrna.predictor.shift import judge
from bulkrna.predictor.stand_in import stand_in_reference
from bulkrna.predictor.storage import check_model_output, read_model_file, write_model_file
from bulkrna.predictor.storage.file import Contents
from bulkrna.reading import read_cohort
from bulkrna.report.wording.genes import formula_text
from bulkrna.report.wording.model import model_summary, shift_warning
from bulkrna.tasks import predict_table

logger = logging.getLogger(__name__)

_ROWS_AT_ONCE = 2000
_PARTS = ("estimator", "expression", "novelty_limits", "intervals", "reference", "labs")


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
        reference: What a new batch is compared with. The files of earlier releases have none.
        labs: The labs that it is adapted to, if any.
        labelled_for_adapting: Hashes of the samples and donors whose labels it was adapted with.
        gene_sets: The effects by gene set, on a model that was just fitted with some. They are not saved.
    """

    card: ModelCard
    estimator: Any
    expression: ExpressionModel
    novelty_limits: np.ndarray
    intervals: Intervals | None
    provenance: Provenance
    genes: pd.DataFrame
    evaluation: Any = field(default=None, compare=False)
    reference: Reference | None = None
    labs: Sequence[Lab] = ()
    labelled_for_adapting: Provenance = field(default_factory=Provenance)
    gene_sets: pd.DataFrame | None = field(default=None, compare=False)

    @property
    def formula(self) -> str | None:
        """A panel written out. An adapted model has none, since it corrects each gene first."""
        formula = None if self.labs else formula_of(self.estimator, self.card.positive)
        return None if formula is None else formula_text(formula, self.card, self.genes)

    def predict(self, adata: AnnData, how_to_adapt: str = "`model.adapt(adata)`") -> pd.DataFrame:
        """Return `sample`, `prediction`, `lower` and `upper` or `p_<class>`, and the flag `unusual`.

        Args:
            adata: A cohort. Without `uns["unit"]`, it is first checked as `read_cohort` does.
                No sample's answer depends on the others.
            how_to_adapt: The command that messages offer, if the cohort is shifted.

        Raises:
            InputError: If its unit does not convert, or it has too few of the training genes.
        """
        adata = adata if "unit" in adata.uns else read_cohort(adata)
        reference, given = self.reference or stand_in_reference(self.expression), adata.uns["unit"]
        wanted = self._unit(reference)
        advice = f"adapt the model to this data with {how_to_adapt}"
        source_g = locate_genes(reference.genes_, adata)
        adata, trust = to_unit(adata, wanted, self.card.unit_is_guess, advice)
        known_g = np.any([~np.isnan(lab.adaptation.slope_g) for lab in self.labs] or [True], axis=0)
        self.check_genes(reference, adata, (source_g >= 0) & known_g)
        check_covariates(self.estimator, adata)
        donors = find_donors(adata)
        shifted, too_far = judge(reference, self.labs, adata, source_g, donors.codes)

        parts = np.array_split(np.arange(adata.n_obs), -(-adata.n_obs // _ROWS_AT_ONCE))
        table = pd.concat(
            [
                self._predict_rows(reference, take_rows(adata, rows) if len(parts) > 1 else adata, source_g)
                for rows in parts
            ],
            ignore_index=True,
        )
        too_far |= table["unusual"].mean() > 0.5 or (shifted and trust is Trust.IF_UNSHIFTED)
        if too_far and trust is not Trust.ALWAYS:
            raise InputError(
                f"Read as {given}, the samples lie too far from those that the model knows ({wanted}), "
                f"so the conversion cannot be trusted: check --unit, or else {advice}"
            )
        if shifted:
            logger.warning(shift_warning(self.card, adata.n_obs, donors.count, how_to_adapt))
        if gene_scores_in(self.estimator) is not None:
            blank_n = np.isnan(values_on(adata, source_g)).any(axis=1)
            table["unusual"] |= blank_n
            if blank_n.any():
                logger.warning(
                    "A gene of the panel is blank in %s. It was estimated, so those are marked 'unusual'.",
                    some(adata.obs_names[blank_n]),
                )
        report = logger.warning if table["unusual"].any() else logger.info
        report(
            "%d of %d samples are unlike the training data (column 'unusual').",
            table["unusual"].sum(),
            len(table),
        )
        return table

    def explain(self, adata: AnnData, gene_sets: str | Path | None = None) -> pd.DataFrame:
        """Return each sample's strongest genes: `sample`, `class`, `gene`, `level` and `contribution`.

        With a row for a typical sample and one for the rest, a sample's contributions add up to its
        prediction; for classes, to the log-odds of `class`.

        Args:
            gene_sets: A GMT file. The rows are then its strongest sets, which overlap and do not add up.
        """
        adata = adata if "unit" in adata.uns else read_cohort(adata)
        return self.explain_table(adata, self.predict(adata), gene_sets)

    def explain_table(
        self, adata: AnnData, table: pd.DataFrame, gene_sets: str | Path | None
    ) -> pd.DataFrame:
        """Do as `explain` does, for the table that `predict` has given."""
        reference = self.reference or stand_in_reference(self.expression)
        source_g, sets = (
            locate_genes(reference.genes_, adata),
            read_gene_sets(gene_sets) if gene_sets else None,
        )
        adata, _ = to_unit(adata, self._unit(reference), self.card.unit_is_guess, "")
        return pd.concat(
            [
                explain(self, self.expression.complete(samples)[0], table.iloc[rows], sets)
                for rows, samples, _, _ in self._by_lab(reference, adata, source_g)
            ],
            ignore_index=True,
        )

    def adapt(self, data: Any, target: str | None = None, **options: Any) -> "Model":
        """Return a copy that is adapted to a cohort. The arguments are those of `bulkrna.adapt`."""
        from bulkrna.predictor.adapt import adapt  # which needs this module

        return cast(Model, adapt(self, data, target, **options))

    def answer(self, adata: AnnData) -> pd.DataFrame:
        """Return the method's bare predictions for samples on the training genes, filling in their gaps."""
        completed, _ = self.expression.complete(adata)
        return self.card.task_of_model.prediction_columns(predict_table(self.estimator, completed))

    def check_genes(self, reference: Reference, adata: AnnData, present_g: np.ndarray) -> None:
        """Refuse a cohort that lacks the genes which the method reads."""
        if gene_scores_in(self.estimator) is not None and not present_g.all():
            raise InputError(
                f"The data lacks {some(reference.genes_[~present_g])}, and a panel needs all its genes: "
                "add them, or fit again with --genes-of this data."
            )
        # No gene is listed for a method that is too slow to probe.
        probe = None if self.genes.empty else Probe(reference, self.answer, adata.obs)
        check_overlap(reference, probe, adata, present_g)

    def donor_column_in(self, adata: AnnData) -> str | None:
        """Return the column that named the training donors, if the cohort has it under an unusual name."""
        usual = find_donors(adata).columns
        return next(
            (name for name in self.card.donor_columns if name in adata.obs and name not in usual), None
        )

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the model atomically. Replacing anything but the same job's model needs `overwrite`."""
        check_model_output(path, [], overwrite, self.card.target, self.card.method, self.card.positive)
        write_model_file(Path(path), *self.contents())

    def contents(self) -> Contents:
        """Return the three sections of its file."""
        parts = {name: getattr(self, name) for name in _PARTS}
        tables = {
            "provenance": self.provenance.state(),
            "labelled_for_adapting": self.labelled_for_adapting.state(),
            "genes": self.genes.to_dict("list"),
        }
        return asdict(self.card), tables, parts

    def __repr__(self) -> str:
        return model_summary(self.card)

    def _unit(self, reference: Reference) -> str:
        return self.labs[0].adaptation.unit if self.labs else reference.unit_

    def _predict_rows(self, reference: Reference, adata: AnnData, source_g: np.ndarray) -> pd.DataFrame:
        parts = self._by_lab(reference, adata, source_g)
        return pd.concat(
            [self._describe(each, known_g, lab).set_axis(rows) for rows, each, known_g, lab in parts]
        ).sort_index()

    def _by_lab(
        self, reference: Reference, adata: AnnData, source_g: np.ndarray
    ) -> Iterator[tuple[np.ndarray, AnnData, np.ndarray, Lab | None]]:
        """Yield each lab's rows, their corrected values on the training genes, its genes' sources, and it."""
        if not self.labs:
            genes, uns = pd.DataFrame(index=reference.genes_), {"unit": adata.uns["unit"]}
            yield (
                np.arange(adata.n_obs),
                AnnData(values_on(adata, source_g), adata.obs, genes, uns),
                source_g,
                None,
            )
            return
        lab_n = nearest_lab(self.labs, reference, adata, source_g)
        for index in np.unique(lab_n):
            lab, rows = self.labs[index], np.flatnonzero(lab_n == index)
            corrected = lab.adaptation.corrected(reference, take_rows(adata, rows), source_g)
            yield rows, corrected, np.where(np.isnan(lab.adaptation.slope_g), -1, source_g), lab

    def _describe(self, adata: AnnData, source_g: np.ndarray, lab: Lab | None) -> pd.DataFrame:
        lacking_n = lacks_most(adata, source_g >= 0, self.expression.normaliser_.columns_, self.genes)
        novelty_nm = self.expression.novelty(*self.expression.complete(adata))
        table = self.answer(adata)
        if lab is not None:
            table = lab.adaptation.adjusted(self.card.task_of_model, self.estimator, table)
        if self.intervals is not None:
            samples = table.assign(novelty=novelty_nm[:, 0])
            table[["lower", "upper"]] = self.intervals.bounds(samples, None if lab is None else lab.widening)
        if self.card.floor is not None:
            table = table.clip(lower=self.card.floor)
        table.insert(0, "sample", adata.obs_names)
        limits = self.novelty_limits if lab is None else lab.novelty_limits
        return table.assign(unusual=is_unusual(novelty_nm, limits) | lacking_n)


def load_model(path: str | Path) -> Model | Models:
    """Open a saved model, which is `Models` if it has several targets. No code in the file is run.

    Raises:
        InputError: If the file is not a model, is damaged, or was written by a newer release.
    """
    contents = read_model_file(Path(path))
    if EACH_MODEL not in contents[0]:
        return _model_of(*contents)
    return one_or_several(map(_model_of, *(section[EACH_MODEL] for section in contents)))


def models_in(given: Any) -> list[Model]:
    """Return each target's model, from a file or from what `fit` returned."""
    return each_of(given if isinstance(given, Model | Models) else load_model(given))


def _model_of(about: dict[str, Any], tables: dict[str, Any], parts: dict[str, Any]) -> Model:
    return Model(
        ModelCard(**about),
        **parts,
        provenance=Provenance.from_state(tables["provenance"]),
        labelled_for_adapting=Provenance.from_state(
            tables.get("labelled_for_adapting", Provenance().state())
        ),
        genes=pd.DataFrame(tables["genes"]),
    )
