"""Principal component scores, the narrow table that TabPFN reads in place of all genes."""

from typing import Any, Self

import numpy as np
from scipy.linalg import eigh
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.decomposition import KernelPCA
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_is_fitted, validate_data

from bulkrna.cohort.matrix import row_runs
from bulkrna.cohort.sharing import once
from bulkrna.features.spectrum import centred, smaller_gram

# Past this many rows and columns, a randomised sketch is quicker than an eigendecomposition.
LARGEST_GRAM = 2500
# With more rows and columns than both, sketching the table is quicker than forming its Gram matrix.
_FEWEST_TO_SKETCH, _GRAM_ROWS_PER_AXIS = 1000, 25
# As a share of the first variance. Values in float64 have often been through float32.
_ROUNDING_NOISE = 1e-6


def principal_axes(centred_ng: np.ndarray, most: int, seed: int = 0) -> np.ndarray:
    """Return up to `most` unit axes of shape (g, d), largest variance first.

    Axes without variance are left out, because whatever standardises the scores would blow their
    rounding noise up into a feature.
    """
    n, g = centred_ng.shape
    most = min(most, n, g)
    if min(n, g) > max(_FEWEST_TO_SKETCH, _GRAM_ROWS_PER_AXIS * most):
        squares_d, axes_gd = _sketched(centred_ng, most, seed, n_iter=4)
        squares_d = squares_d**2
    else:
        gram = smaller_gram(centred_ng)
        if len(gram) > LARGEST_GRAM:
            # Each pass over the Gram matrix is worth two over the table.
            squares_d, vectors = _sketched(gram, most, seed, n_iter=2)
        else:
            squares_d, vectors = eigh(gram, driver="evd", check_finite=False)
            squares_d, vectors = squares_d[::-1][:most], np.ascontiguousarray(vectors[:, ::-1][:, :most])
        axes_gd = centred_ng.T @ vectors if n <= g else vectors
    real_d = squares_d > squares_d[0] * _ROUNDING_NOISE
    if not real_d.any():
        return np.zeros((g, 1), centred_ng.dtype)
    axes_gd = axes_gd[:, real_d]
    # LAPACK builds disagree on signs, so each axis points towards its heaviest gene.
    sign_d = np.sign(axes_gd[np.abs(axes_gd).argmax(axis=0), np.arange(axes_gd.shape[1])])
    return axes_gd * (sign_d / np.linalg.norm(axes_gd, axis=0))


def _sketched(x_ng: np.ndarray, most: int, seed: int, n_iter: int) -> tuple[np.ndarray, np.ndarray]:
    """Return about the largest singular values, and their right vectors as columns."""
    _, singular_d, axes_dg = randomized_svd(
        x_ng, most, n_oversamples=most // 2 + 10, n_iter=n_iter, random_state=seed
    )
    return singular_d, axes_dg.T


class Components(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Centre the columns and project them on their leading principal axes.

    Scores keep their variances and come largest first. The bundled TabPFN weights were pretrained on
    tables made by this class, and read a column's position as a hint of how much it matters.

    Args:
        n_components: The most components to keep.
        per_sample: The most components to keep for each training sample. The last components of a small
            cohort describe single training samples, and new samples score almost zero on them.
        seed: Seeds the randomised solver, which runs only when both sides exceed 1,000.

    Attributes:
        mean_g_: The training mean of each column.
        axes_gd_: The axes, one a column.

    Example:
        >>> Components(n_components=3).fit_transform(np.random.default_rng(0).normal(size=(20, 50))).shape
        (20, 3)
    """

    def __init__(self, n_components: int = 256, per_sample: float = 0.5, seed: int = 0) -> None:
        self.n_components = n_components
        self.per_sample = per_sample
        self.seed = seed

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the axes of the training rows."""
        x_ng = validate_data(self, X, dtype=[np.float64, np.float32])
        (self.mean_g_, x_ng), most = centred(x_ng), self._most_for(len(x_ng))
        self.axes_gd_ = once([x_ng], ("axes", most, self.seed), lambda: principal_axes(x_ng, most, self.seed))
        self._n_features_out = self.axes_gd_.shape[1]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the scores, of shape (n, d)."""
        check_is_fitted(self)
        x_ng = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        return once([x_ng, self.axes_gd_], "scores", lambda: self._scores(x_ng))

    def _scores(self, x_ng: np.ndarray) -> np.ndarray:
        return np.concatenate([(x_ng[rows] - self.mean_g_) @ self.axes_gd_ for rows in row_runs(x_ng)])

    def _most_for(self, n_samples: int) -> int:
        return max(1, min(self.n_components, int(self.per_sample * n_samples)))


class MainComponents(Components):
    """The fewest leading components that hold 90% of the variance, up to the limits of `Components`."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the axes of the training rows."""
        held_d = super().fit(X).transform(X).var(axis=0).cumsum()
        self.axes_gd_ = self.axes_gd_[:, : 1 + np.searchsorted(held_d, 0.9 * np.var(X, axis=0).sum())]
        self._n_features_out = self.axes_gd_.shape[1]
        return self


class KernelComponents(Components):
    """Components of a radial kernel, on which a linear model is a smooth nonlinear one on the columns.

    The kernel falls to exp(-2) at the mean squared distance between training rows. The leading components
    are close to the straight ones, so little changes until there are rows enough to show a curve.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the axes of the training rows, which are kept."""
        x_ng = validate_data(self, X, dtype=[np.float64, np.float32])
        most = self._most_for(len(x_ng))
        self.pca_ = KernelPCA(
            most,
            kernel="rbf",
            gamma=1 / max(float(x_ng.var(axis=0).sum()), 1e-12),
            eigen_solver="randomized" if len(x_ng) > 4 * most else "dense",
            iterated_power=3,
            random_state=self.seed,
        ).fit(x_ng)
        self._n_features_out = len(self.pca_.eigenvalues_)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the scores, of shape (n, d)."""
        check_is_fitted(self)
        return self.pca_.transform(validate_data(self, X, dtype=[np.float64, np.float32], reset=False))
