"""How much samples count when donors repeat, and intervals for a share of them."""

from typing import Any

import numpy as np

_Z = 1.959964


def wilson_interval(share: Any, n: Any) -> tuple[Any, Any]:
    """Return Wilson's 95% interval, which keeps its width when every sample is right or wrong."""
    centre = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    reach = _Z * np.sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return np.clip(centre - reach, 0, share), np.clip(centre + reach, share, 1)


def donor_shares(groups: Any, n_samples: int) -> np.ndarray:
    """Weigh samples so that each donor counts once, however often they were sampled."""
    if groups is None:
        return np.ones(n_samples)
    _, donor_n, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return 1 / sizes[donor_n]


def independent_samples(donors: np.ndarray) -> float:
    """Count samples as if each donor's repeats all told the same story (Kish's effective size)."""
    sizes = np.unique(donors, return_counts=True)[1]
    return sizes.sum() ** 2 / np.square(sizes).sum()
