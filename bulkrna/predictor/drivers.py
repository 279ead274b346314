"""The genes that drive a saved model, with how steadily they drove its folds.

Axes: n samples, g genes, c outputs, f fitted estimators (the saved one first), p probes.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.linalg import hadamard
from sklearn.base import BaseEstimator

from bulkrna.cohort.matrix import random_rows, take_rows
from bulkrna.cohort.metadata import as_labels
from bulkrna.cohort.units import LINEAR_UNITS
from bulkrna.features.gene_sets import GeneSetScores
from bulkrna.features.normaliser import Normaliser
from bulkrna.genes.ids import plain_id
from bulkrna.genes.table import hgnc
from bulkrna.methods.panels.candidates import as_log2
from bulkrna.predictor.expression_model import ExpressionModel
from bulkrna.predictor.formula import formula_of
from bulkrna.predictor.moves import Moves
from bulkrna.tasks import Task

_PROBES = 256
_STEP = 0.25
_MOST_ROWS = 1000
# A gene is read if moving it alone, by this many SDs up and down, changes one of two samples' answers.
_LEAP = 2.0
_NEGLIGIBLE = 1e-3
TOP = 50


def driver_genes(
    saved: Any, folds: Sequence[Any], adata: AnnData, task: Task, expression: ExpressionModel, seed: int
) -> pd.DataFrame:
    """Rank the genes that a fitted method reads by their effect, measured by moving them.

    Returns:
        A row per gene: `effect` is the mean change in the saved model's prediction (for classes, in the
        log-odds of `class`) when the gene rises by one SD, and `effect_sd` its spread over the folds.
        `stability` is the share of folds in which it is among the strongest `TOP` with that sign.
    """
    rng = np.random.default_rng(seed)
    samples = take_rows(adata, random_rows(adata.n_obs, _MOST_ROWS, rng))
    moves, names = Moves(samples, task, expression), expression.normaliser_.get_feature_names_out()
    outputs, z_ng = moves.outputs(saved, samples), expression.normaliser_.transform(samples)
    read_g = pd.Index(names).isin(set(_genes_given_to(saved)))
    readable = np.flatnonzero(read_g if read_g.any() else ~read_g)
    genes = readable[_candidates(z_ng[:, readable], outputs.to_numpy())]
    alone_pg = np.tile(_LEAP * np.eye(len(genes)), (2, 1))
    leap_pc = moves.change(saved, rng.choice(samples.n_obs, 2).repeat(len(genes)), genes, alone_pg)
    leap_g = np.abs(leap_pc.to_numpy()).max(axis=1).reshape(2, -1).max(axis=0)
    genes = genes[leap_g > _NEGLIGIBLE * leap_g.max()]

    # All move at once in orthogonal patterns, which separates their effects exactly if the method is linear.
    sign_pg = hadamard(_PROBES)[:, 1 : len(genes) + 1] * rng.choice([-1, 1], len(genes))
    rows = rng.choice(samples.n_obs, _PROBES)
    changes = moves.changes([saved, *folds], rows, genes, _STEP * sign_pg)
    change_fpc = np.stack([each.reindex(columns=outputs.columns, fill_value=0) for each in changes])
    table, effect_fg = _table(
        sign_pg.T @ change_fpc / (_STEP * _PROBES), names[genes], outputs.columns, adata
    )
    rank_fg = np.argsort(np.argsort(-np.abs(effect_fg), axis=1), axis=1)
    # A fold that never read the gene still gives it a trace, through the library's depth.
    strong_fg = (rank_fg < TOP) & (effect_fg * effect_fg[0] > 0.02 * effect_fg[0] ** 2)
    return _strongest_first(table.assign(stability=strong_fg[1:].mean(axis=0)))


def panel_genes(saved: Any, folds: Sequence[Any], panel: Any, adata: AnnData, task: Task) -> pd.DataFrame:
    """List exactly a panel's genes. Here `stability` is the share of folds that chose the gene.

    Beside the columns of `driver_genes` are its `coefficient` in the formula (one for each class, if there
    are more than two), its `stand_ins` and, for counts and TPM, its `floor`.
    """
    formulas = (formula_of(each, task.class_of_interest) for each in [saved, *folds])
    own, *others = (formula.coefficients for formula in formulas if formula)
    per_log2 = 1.0 if panel.unit_ in LINEAR_UNITS else 1 / as_log2(np.ones(1), panel.unit_).item()
    spread_g1 = per_log2 * panel.deviations(adata).std(axis=0)[:, None]
    effect_fgc = np.stack([each.reindex_like(own).fillna(0) for each in [own, *others]]) * spread_g1
    table, _ = _table(effect_fgc, panel.genes_, own.columns, adata)
    table["stability"] = np.mean([own.index.isin(each.index) for each in others], axis=0)
    for name, coefficient in own.items():
        table["coefficient" if own.shape[1] == 1 else f"coefficient_{name}"] = coefficient.to_numpy()
    table["stand_ins"] = [" ".join(_known_as(genes, adata.var)) for genes in panel.stand_ins_]
    return _strongest_first(table if panel.floor_m_ is None else table.assign(floor=panel.floor_m_))


def symbols_of(genes: Sequence[str] | np.ndarray, var: pd.DataFrame) -> list[str]:
    """Look symbols up in HGNC, then in the cohort's own annotation; "" where neither has one."""
    table = hgnc()
    column = next((name for name in ("symbol", "gene_name", "gene_symbol") if name in var), None)
    own = as_labels(var[column]).dropna() if column else pd.Series()
    numbers = [table.find(plain_id(gene)) for gene in genes]
    return [
        own.get(gene, "") if number is None else table.symbols[number]
        for gene, number in zip(genes, numbers, strict=True)
    ]


