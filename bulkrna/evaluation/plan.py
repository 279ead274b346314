"""Deciding who is predicted from whom: the labelled samples, their donors and the folds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.conditions import meets
from bulkrna.cohort.donors import FoundDonors, infer_donors
from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.metadata import as_labels, find_donors, resolve_column, study_labels
from bulkrna.cohort.splits import holdout
from bulkrna.errors import InputError
from bulkrna.evaluation.folds import Fold, given_folds, stratified_folds
from bulkrna.options import AdaptingOptions, AnalysisOptions, LabelOptions, PlanOptions
from bulkrna.tasks import Metric, Target, Task, read_target

NAMES_FOLDS = r"(?i)cv|(.*[\W_]|cv|k)?(fold|split|partition)s?([\W_]?(id|no|number|index))?"


@dataclass(frozen=True)
class LabelledCohort:
    """Samples whose predictions are scored. As it stands, it is a cohort that validates a saved model.

    Attributes:
        adata: The samples. The target is not in their `obs`, so no method can read it.
        options: How the labels and donors were read and, for a plan, how the folds were made.
        other_targets: The run's other targets, by sample name. They are not in `adata` either.
    """

    adata: AnnData
    target: Target
    donors: FoundDonors
    options: LabelOptions
    other_targets: pd.DataFrame = field(default_factory=pd.DataFrame, kw_only=True)

    @property
    def hidden(self) -> tuple[str, ...]:
        """The columns that no method may read."""
        return (*self.target.columns, *self.other_targets)

    @property
    def sheet(self) -> pd.DataFrame:
        """The sample sheet as checks read it: with the other targets, since one may stand in for another."""
        return self.adata.obs.join(self.other_targets)

    def full_name(self, method: str) -> str:
        """Name a method so that it is told from its runs on other targets."""
        return f"{method} for {self.target.name}" if len(self.other_targets.columns) else method

    @property
    def task(self) -> Task:
        return self.target.task

    @property
    def studies(self) -> pd.Series | None:
        """Each sample's lab or study, if there are several."""
        return study_labels(self.adata)

    @property
    def held_out(self) -> str | None:
        """The column whose groups, such as studies, are held out whole and scored one by one."""
        return None

    @property
    def adapts(self) -> bool:
        """Whether the scores are those after adapting to each held-out group."""
        return isinstance(self.options, AdaptingOptions) and bool(
            self.options.adapt or self.options.adapt_labels
        )

    @property
    def prevalence(self) -> float | None:
        """How common the class of interest is where the test would be used, if the user has said."""
        return self.options.prevalence if isinstance(self.options, AnalysisOptions) else None

    @property
    def lead_metric(self) -> Metric:
        return self.task.metrics_between_studies[0] if self.held_out else self.task.metrics[0]

    @property
    def cross_validated(self) -> bool:
        return False

    def scored_apart(self) -> list[np.ndarray]:
        """Return the sets of rows that are each scored on their own, the scores being averaged."""
        return [np.arange(self.adata.n_obs)]

    def with_donors(self, scored: pd.DataFrame) -> pd.DataFrame:
        return scored.assign(donor=self.donors.codes[scored.index])

    def with_donors_and_folds(self, scored: pd.DataFrame) -> pd.DataFrame:
        return self.with_donors(scored).assign(fold=self.fold_names()[scored.index])

    def fold_names(self) -> np.ndarray:
        return np.full(self.adata.n_obs, "external", dtype=object)


@dataclass(frozen=True)
class Unscored:
    """Samples that `--where` keeps out of training and scoring, but that are still predicted.

    Attributes:
        rows_by_fold: For each fold, the samples whose donors its model has not seen and that it predicts.
    """

    adata: AnnData
    y: np.ndarray
    donors: np.ndarray
    rows_by_fold: list[np.ndarray]


