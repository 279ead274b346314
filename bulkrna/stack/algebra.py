"""The matrix work of the stack, in float32.

NumPy and SciPy each bring a BLAS, and their idle threads spin against each other, so only SciPy's is used.
But that holds Python's lock, so fits that run side by side multiply with NumPy's.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg
from scipy.linalg import blas

from bulkrna.cores import in_lane

_SPARE_COMPONENTS = 6
_STRIP_ROWS = 64


def product(a_mk: np.ndarray, b_kn: np.ndarray) -> np.ndarray:
    """Return `a @ b`. Neither is copied if it is stored in one piece, transposed or not."""
    if in_lane():
        return np.matmul(a_mk, b_kn, dtype=np.float32)
    (b, flip_b), (a, flip_a) = _transposed(b_kn), _transposed(a_mk)
    # The general routine first repacks both matrices, which for one row or column is most of the work.
    if len(a_mk) == 1:
        return blas.sgemv(1, b, a_mk[0], trans=flip_b)[None]
    if b_kn.shape[1] == 1:
        return blas.sgemv(1, a, b_kn[:, 0], trans=not flip_a)[:, None]
    return blas.sgemm(1, b, a, trans_a=flip_b, trans_b=flip_a).T


def gram(x_ng: np.ndarray) -> np.ndarray:
    """Return `x @ x.T`, for half the work."""
    if in_lane():
        return product(x_ng, x_ng.T)
    x, flipped = _transposed(x_ng)
    gram_nn = blas.ssyrk(1, x, trans=not flipped).T
    # Only the lower triangle is filled. Mirroring it in strips keeps the reads in the cache.
    for start in range(0, len(gram_nn), _STRIP_ROWS):
        strip = slice(start, start + _STRIP_ROWS)
        gram_nn[:start, strip] = gram_nn[strip, :start].T
        gram_nn[strip, strip] += np.tril(gram_nn[strip, strip], -1).T
    return gram_nn


def add_column_gram(total_gg: np.ndarray, x_ng: np.ndarray) -> None:
    """Add `x.T @ x` to the upper triangle of `total`, which is all that `cholesky` reads."""
    blas.ssyrk(1, np.ascontiguousarray(x_ng).T, beta=1, c=total_gg.T, lower=True, overwrite_c=True)


def cholesky(symmetric_nn: np.ndarray) -> np.ndarray:
    """Return the lower factor of a positive definite matrix, which is overwritten."""
    return linalg.cho_factor(symmetric_nn.T, lower=True, overwrite_a=True, check_finite=False)[0]


def solve(factor_nn: np.ndarray, right_nc: np.ndarray) -> np.ndarray:
    """Solve the system that `cholesky` factored."""
    return linalg.cho_solve((factor_nn, True), right_nc, check_finite=False)


def solve_half(factor_nn: np.ndarray, right_nc: np.ndarray, transposed: bool = False) -> np.ndarray:
    """Solve against the factor alone, or its transpose."""
    return linalg.solve_triangular(factor_nn, right_nc, int(transposed), lower=True, check_finite=False)


def orthonormal(x_nk: np.ndarray) -> np.ndarray:
    """Return orthonormal columns, the first few of which span the first few of `x`."""
    return linalg.qr(x_nk.astype(np.float32), mode="economic", check_finite=False)[0]


def leading_eigenpairs(
    times: Callable[[np.ndarray], np.ndarray], size: int, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return about the `count` largest eigenvalues of a Gram matrix, rising, and their vectors as columns.

    Args:
        times: Multiplies the matrix, which has `size` rows, by some columns.
    """
    basis_nk = np.random.default_rng(seed).standard_normal((size, count + _SPARE_COMPONENTS), np.float32)
    for _ in range(2):
        basis_nk = orthonormal(times(basis_nk))
    value_k, vector_kk = linalg.eigh(product(basis_nk.T, times(basis_nk)), check_finite=False)
    value_k, vector_kk = value_k[-count:], vector_kk[:, -count:]
    return np.maximum(value_k, 1e-4 * max(value_k[-1], 1)), product(basis_nk, vector_kk)


def mean_squares(x_ng: np.ndarray, axis: int) -> np.ndarray:
    return np.einsum("ng,ng->" + "gn"[axis], x_ng, x_ng) / x_ng.shape[axis]


def _transposed(x: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return a matrix in BLAS's column order, and whether BLAS must flip it to get the transpose of `x`."""
    return (x, True) if x.flags.f_contiguous else (x.T, False)
