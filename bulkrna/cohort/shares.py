"""Intervals for a share of samples, such as a sensitivity."""

from typing import Any

import numpy as np

_Z = 1.959964


def wilson_interval(share: Any, n: Any) -> tuple[Any, Any]:
    """Return Wilson's 95% interval, which keeps its width when every sample is right or wrong."""
    centre = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    reach = _Z * np.sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return np.clip(centre - reach, 0, share), np.clip(centre + reach, share, 1)


def independent_samples(donors: np.ndarray) -> float:
    """Count samples as if each donor's repeats all told the same story (Kish's effective size)."""
    sizes = np.unique(donors, return_counts=True)[1]
    return sizes.sum() ** 2 / np.square(sizes).sum()
