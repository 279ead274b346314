"""The target in the form that the experts fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Target:
    """Standardised columns: one of numbers, or an indicator per class so that rare classes count fully.

    Attributes:
        y_n: Numbers, or class codes from zero.
        y_nc: The columns. Two classes need only the second one's.
        freedom: How many of the columns are independent.
    """

    y_n: np.ndarray
    y_nc: np.ndarray
    freedom: int = 1

    @classmethod
    def of_numbers(cls, z_n: np.ndarray) -> Self:
        return cls(z_n, z_n[:, None].astype(np.float32))

    @classmethod
    def of_classes(cls, class_n: np.ndarray) -> Self:
        share_c = np.bincount(class_n) / len(class_n)
        y_nc = (np.eye(len(share_c))[class_n] - share_c) / np.sqrt(share_c * (1 - share_c))
        return cls(class_n, (y_nc[:, 1:] if len(share_c) == 2 else y_nc).astype(np.float32), len(share_c) - 1)

    def take(self, rows: np.ndarray) -> "Target":
        return Target(self.y_n[rows], self.y_nc[rows], self.freedom)
