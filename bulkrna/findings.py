"""What the checks find, as plain facts. `report/` puts them into words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

# The method that paired differences are taken against, unless `--baseline` names another.
BASELINE = "ridge"


@dataclass(frozen=True)
class Signal:
    """Whether the best method clearly beats chance, allowing for its being the best of `n_methods`.

    Attributes:
        ranks: Its predictions follow the truth's order, even if its score is no better than chance.
    """

    method: str
    clear: bool
    n_methods: int
    ranks: bool


@dataclass(frozen=True)
class ClinicalGain:
    """The scores of each source alone, and the paired gain of both over the covariates."""

    method: str
    covariates: Sequence[str]
    clinical: float
    genes: float
    gain: float
    gain_low: float
    gain_high: float


@dataclass(frozen=True)
class AgainstBaseline:
    """The paired gain of the best other method over the baseline that the user named."""

    method: str
    baseline: str
    gain: float = np.nan
    gain_low: float = np.nan
    gain_high: float = np.nan


@dataclass(frozen=True)
class PanelSizes:
    """By size, each panel's `gain`, `gain_low` and `gain_high` over `whole`, the best method on all genes."""

    whole: str
    gains: pd.DataFrame


@dataclass(frozen=True)
class AmongRandomSets:
    """A signature's `score` by the task's first metric, and those of `random` genes with its weights.

    Attributes:
        lacking: Its genes that the cohort does not have.
        highest_in: The class in which it is highest. For other targets, see whether it `rises`.
    """

    n_genes: int
    lacking: Sequence[str]
    score: float
    random: np.ndarray
    p: float
    highest_in: str | None
    rises: bool


@dataclass(frozen=True)
class Confounder:
    """What one thing other than the genes says of the target.

    Attributes:
        source: A column's values, whether a column is blank, or a measure of the expression matrix.
        samples: How many samples have it.
        alone: Its cross-validated score, by the task's first metric.
        notable: That is beyond luck, and a good part of what the method scores.
        may_be_luck: It would be notable, but does not stand clear of luck.
        within: The method's mean score inside its groups, weighted by their sizes; `groups` has each.
    """

    name: str
    source: Literal["column", "blanks", "matrix"]
    samples: int
    alone: float
    notable: bool
    within: float
    groups: pd.DataFrame
    may_be_luck: bool = False


@dataclass(frozen=True)
class Confounding:
    """Everything that was screened, strongest first, or None if there are too few donors to score any."""

    method: str
    confounders: Sequence[Confounder] | None


@dataclass(frozen=True)
class HeldOutScores:
    """A method's scores in each study when fitted without it, and in the usual cross-validation."""

    method: str
    column: str
    scores: pd.DataFrame
    usual_scores: pd.DataFrame


@dataclass(frozen=True)
class AdaptedScores:
    """A method's scores in each held-out study as it stands, and once adapted to that study."""

    method: str
    column: str
    unadapted: pd.DataFrame
    adapted: pd.DataFrame


@dataclass(frozen=True)
class StudiesNotRefitted:
    """No refit on held-out studies was scored: the folds already `kept_whole`, or it met a `failure`."""

    kept_whole: bool = False
    failure: str = ""


@dataclass(frozen=True)
class PermutationTest:
    """A method's score beside those on labels shuffled among donors, within each `study` if there are any."""

    method: str
    observed: float
    shuffled: pd.Series
    p: float
    study: str | None
    failure: str = ""


@dataclass(frozen=True)
class Thinned:
    """Sequencing depth tracked the target in some folds, whose training samples were thinned."""

    n_folds: int
    of_folds: int
    median_depth: float


@dataclass(frozen=True)
class NearDuplicates:
    pairs: pd.DataFrame


@dataclass(frozen=True)
class SexMismatches:
    """Samples that look like the other sex, or None if that could not be checked."""

    samples: pd.DataFrame | None


@dataclass(frozen=True)
class ClassRates:
    """Each method's sensitivity and specificity for `positive`: overall, then in each study."""

    positive: str
    study: str | None
    rates: pd.DataFrame


@dataclass(frozen=True)
class Diagnostic:
    """A method's probabilities and calls, judged for each `event`: a class, a grade or more, an early end.

    Attributes:
        numbers: For each event and `measure`, its `value`, `low` and `high`.
        bins: The calibration plot's numbers; `decisions` has the decision curve's.
        shares: How common each event is in the cohort.
        prevalence: If one was stated, predictive values and net benefit hold at it, and not at the share.
        moved: The probabilities were for equally common classes, and were moved to the training shares.
    """

    method: str
    numbers: pd.DataFrame
    bins: pd.DataFrame
    decisions: pd.DataFrame
    shares: dict[str, float]
    prevalence: float | None
    moved: bool


@dataclass(frozen=True)
class Agreement:
    """The calibration of predicted numbers: a row for each measure, with `value`, `low` and `high`."""

    method: str
    numbers: pd.DataFrame


@dataclass(frozen=True)
class DoubledSamples:
    """The lead `score` to expect from twice the training `samples`, and its `gain`, with their intervals."""

    method: str
    samples: int
    score: tuple[float, float, float]
    gain: tuple[float, float, float]


@dataclass(frozen=True)
class MissedClass:
    """A class that is called right far less often in one study, or in a new cohort, than `usual`.

    Attributes:
        only_call: What every sample there was called, if that was one class.
    """

    study: str | None
    label: str
    right: int
    samples: int
    usual: float
    only_call: str | None


@dataclass(frozen=True)
class FailedThreshold:
    method: str
    missed: Sequence[MissedClass]


@dataclass(frozen=True)
class AccelerationContrasts:
    """Each group's `donors`, and its `difference` from the reference with `low` and `high`.

    A difference is NaN where the group cannot be told apart from what it is `adjusted_for`.
    """

    method: str
    column: str
    reference: str
    adjusted_for: Sequence[str]
    contrasts: pd.DataFrame


@dataclass(frozen=True)
class EncoderOverlap:
    """How much of a cohort an encoder has seen, and the methods' scores on the rest if that is enough."""

    seen: object
    doubtful: bool
    unseen_scores: pd.DataFrame | None


@dataclass(frozen=True)
class NewCohort:
    """How a cohort that validates a model relates to its training data.

    Attributes:
        card: The model's card.
        n_seen: Of `n_labelled` samples, those from training donors. They are scored only if all are.
        unrelated: The user declared that shared names are coincidences.
        n_unusual: Scored samples that are unlike the training data.
        n_revealed: Further samples, not scored since the model was adapted with their donors' labels.
        new_labels: Labels that the model never saw, which count against its positive class.
    """

    card: object
    n_labelled: int
    n_seen: int
    unrelated: bool
    n_unusual: int
    n_revealed: int = 0
    new_labels: Sequence[str] = ()


@dataclass(frozen=True)
class IntervalCoverage:
    """How often intervals that promise `level` held the truth: for all samples first, then for groups."""

    whom: Literal["new donors", "held-out studies", "this cohort"]
    level: float
    table: pd.DataFrame
    trained_range: Sequence[float] | None = None


@dataclass(frozen=True)
class UnreadOptions:
    names: Sequence[str]
