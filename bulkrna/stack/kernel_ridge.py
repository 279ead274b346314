"""Kernel ridge regression in which a donor's samples share part of their error."""

import torch
from torch import Tensor

from bulkrna.stack.algebra import solve

# Samples of one donor repeat its label and its quirks, so they are not independent evidence.
_SHARED_ERROR = 0.5


class KernelRidge:
    """One training set, ready to be solved at several penalties.

    Args:
        kernel_nn: The likeness of the training samples. It is overwritten.
        donor_n: Their donors, as integers.
    """

    def __init__(self, kernel_nn: Tensor, donor_n: Tensor) -> None:
        # A large constant part would swamp the smallest penalties in float32.
        self._mean_n = kernel_nn.mean(dim=0)
        self._kernel_nn = kernel_nn.sub_(self._mean_n).sub_(self._mean_n[:, None] - self._mean_n.mean())
        self._same_donor_nn = donor_n[:, None] == donor_n

    def system(self, penalty: float) -> Tensor:
        """Return the covariance of the training targets under the model."""
        system_nn = self._same_donor_nn.float().mul_(penalty * _SHARED_ERROR).fill_diagonal_(penalty)
        return system_nn.add_(self._kernel_nn)

    def fit(self, y_nc: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
        """Return the dual weights and intercept: predictions are `kernel_mn @ dual_nc + intercept_c`."""
        solved = solve(self.system(penalty), torch.cat([y_nc, torch.ones_like(y_nc[:, :1])], dim=1))
        dual_nc, ones_n = solved[:, :-1], solved[:, -1]
        level_c = dual_nc.sum(dim=0) / ones_n.sum()
        dual_nc = dual_nc - ones_n[:, None] * level_c
        return dual_nc, level_c - self._mean_n @ dual_nc
