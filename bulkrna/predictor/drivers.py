"""The genes that drive a fitted method, measured by moving them and watching its predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.linalg import hadamard
from scipy.special import logit
from sklearn.base import is_classifier

from bulkrna.cohort.matrix import dense, take_rows
from bulkrna.cohort.metadata import as_labels
from bulkrna.cohort.units import LINEAR_UNITS
from bulkrna.features.normaliser import per_million
from bulkrna.genes.ids import plain_id
from bulkrna.genes.table import hgnc
from bulkrna.predictor.expression_model import ExpressionModel

_PROBES = 256
_STEP = 0.25
_MOST_ROWS = 1000
TOP = 50


def driver_genes(
    fitted: Sequence[Any], adata: AnnData, expression: ExpressionModel, seed: int
) -> pd.DataFrame:
    """Rank genes by their effect on the folds' fitted estimators, largest first.

    Returns:
        A row per gene: `effect` is the mean change in the prediction (for classes, in the log-odds of
        `class`) when the gene rises by one SD. `stability` is the share of folds in which it is among the
        strongest `TOP` with that sign.
    """
    rng = np.random.default_rng(seed)
    samples = take_rows(adata, np.sort(rng.permutation(adata.n_obs)[:_MOST_ROWS]))
    z_ng = expression.normaliser_.transform(samples)
    genes = _candidates(z_ng, _outputs(fitted[0], samples, _classes(fitted)))
    effect_fgc = np.stack(
        [_effects(each, samples, z_ng, genes, expression, _classes(fitted), rng) for each in fitted]
    )

    # Of two classes, a gene that raises one lowers the other, so it is listed under the one it raises.
    mean_gc = effect_fgc.mean(axis=0)
    class_g = (mean_gc if mean_gc.shape[1] == 2 else np.abs(mean_gc)).argmax(axis=1)
    effect_fg = effect_fgc[:, np.arange(len(genes)), class_g]
    effect_g = effect_fg.mean(axis=0)
    rank_fg = np.argsort(np.argsort(-np.abs(effect_fg), axis=1), axis=1)
    names = expression.normaliser_.get_feature_names_out()[genes]
    table = pd.DataFrame({"gene": names, "symbol": _symbols(names, adata.var)})
    if classes := _classes(fitted):
        table["class"] = np.take(classes, class_g)
    table["direction"] = np.where(effect_g > 0, "up", "down")
    table["effect"], table["effect_sd"] = effect_g, effect_fg.std(axis=0)
    table["stability"] = ((rank_fg < TOP) & (effect_fg * effect_g > 0)).mean(axis=0)
    order = np.argsort(-np.abs(effect_g), kind="stable")
    return table.iloc[order[np.abs(effect_g[order]) > 1e-3 * np.abs(effect_g).max()]].reset_index(drop=True)


def _symbols(genes: np.ndarray, var: pd.DataFrame) -> list[str]:
    """Look symbols up in HGNC, then in the cohort's own annotation; "" where neither has one."""
    table = hgnc()
    column = next((name for name in ("symbol", "gene_name", "gene_symbol") if name in var), None)
    own = as_labels(var[column]).dropna() if column else pd.Series()
    numbers = [table.find(plain_id(gene)) for gene in genes]
    return [
        own.get(gene, "") if number is None else table.symbols[number]
        for gene, number in zip(genes, numbers, strict=True)
    ]


def _classes(fitted: Sequence[Any]) -> list[str]:
    return (
        sorted({str(name) for each in fitted for name in each.classes_}) if is_classifier(fitted[0]) else []
    )


def _outputs(estimator: Any, samples: AnnData, classes: list[str]) -> np.ndarray:
    if not classes:
        return np.asarray(estimator.predict(samples), dtype=float).reshape(-1, 1)
    p_nc = pd.DataFrame(estimator.predict_proba(samples), columns=estimator.classes_.astype(str))
    return logit(p_nc.reindex(columns=classes, fill_value=0).to_numpy(float).clip(1e-6, 1 - 1e-6))


def _candidates(z_ng: np.ndarray, output_nc: np.ndarray) -> np.ndarray:
    """Take turns between the genes that track the predictions, and those that ridge needs to mimic them."""
    output_nc = (output_nc - output_nc.mean(axis=0)).astype(np.float32)
    dual_nc = np.linalg.solve(z_ng @ z_ng.T + 0.1 * z_ng.shape[1] * np.eye(len(z_ng)), output_nc)
    strength_gk = np.abs(z_ng.T @ np.hstack([output_nc, dual_nc.astype(np.float32)]))
    return pd.unique(np.argsort(-strength_gk, axis=0)[:_PROBES].ravel())[: _PROBES - 1]


def _effects(
    estimator: Any,
    samples: AnnData,
    z_ng: np.ndarray,
    genes: np.ndarray,
    expression: ExpressionModel,
    classes: list[str],
    rng: np.random.Generator,
) -> np.ndarray:
    """Move all candidates at once in orthogonal patterns, which separates their effects exactly if linear."""
    sign_pg = hadamard(_PROBES)[:, 1 : len(genes) + 1] * rng.choice([-1, 1], len(genes))
    rows = rng.choice(samples.n_obs, _PROBES)
    x_ng = np.tile(dense(samples.X[rows]), (2, 1))
    if expression.unit in LINEAR_UNITS:
        x_ng *= per_million(x_ng)
    start_pg = z_ng[np.ix_(rows, genes)]
    moved_ng = np.vstack([start_pg + _STEP * sign_pg, start_pg - _STEP * sign_pg])
    x_ng[:, expression.normaliser_.columns_[genes]] = expression.values(moved_ng, genes)
    obs = samples.obs.iloc[np.tile(rows, 2)].set_axis([f"probe {index}" for index in range(2 * _PROBES)])
    up_pc, down_pc = np.split(
        _outputs(estimator, AnnData(x_ng, obs, samples.var, dict(samples.uns)), classes), 2
    )
    return sign_pg.T @ (up_pc - down_pc) / (2 * _STEP * _PROBES)