@dataclass(frozen=True)
class CVPlan(LabelledCohort):
    """A labelled cohort with the folds of its cross-validation.

    Attributes:
        fold_column: The column that gave the folds, if they were not drawn.
        split_donors: How many donors `--group` lets be both trained on and tested.
        also_adapted: Predictions after adapting to each held-out group are made too, for the audit.
    """

    options: PlanOptions
    folds: list[Fold] = field(default_factory=list)
    fold_column: str | None = None
    unscored: Unscored | None = None
    split_donors: int = 0
    also_adapted: bool = False

    @property
    def held_out(self) -> str | None:
        # One donor cannot be scored alone, so leaving each out in turn is pooled.
        pooled = re.fullmatch(NAMES_FOLDS, self.fold_column or "fold") or len(self.folds) >= self.donors.count
        return None if pooled else self.fold_column

    @property
    def cross_validated(self) -> bool:
        return True

    @property
    def stratified(self) -> bool:
        """Whether the folds were drawn to balance the target."""
        return self.fold_column is None and self.options.test_size is None

    def scored_apart(self) -> list[np.ndarray]:
        tests = [fold.test for fold in self.folds]
        return tests if self.held_out or self.task.scored_within_folds else [np.sort(np.concatenate(tests))]

    def fold_names(self) -> np.ndarray:
        name_n = np.full(self.adata.n_obs, None, dtype=object)
        for fold in self.folds:
            name_n[fold.test] = fold.name
        return name_n


def plan_folds(adata: AnnData, target: str, options: PlanOptions | None = None) -> CVPlan:
    """Split a cohort into folds in which no donor is both trained on and tested.

    Raises:
        InputError: If a column is missing, or the cohort or one of its classes is too small to split.
    """
    options = options or PlanOptions()
    chosen = meets(adata.obs, options.where)
    labels = read_target(adata.obs[chosen], target, options)
    everyone = donors_apart_from(adata, [labels.name], labels.columns, options.group)
    return completed(first_plan(adata, chosen, labels, everyone, options), adata, chosen, everyone)


def donors_apart_from(
    adata: AnnData, names: Sequence[str], columns: Sequence[str], group: str | None
) -> FoundDonors:
    """Find the donors of all samples, labelled or not, since any may be the link between two others."""
    everyone = infer_donors(adata, columns, group)
    if grouping := [name for name in names if name in everyone.columns]:
        raise InputError(
            f"Target {grouping[0]!r} also groups the folds: pass --group COLUMN or --group none."
        )
    return everyone


def first_plan(
    adata: AnnData, chosen: np.ndarray, labels: Target, everyone: FoundDonors, options: PlanOptions
) -> CVPlan:
    """Split the labelled ones among the `chosen` samples."""
    cohort = labelled_cohort(adata, np.flatnonzero(chosen)[labels.labelled], labels, everyone, options)
    return _with_folds(CVPlan(cohort.adata, labels, cohort.donors, options))


def completed(plan: CVPlan, adata: AnnData, chosen: np.ndarray, everyone: FoundDonors) -> CVPlan:
    """Check a plan's folds, and add what it needs of the whole cohort."""
    labels, options, rows = plan.target, plan.options, np.flatnonzero(chosen)[plan.target.labelled]
    for fold in plan.folds:
        if not labels.task.can_learn_from(labels.y[fold.train]):
            raise InputError(
                f"Without fold {fold.name!r}, fewer than two values of {labels.name!r} are left to learn "
                "from: choose other --folds."
            )
    if plan.adapts:
        plan = _for_adapting(plan, cast(AdaptingOptions, options).adapt_labels)
    if options.group is not None:
        found_n = find_donors(adata).codes[rows]
        split = set().union(*(np.intersect1d(found_n[fold.train], found_n[fold.test]) for fold in plan.folds))
        plan = replace(plan, split_donors=len(split))
    if labels.task.has_residuals and as_labels(adata.obs[labels.name])[~chosen].notna().any():
        return replace(plan, unscored=_unscored(adata, ~chosen, everyone, plan))
    return plan


