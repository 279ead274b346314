"""Where a signature falls among random ones. In tumours and in blood, many random ones predict well."""

from collections.abc import Mapping

import numpy as np

from bulkrna.evaluation.plan import CVPlan
from bulkrna.features.normaliser import Normaliser
from bulkrna.findings import AmongRandomSets
from bulkrna.genes import match_genes
from bulkrna.methods.panels.signature import centred_log2, weights_in_cohort

_DRAWS = 500
# Each gene is replaced by one of the tenth of the genes that are nearest to it in mean expression.
_NEAREST_SHARE = 0.1
_FEWEST_NEAREST = 20


def among_random_sets(plan: CVPlan, weights: Mapping[str, float], seed: int) -> AmongRandomSets:
    """Score a signature, and the same weights on random genes that are about as highly expressed."""
    adata, task, rng = plan.adata, plan.task, np.random.default_rng(seed)
    found = weights_in_cohort(weights, adata.var_names)
    own, pool = Normaliser(genes=list(found.index)).fit(adata), Normaliser().fit(adata)
    log_gn, weight_m = np.ascontiguousarray(centred_log2(pool, adata).T), found.to_numpy()
    reach = max(_FEWEST_NEAREST, int(_NEAREST_SHARE * len(log_gn)))
    drawn_md = [rng.choice(np.argsort(np.abs(pool.mean_ - mean))[:reach], _DRAWS) for mean in own.mean_]
    random_dn = sum(weight * log_gn[drawn_d] for weight, drawn_d in zip(weight_m, drawn_md, strict=True))
    score_dn = np.vstack([centred_log2(own, adata) @ weight_m, random_dn])

    # A straight line gives each score its better direction, so that a random one may run either way.
    y, parts, metric = plan.target.y, plan.scored_apart(), task.metrics[0]
    number_nk = task.as_numbers(y)
    fitted_nk = number_nk.copy()
    for rows in parts:
        score_dn[:, rows] -= score_dn[:, rows].mean(axis=1, keepdims=True)
        fitted_nk[rows] = number_nk[rows].mean(axis=0)
    scored = np.concatenate(parts)
    scored_dm = score_dn[:, scored]
    slope_dk = scored_dm @ number_nk[scored] / np.square(scored_dm).sum(axis=1, keepdims=True).clip(min=1e-12)
    value_d = np.empty(len(score_dn))
    for draw, (score_n, slope_k) in enumerate(zip(score_dn, slope_dk, strict=True)):
        predicted = task.predictions_from(y, fitted_nk + np.outer(score_n, slope_k))
        value_p = np.array([task.score(y[rows], predicted.iloc[rows])[metric.key] for rows in parts])
        value_d[draw] = np.ma.masked_invalid(value_p).mean(keepdims=True).filled(np.nan)[0]

    lacking = [
        gene for gene, at in zip(weights, match_genes(adata.var_names, weights), strict=True) if at < 0
    ]
    highest = np.unique(y)[slope_dk[0].argmax()] if slope_dk.shape[1] > 1 else None
    p = np.mean(metric.direction * value_d >= metric.direction * value_d[0])
    return AmongRandomSets(len(found), lacking, value_d[0], value_d[1:], p, highest, slope_dk[0, 0] > 0)
