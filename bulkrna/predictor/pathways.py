"""A model's effects summed by gene set, beside what shuffled labels would give each set.

Axes: n samples, g genes, s sets, k columns of the target, d shuffles.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from bulkrna.cohort.matrix import random_rows, take_rows
from bulkrna.errors import InputError
from bulkrna.evaluation.audit.permutation import shuffle_among_donors
from bulkrna.evaluation.plan import LabelledCohort
from bulkrna.features.gene_sets import membership
from bulkrna.methods.panels.teacher import within
from bulkrna.predictor.drivers import with_directions
from bulkrna.predictor.expression_model import ExpressionModel
from bulkrna.predictor.moves import Moves

_SHUFFLES = 2000
_MOST_ROWS = 2000
_STEP = 0.25
_PROBED_SAMPLES = 2
_SETS_AT_ONCE = 256


def gene_set_effects(
    estimator: Any,
    cohort: LabelledCohort,
    expression: ExpressionModel,
    sets: Mapping[str, Sequence[str]],
    seed: int,
) -> pd.DataFrame:
    """Return a row per set, the surest first.

    Returns:
        `effect` is the change in the saved model's output when all of the set's `genes` rise by one SD.
        `p` says how often shuffled labels link the set as strongly to the target, and `q` allows for the
        number of sets. Whole donors are shuffled within studies, so genes stay as correlated as they were.
    """
    rng = np.random.default_rng(seed)
    drawn = random_rows(cohort.adata.n_obs, _MOST_ROWS, rng)
    samples = take_rows(cohort.adata, drawn)
    names, member_sg = membership(sets, expression.normaliser_.get_feature_names_out())
    if not names:
        raise InputError("No gene set has a gene that this model reads: give other --gene-sets.")
    moves, changes = Moves(samples, cohort.task, expression), []
    rows, genes = rng.choice(samples.n_obs, _PROBED_SAMPLES), np.arange(member_sg.shape[1])
    for start in range(0, len(names), _SETS_AT_ONCE):
        step_sg = _STEP * member_sg[start : start + _SETS_AT_ONCE].toarray()
        changes.append(
            sum(moves.change(estimator, np.full(len(step_sg), row), genes, step_sg) for row in rows)
        )
    effects = pd.concat(changes) / (_STEP * len(rows))
    table = pd.DataFrame({"gene_set": names, "genes": member_sg.sum(axis=1).astype(int)})
    with_directions(table, effects.to_numpy(), effects.columns)
    table["p"] = _p_values(cohort, drawn, expression.normaliser_.transform(samples), member_sg, rng)
    table["q"] = stats.false_discovery_control(table["p"])
    return table.iloc[np.lexsort((-table["effect"].abs(), table["p"]))].reset_index(drop=True)


def _p_values(
    cohort: LabelledCohort, drawn: np.ndarray, z_ng: np.ndarray, member_sg: sparse.csr_array, rng: Any
) -> np.ndarray:
    """Test the sum of each set's ridge coefficients, which is cheap to fit again for every shuffle."""
    studies, donor_n = cohort.studies, cohort.donors.codes[drawn]
    study_n = np.zeros(len(drawn), dtype=int) if studies is None else pd.factorize(studies)[0][drawn]
    z_ng, number_nk = within(z_ng, study_n), cohort.task.as_numbers(cohort.target.y)[drawn]
    summing_sn = np.linalg.solve(z_ng @ z_ng.T + z_ng.shape[1] * np.eye(len(z_ng)), z_ng @ member_sg.T).T
    distinct_uk, label_n = np.unique(number_nk, axis=0, return_inverse=True)

    def strength(label_n: np.ndarray) -> np.ndarray:
        return np.linalg.norm(summing_sn @ distinct_uk[label_n], axis=1)

    null_ds = np.array(
        [strength(shuffle_among_donors(label_n, donor_n, study_n, rng)) for _ in range(_SHUFFLES)]
    )
    return (1 + (null_ds >= strength(label_n) - 1e-12).sum(axis=0)) / (1 + _SHUFFLES)
