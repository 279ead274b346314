"""The same method with whole studies held out, which is what a new lab would see."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bulkrna.cohort.metadata import as_labels, find_column, role_labels
from bulkrna.cohort.scores import METRIC_NAMES
from bulkrna.evaluation.audit.confounders import FEWEST_SAMPLES, scores_within
from bulkrna.evaluation.design import Design
from bulkrna.evaluation.folds import given_folds
from bulkrna.evaluation.runner import OK, Outcome, run
from bulkrna.evaluation.store import RunStore
from bulkrna.sections import Section

logger = logging.getLogger(__name__)

_MOST_FITS = 6
_MOST_STUDIES_SHOWN = 20


@dataclass(frozen=True)
class HeldOutStudies:
    """A method's predictions for studies that it was not fitted on, and its `scores` in each.

    `usual_scores` are those of the same studies in the cross-validation, whose models had seen them.
    """

    design: Design
    outcome: Outcome
    scores: pd.DataFrame
    usual_scores: pd.DataFrame

    def section(self, method: str) -> Section:
        means = [
            each.drop(columns="Group").mean().to_dict() | {"Group": name, "Samples": each["Samples"].sum()}
            for name, each in {"Mean when not held out": self.usual_scores, "Mean": self.scores}.items()
        ]
        table = pd.concat([self.scores.head(_MOST_STUDIES_SHOWN), pd.DataFrame(means)])
        text = (
            f"{method} is fitted again without each {self.design.held_out}, and scored on it. "
            f"The means count each of the {len(self.scores)} with {FEWEST_SAMPLES} samples or more alike."
        )
        return Section("Audit: held-out studies", text, table.rename(columns=METRIC_NAMES))


def study_labels(design: Design) -> pd.Series | None:
    """Return each sample's lab or else its study, if there are several that are not the tissues again."""
    obs = design.adata.obs
    tissues = role_labels(obs, "tissue")
    # One lab's studies share its habits, so holding out only a study would flatter the score.
    for column in filter(None, (find_column(obs, "lab"), find_column(obs, "study"))):
        studies = as_labels(obs[column])
        are_tissues = tissues.nunique() > 1 and studies.groupby(tissues.to_numpy()).nunique().max() == 1
        if studies.nunique() > 1 and not are_tissues:
            return studies
    return None


def keeps_studies_whole(design: Design, studies: pd.Series) -> bool:
    return all(
        set(studies.iloc[fold.train].dropna()).isdisjoint(studies.iloc[fold.test]) for fold in design.folds
    )


def hold_out_studies(
    design: Design, outcome: Outcome, studies: pd.Series, store: RunStore | None, jobs: int
) -> HeldOutStudies | None:
    """Refit a method with studies held out: one at a time or, if there are many, a few together."""
    sizes = studies.value_counts()
    part = studies.map(dict(zip(sizes.index, np.arange(len(sizes)) % _MOST_FITS, strict=True))).fillna(-1)
    folds = [
        fold
        for fold in given_folds(part, design.donors)
        if fold.name != "-1"
        and len(fold.train) >= FEWEST_SAMPLES
        and len(set(design.target.y[fold.train])) > 1
    ]
    if not folds:
        return None
    logger.info("Audit: fitting %s with each %s held out.", outcome.entry.name, studies.name)
    design = replace(design, folds=folds, held_out=str(studies.name), others=None)
    entry = replace(
        outcome.entry, choice=replace(outcome.entry.choice, name=f"{outcome.entry.name} (held-out studies)")
    )
    (refitted,) = run(design, [entry], store, jobs, progress=False)
    if refitted.status != OK or (scores := scores_within(design, refitted, studies)).empty:
        return None
    usual = scores_within(design, outcome, studies)
    return HeldOutStudies(design, refitted, scores, usual[usual["Group"].isin(scores["Group"])])