def labelled_cohort(
    adata: AnnData, rows: np.ndarray, target: Target, donors: FoundDonors, options: LabelOptions
) -> LabelledCohort:
    """Take the rows that `target` labels, hide it, and settle which column names their studies."""
    cohort, donors = _without(adata, rows, target.columns), replace(donors, codes=donors.codes[rows])
    if options.study is None:
        studies = study_labels(cohort, donors.codes)
        cohort.uns["study"] = "" if studies is None else studies.name
    elif options.study.lower() == "none":
        cohort.uns["study"] = ""
    elif (column := resolve_column(adata.obs, options.study, "--study")) in target.columns:
        raise InputError(f"Target {column!r} cannot name the studies too: choose another --study.")
    else:
        cohort.uns["study"] = column
    labelled = LabelledCohort(cohort, target, donors, options)
    if labelled.prevalence is not None and target.task.class_of_interest is None:
        raise InputError("--prevalence is how common one class is, which --positive must name when fitting.")
    return labelled


def _without(adata: AnnData, rows: np.ndarray, columns: Sequence[str]) -> AnnData:
    adata = adata if len(rows) == adata.n_obs else take_rows(adata, rows)
    return AnnData(adata.X, adata.obs.drop(columns=list(columns)), adata.var, dict(adata.uns))


def _with_folds(plan: CVPlan) -> CVPlan:
    obs, donors, folds, test_size = (
        plan.adata.obs,
        plan.donors,
        str(plan.options.folds),
        plan.options.test_size,
    )
    if test_size is not None:
        if folds != "5":
            raise InputError("--test-size replaces the folds, so it cannot go with --folds: drop one.")
        if not 0 < test_size < len(obs):
            raise InputError(f"A test set of {test_size} from {len(obs)} samples cannot be drawn: lower it.")
        split = holdout(len(obs), donors.codes, test_size / len(obs), plan.options.seed)
        return replace(plan, folds=[Fold("test", *split)])
    if folds.lstrip("-").isdigit():
        return replace(plan, folds=stratified_folds(obs, plan.target, donors, int(folds), plan.options.seed))
    if folds in plan.target.columns:
        raise InputError(f"Target {folds!r} cannot give the folds too: choose other --folds.")
    column = resolve_column(obs, folds, "--folds")
    plan = replace(plan, folds=given_folds(obs[column], donors), fold_column=column)
    if plan.task.scored_within_folds and not plan.held_out:
        plan.task.check_folds(plan.target, donors.codes, len(plan.folds))
    return plan


def _for_adapting(plan: CVPlan, n_labels: int) -> CVPlan:
    """Set aside the donors of each held-out group whose labels are revealed, but no more than half."""
    if not plan.held_out:
        raise InputError(
            "Adapting needs whole labs or studies held out: pass --folds study, or such a column."
        )
    rng, codes, folds = np.random.default_rng(plan.options.seed), plan.donors.codes, []
    for fold in plan.folds:
        donors = rng.permutation(np.unique(codes[fold.test]))
        revealed_n = np.isin(codes[fold.test], donors[: min(n_labels, len(donors) // 2)])
        folds.append(replace(fold, test=fold.test[~revealed_n], revealed=fold.test[revealed_n]))
    return replace(plan, folds=folds)


def _unscored(adata: AnnData, left_out: np.ndarray, everyone: FoundDonors, plan: CVPlan) -> Unscored:
    labels = plan.task.read(adata.obs, plan.target.name, plan.options)
    rows = np.flatnonzero(left_out & labels.labelled)
    donors, no_fold = everyone.codes[rows], len(plan.folds)
    fold_n = np.where(np.isin(donors, plan.donors.codes), no_fold, donors % len(plan.folds))
    for index, fold in enumerate(plan.folds):
        fold_n[np.isin(donors, plan.donors.codes[fold.test])] = index
    # A model that knew their study would set them apart from that study's held-out samples.
    for index, fold in enumerate(plan.folds if plan.held_out else []):
        inside_n = as_labels(adata.obs[plan.held_out]).to_numpy()[rows] == fold.name
        fold_n[inside_n] = np.where(np.isin(donors[inside_n], plan.donors.codes[fold.train]), no_fold, index)
    rows_by_fold = [np.flatnonzero(fold_n == index) for index in range(len(plan.folds))]
    y = labels.y[left_out[labels.labelled]]
    return Unscored(_without(adata, rows, plan.hidden), y, donors, rows_by_fold)
