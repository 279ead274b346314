"""Class-balanced logistic regression along a path of L2 penalties, with all inner folds solved as one."""

import numpy as np
from scipy.optimize import minimize

from bulkrna.cohort.splits import Split

# Strongest first, for rows of unit length.
PENALTIES = np.logspace(2, -4, 10)
# The path ends once this many weaker penalties have done worse than the best.
_PATIENCE = 2


def tuned_logistic(
    x_nk: np.ndarray, class_n: np.ndarray, splits: list[Split]
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the coefficients (c, k), the intercepts, and the penalty that did best on held-out rows.

    Two classes have one row of coefficients. It converges fastest on centred, uncorrelated columns.
    """
    weight_n = _balancing(class_n) * len(class_n)
    train_fn, test_fn = np.zeros((2, len(splits), len(class_n)))
    for index, (train, test) in enumerate(splits):
        train_fn[index, train], test_fn[index, test] = weight_n[train], _balancing(class_n[test])
    problem = _Problem(x_nk, class_n)
    coef_cfk = np.zeros((problem.n_logits, len(splits), x_nk.shape[1] + 1))
    path, scores = [], []
    for penalty in PENALTIES:
        coef_cfk = problem.solve(coef_cfk, train_fn, penalty, tolerance=1e-5)
        path.append(coef_cfk.mean(axis=1, keepdims=True))
        scores.append(np.sum(test_fn * problem.of_truth(problem.log_p(coef_cfk))))
        if len(scores) - np.argmax(scores) > _PATIENCE:
            break
    best = np.argmax(scores)
    coef_ck = problem.solve(path[best], weight_n[None], PENALTIES[best], tolerance=1e-10)[:, 0]
    return coef_ck[:, :-1], coef_ck[:, -1], PENALTIES[best]


def _balancing(class_n: np.ndarray) -> np.ndarray:
    """Return weights that sum to one, and to the same in each class."""
    weight_n = 1 / np.bincount(class_n)[class_n]
    return weight_n / weight_n.sum()


class _Problem:
    """One table under several weightings of its rows, along the axis f. The last column is the intercept."""

    def __init__(self, x_nk: np.ndarray, class_n: np.ndarray) -> None:
        self._x_nk = np.hstack([x_nk, np.ones((len(x_nk), 1), x_nk.dtype)])
        self._square_k = np.einsum("nk,nk->k", self._x_nk, self._x_nk) / len(x_nk)
        self._truth_cfn = np.eye(class_n.max() + 1)[:, None, class_n]
        self.n_logits = 1 if len(self._truth_cfn) == 2 else len(self._truth_cfn)

    def log_p(self, coef_cfk: np.ndarray) -> np.ndarray:
        logit_cfn = np.zeros((len(self._truth_cfn), coef_cfk.shape[1], len(self._x_nk)))
        logit_cfn[-self.n_logits :] = _times(coef_cfk, self._x_nk.T)
        logit_cfn -= logit_cfn.max(axis=0)
        return logit_cfn - np.log(np.exp(logit_cfn).sum(axis=0))

    def of_truth(self, value_cfn: np.ndarray) -> np.ndarray:
        return (value_cfn * self._truth_cfn).sum(axis=0)

    def solve(
        self, start_cfk: np.ndarray, weight_fn: np.ndarray, penalty: float, tolerance: float
    ) -> np.ndarray:
        penalty_k = np.r_[np.full(len(self._square_k) - 1, penalty), 0]
        p_cfn = np.exp(self.log_p(start_cfk))[-self.n_logits :]
        # In steps that make the curvature about one in every direction, a few iterations are enough.
        curvature_f1 = (weight_fn * (p_cfn * (1 - p_cfn)).mean(axis=0)).sum(axis=1, keepdims=True)
        step_fk = (curvature_f1 * self._square_k + penalty_k + 1e-9) ** -0.5

        def loss_and_gradient(steps: np.ndarray) -> tuple[float, np.ndarray]:
            coef_cfk = start_cfk + steps.reshape(start_cfk.shape) * step_fk
            log_p_cfn = self.log_p(coef_cfk)
            loss = np.sum(penalty_k * coef_cfk**2) / 2 - np.sum(weight_fn * self.of_truth(log_p_cfn))
            error_cfn = ((np.exp(log_p_cfn) - self._truth_cfn) * weight_fn)[-self.n_logits :]
            return loss, ((_times(error_cfn, self._x_nk) + penalty_k * coef_cfk) * step_fk).ravel()

        options = {"ftol": tolerance, "maxiter": 200, "maxcor": 5}
        found = minimize(
            loss_and_gradient, np.zeros(start_cfk.size), jac=True, method="L-BFGS-B", options=options
        )
        return start_cfk + found.x.reshape(start_cfk.shape) * step_fk


def _times(a_cfi: np.ndarray, b_ij: np.ndarray) -> np.ndarray:
    """Multiply as one matrix, and in the table's precision, so that it is read once and never copied."""
    return (a_cfi.reshape(-1, len(b_ij)).astype(b_ij.dtype) @ b_ij).reshape(*a_cfi.shape[:2], -1)