def with_directions(table: pd.DataFrame, effect_gc: np.ndarray, outputs: pd.Index) -> np.ndarray:
    """Add `class`, `direction` and `effect` to a table, and return the output that each row is about."""
    # Of two classes, what raises one lowers the other, so it is listed under the one it raises.
    output_g = (effect_gc if len(outputs) == 2 else np.abs(effect_gc)).argmax(axis=1)
    effect_g = effect_gc[np.arange(len(table)), output_g]
    direction_g = pd.Series(np.where(effect_g > 0, "up", "down"), table.index, dtype=str)
    if list(outputs) != [""]:
        table["class"] = outputs[output_g]
        direction_g += " in " + table["class"]
    table["direction"], table["effect"] = direction_g, effect_g
    return output_g


def _known_as(genes: Sequence[str], var: pd.DataFrame) -> list[str]:
    return [symbol or gene for gene, symbol in zip(genes, symbols_of(genes, var), strict=True)]


def _table(
    effect_fgc: np.ndarray, genes: np.ndarray, outputs: pd.Index, adata: AnnData
) -> tuple[pd.DataFrame, np.ndarray]:
    table = pd.DataFrame({"gene": genes, "symbol": symbols_of(genes, adata.var)})
    effect_fg = effect_fgc[:, np.arange(len(genes)), with_directions(table, effect_fgc[0], outputs)]
    return table.assign(effect_sd=effect_fg[1:].std(axis=0)), effect_fg


def _strongest_first(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("effect", key=lambda effect: -effect.abs(), kind="stable", ignore_index=True)


def _genes_given_to(part: Any) -> Iterator[str]:
    """Yield the output genes of every fitted normaliser inside an estimator."""
    if isinstance(part, GeneSetScores) and hasattr(part, "members_"):
        yield from part.normaliser_.get_feature_names_out()[np.concatenate(part.members_)]
    elif isinstance(part, Normaliser) and hasattr(part, "columns_"):
        yield from part.get_feature_names_out()
    elif isinstance(part, BaseEstimator | dict | list | tuple):
        held = vars(part) if isinstance(part, BaseEstimator) else part
        for each in held.values() if isinstance(held, dict) else held:
            yield from _genes_given_to(each)


def _candidates(z_ng: np.ndarray, output_nc: np.ndarray) -> np.ndarray:
    """Take turns between the genes that track the predictions, and those that ridge needs to mimic them."""
    output_nc = (output_nc - output_nc.mean(axis=0)).astype(np.float32)
    dual_nc = np.linalg.solve(z_ng @ z_ng.T + 0.1 * z_ng.shape[1] * np.eye(len(z_ng)), output_nc)
    strength_gk = np.abs(z_ng.T @ np.hstack([output_nc, dual_nc.astype(np.float32)]))
    return pd.unique(np.argsort(-strength_gk, axis=0)[:_PROBES].ravel())[: _PROBES - 1]
