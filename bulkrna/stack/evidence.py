"""How much each gene has to say about the target."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from bulkrna.stack.algebra import array, cholesky, take_columns, tensor
from bulkrna.stack.kernel_ridge import KernelRidge

_PENALTY = 0.3
_PROBES = 128


def gene_evidence(
    x_ng: Tensor, gram_nn: Tensor, y_nc: Tensor, donor_n: Tensor, trains: Sequence[np.ndarray], seed: int
) -> np.ndarray:
    """Measure every gene from each set (s) of training rows, summing over target columns.

    Returns:
        An array (s, 2, g) of squared correlations and squared ridge t statistics, each up to a factor.
    """
    weights_nsmc = y_nc.new_zeros(len(y_nc), len(trains), 2, y_nc.shape[1])
    for index, train in enumerate(map(tensor, trains)):
        ridge = KernelRidge(take_columns(gram_nn[train], train), donor_n[train])
        weights_nsmc[train, index, 0] = y_nc[train] - y_nc[train].mean(dim=0)
        weights_nsmc[train, index, 1] = ridge.fit(y_nc[train], _PENALTY)[0]
    squares_smg = (weights_nsmc.flatten(1).T @ x_ng).unflatten(0, weights_nsmc.shape[1:]).square().sum(dim=2)

    # A coefficient's variance is its mean square for random targets, so one estimate serves every set.
    factor_nn = cholesky(KernelRidge(gram_nn.clone(), donor_n).system(_PENALTY))
    noise_np = tensor(np.random.default_rng(seed).standard_normal((len(y_nc), _PROBES), dtype=np.float32))
    dual_np = torch.linalg.solve_triangular(factor_nn.T, noise_np, upper=True)
    squares_smg[:, 1] /= (dual_np.T @ x_ng).square().mean(dim=0) + 1e-6
    return array(squares_smg).astype(float)
