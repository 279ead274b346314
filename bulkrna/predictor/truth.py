"""A new cohort's labels in a model's terms, refused where they would mislead."""

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from bulkrna.errors import InputError, some
from bulkrna.methods.adaptation.adaptation import Labels
from bulkrna.options import LabelOptions
from bulkrna.predictor.card import ModelCard
from bulkrna.tasks import Task
from bulkrna.tasks.base import labels_of
from bulkrna.tasks.classification import CONTROL

_FEWEST_TO_RANK, _BY_CHANCE = 6, 0.05


def new_labels(card: ModelCard, obs: pd.DataFrame, column: str, options: LabelOptions) -> list[str]:
    """Return the labels that count against the model's positive class, although it never saw them.

    Raises:
        InputError: If no sample is positive, so that one of them may be that class by another name.
    """
    if (positive := card.positive) is None:
        return []
    labels = sorted(labels_of(obs, column, options).dropna().unique())
    known = {name.casefold() for name in (positive, f"not {positive}", *card.other_labels)}
    new = [name for name in labels if name.casefold() not in known]
    if not card.other_labels:  # an older file, for which only the name can tell
        new = [name for name in new if not CONTROL.match(name)]
    if new and positive.casefold() not in map(str.casefold, labels):
        raise InputError(
            f"No sample of {column!r} is {positive!r}, and the model does not know {some(new, 12)}: rename "
            f"the cases to {positive!r} and the others to 'not {positive}', or blank those labels."
        )
    return new


def check_direction(task: Task, labels: Labels, predicted: pd.DataFrame) -> None:
    """Refuse labelled donors whom the model ranks backwards, which no offset would mend."""
    truth, said = (
        pd.DataFrame(number_nk).groupby(labels.donors).mean()
        for number_nk in (task.as_numbers(labels.y), task.predicted_numbers(labels.y, predicted))
    )
    varies = truth.columns[(truth.nunique() > 1) & (said.nunique() > 1)]
    if len(truth) < _FEWEST_TO_RANK or varies.empty:
        return
    if np.max([spearmanr(truth[k], said[k], alternative="less").pvalue for k in varies]) < _BY_CHANCE:
        raise InputError(
            f"The model ranks the {len(truth)} labelled donors backwards: check that the labels are not "
            "swapped, and pass --unit ct if a higher value means less RNA, as with Ct and delta Ct."
        )
