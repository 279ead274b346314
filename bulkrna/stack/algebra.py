"""The matrix work of the experts, in float32, on a GPU when there is one."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from bulkrna.networks.hardware import best_device, fast_linear

_BLOCK_ROWS = 512
_PANEL_COLUMNS = 256


def tensor(values: np.ndarray) -> Tensor:
    """Move an array to where the work is done. On a CPU the two may share memory."""
    return torch.as_tensor(np.require(values, requirements=["C", "W"]), device=best_device())


def array(values: Tensor) -> np.ndarray:
    return values.cpu().numpy()


def take_columns(x_ng: Tensor, columns: Tensor) -> Tensor:
    # Several times faster than indexing.
    return x_ng.gather(1, columns.expand(len(x_ng), -1))


def products(a_mg: Tensor, b_ng: Tensor) -> Tensor:
    """Return the dot product of each row of `a` with each row of `b`."""
    return fast_linear(a_mg, b_ng)


def gram(x_ng: Tensor, total_nn: Tensor | None = None) -> Tensor:
    """Return `products(x, x)`, added to `total` if given, for little over half the work."""
    n_rows = len(x_ng)
    if total_nn is None:
        total_nn = x_ng.new_zeros(n_rows, n_rows)
    edges = np.linspace(0, n_rows, int(np.clip(round(n_rows / _BLOCK_ROWS), 1, 8)) + 1).astype(int)
    for start, stop in pairwise(edges):
        block = products(x_ng[start:stop], x_ng[:stop])
        total_nn[start:stop, :stop] += block
        total_nn[:start, start:stop] += block[:, :start].T
    return total_nn


def cholesky(matrix_nn: Tensor) -> Tensor:
    """Overwrite the lower triangle of a positive definite matrix with its factor, and return the matrix."""
    # Working by panels puts most of the arithmetic in `products`, which halves the time on a CPU.
    width = _PANEL_COLUMNS if matrix_nn.is_cpu and len(matrix_nn) > 4 * _PANEL_COLUMNS else len(matrix_nn)
    for start in range(0, len(matrix_nn), width):
        stop = start + width
        panel = matrix_nn[start:, start:stop]
        if start:
            panel -= products(matrix_nn[start:, :start], matrix_nn[start:stop, :start])
        panel[:width] = corner = torch.linalg.cholesky(panel[:width])
        if stop < len(matrix_nn):
            inverse = torch.linalg.solve_triangular(corner, torch.eye(width), upper=False)
            panel[width:] = products(panel[width:], inverse)
    return matrix_nn


def solve(matrix_nn: Tensor, right_nc: Tensor) -> Tensor:
    """Solve a positive definite system, overwriting its matrix."""
    factor_nn = cholesky(matrix_nn)
    half_nc = torch.linalg.solve_triangular(factor_nn, right_nc, upper=False)
    return torch.linalg.solve_triangular(factor_nn.T, half_nc, upper=True)


def leading_eigenpairs(gram_nn: Tensor, count: int, seed: int) -> tuple[Tensor, Tensor]:
    """Return about the `count` largest eigenvalues, in falling order, and their vectors as columns."""
    start_nk = np.random.default_rng(seed).standard_normal((len(gram_nn), count + 10), dtype=np.float32)
    basis_nk = tensor(start_nk)
    for _ in range(3):
        basis_nk = torch.linalg.qr(gram_nn @ basis_nk).Q
    value_k, vector_kk = torch.linalg.eigh(basis_nk.T @ gram_nn @ basis_nk)
    value_k, vector_kk = value_k.flip(0)[:count], vector_kk.flip(1)[:, :count]
    real_k = value_k > 1e-5 * value_k[0].clamp(min=1e-3)
    return value_k[real_k], basis_nk @ vector_kk[:, real_k]


def best_aligned(candidates: Sequence[np.ndarray], y_hc: np.ndarray) -> int:
    """Say which predictions correlate best with the target. Their scale is left for the blend to set."""
    return int(np.argmax([np.vdot(p_hc, y_hc) / (np.linalg.norm(p_hc) + 1e-12) for p_hc in candidates]))
