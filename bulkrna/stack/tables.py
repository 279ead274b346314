"""The tables that pass between the parts of the stack."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bulkrna.cohort.splits import target_strata


@dataclass(frozen=True)
class Target:
    """A target in the forms that the stack needs.

    Attributes:
        y_n: Standardised numbers, or class codes from zero.
        y_nc: The same numbers as one column, or a standardised indicator per class, so that a rare
            class counts as much as a common one.
        share_c: Each class's share of the samples; None for numbers.
    """

    y_n: np.ndarray
    y_nc: np.ndarray
    share_c: np.ndarray | None = None

    @classmethod
    def of_numbers(cls, z_n: np.ndarray) -> Self:
        return cls(z_n, z_n[:, None].astype(np.float32))

    @classmethod
    def of_classes(cls, class_n: np.ndarray) -> Self:
        share_c = np.bincount(class_n) / len(class_n)
        return cls(class_n, cls.standardised(np.eye(len(share_c))[class_n], share_c), share_c)

    @staticmethod
    def standardised(indicator_nc: np.ndarray, share_c: np.ndarray) -> np.ndarray:
        return ((indicator_nc - share_c) / np.sqrt(share_c * (1 - share_c))).astype(np.float32)

    def strata(self) -> np.ndarray:
        """Return labels that splits should balance, as text so that many classes are never banded."""
        return (target_strata(self.y_n) if self.share_c is None else self.y_n).astype(str)

    def take(self, rows: np.ndarray) -> "Target":
        return Target(self.y_n[rows], self.y_nc[rows], self.share_c)


@dataclass(frozen=True)
class TrainingSet:
    """Normalised samples with their targets.

    Attributes:
        z_ng: Standardised log expression.
        level_g: The genes' mean logs, or None for z-scores; `spread_g` is their standard deviations.
        y_nc: The standardised target, or one standardised indicator per class.
        donor_n: Integers that are equal for samples of one donor.
        covariates_nk: The output of `Covariates`; `numeric_k` says which are numbers and not codes.
    """

    z_ng: np.ndarray
    level_g: np.ndarray | None
    spread_g: np.ndarray
    y_nc: np.ndarray
    donor_n: np.ndarray
    covariates_nk: np.ndarray
    numeric_k: np.ndarray


class Opinions(NamedTuple):
    """What the first level says of some samples.

    Attributes:
        predictions_mce: Each expert's standardised predictions; `steady_mc` repeats the steadiest one's.
        components_mk: The leading components.
        covariates_mk: The named covariates.
        distance_m: Zero for a sample like those in training. One means as far beyond them, in squared
            distance, as they are from each other.
    """

    predictions_mce: np.ndarray
    steady_mc: np.ndarray
    components_mk: np.ndarray
    covariates_mk: np.ndarray
    distance_m: np.ndarray
