"""Why a model answered as it did for each sample. Axes: n samples, g genes, u units (genes or sets)."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from bulkrna.cohort.units import LINEAR_UNITS
from bulkrna.errors import InputError
from bulkrna.features.gene_sets import membership
from bulkrna.features.normaliser import per_million
from bulkrna.methods.panels.candidates import as_log2
from bulkrna.methods.panels.scores import gene_scores_in

if TYPE_CHECKING:
    from bulkrna.predictor.model import Model

BASELINE, REST = "(a typical sample)", "(the rest)"
_TRIED, _SHOWN = 20, 10


def explain(
    model: "Model", samples: AnnData, predicted: pd.DataFrame, sets: Mapping[str, Sequence[str]] | None
) -> pd.DataFrame:
    """Measure what each sample's strongest genes, or sets, add: put each back to typical and predict again.

    Args:
        samples: As the estimator reads them, and `predicted` their rows of the model's predictions.
    """
    if model.genes.empty:
        raise InputError(f"No gene's effect was measured for {model.card.method}: drop --explain.")
    task, genes = model.card.task_of_model, samples.var_names
    x_ng, typical_ng, deviation_ng = _beside_typical(model, samples)
    listed = model.genes.set_index("gene")
    if sets is None:
        names = listed["symbol"].where(listed["symbol"] != "", listed.index).tolist()
        member_ug = sparse.eye_array(len(genes), format="csr")[genes.get_indexer(listed.index)]
    else:
        names, member_ug = membership(sets, genes.to_numpy())
        if not names:
            raise InputError("No gene set has a gene that this model reads: give other --gene-sets.")
    effect_g = listed["effect"].abs().reindex(genes, fill_value=0).to_numpy()
    promise_nu = np.abs(deviation_ng) * effect_g @ member_ug.T
    every = gene_scores_in(model.estimator) is not None and sets is None
    totals, tables = task.additive_columns(predicted), []

    for row, name in enumerate(samples.obs_names):
        tried = np.argsort(-promise_nu[row], kind="stable")[: None if every else _TRIED]
        reset_pg = np.vstack([np.zeros(len(genes)), np.ones(len(genes)), member_ug[tried].toarray()]) > 0
        obs = samples.obs.iloc[[row] * len(reset_pg)].set_axis([f"probe {at}" for at in range(len(reset_pg))])
        probes = AnnData(np.where(reset_pg, typical_ng[row], x_ng[row]), obs, samples.var, dict(samples.uns))
        output = totals.columns[0] if totals.shape[1] == 1 else predicted["prediction"].iloc[row]
        own, baseline, *without = task.additive_columns(model.answer(probes))[output]
        table = pd.DataFrame({"gene" if sets is None else "gene_set": np.take(names, tried)})
        table["level"] = np.where(member_ug[tried] @ deviation_ng[row] > 0, "high", "low")
        table["contribution"] = own - np.array(without)
        table = table.sort_values("contribution", key=abs, ascending=False).head(None if every else _SHOWN)
        if sets is None:  # sets overlap, so theirs cannot add up
            rest = totals[output].iloc[row] - baseline - table["contribution"].sum()
            table = pd.DataFrame(
                [(BASELINE, "", baseline), *table.values, (REST, "", rest)], columns=table.columns
            )
        about = {"sample": name} | ({"class": output} if output else {})
        tables.append(table.assign(**about)[[*about, *table]])
    return pd.concat(tables, ignore_index=True)


def in_brief(explained: pd.DataFrame) -> pd.Series:
    """Return each sample's three strongest genes as text, such as "GBP5 high (+1.2)"."""
    genes = explained[explained["level"] != ""]
    text = genes["gene"] + " " + genes["level"] + genes["contribution"].map(" ({:+.3g})".format)
    return text.groupby(genes["sample"], sort=False).agg(lambda each: "; ".join(each.head(3)))


def _beside_typical(model: "Model", samples: AnnData) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the values, those of a typical training sample at the same depth, and the distance in SDs."""
    expression, x_ng = model.expression, np.asarray(samples.X)
    linear, columns = expression.unit in LINEAR_UNITS, expression.normaliser_.columns_
    x_ng = x_ng * per_million(x_ng) if linear else x_ng
    if (panel := gene_scores_in(model.estimator)) is not None:  # the model's genes are the panel's
        deviation_ng = panel.deviations(samples)
        log_ng = panel.logs(samples) - deviation_ng
        typical_ng = 1e6 * 2**log_ng if linear else log_ng / as_log2(np.ones(1), expression.unit)
        return x_ng, typical_ng.astype(np.float32), deviation_ng
    typical_1g, deviation_ng = expression.typical_g_[None].copy(), np.zeros_like(x_ng)
    typical_1g[:, columns] = expression.values(np.zeros((1, len(columns))), np.arange(len(columns)))
    typical_1g *= per_million(typical_1g) if linear else 1
    deviation_ng[:, columns] = expression.normaliser_.transform(samples)
    return x_ng, np.broadcast_to(typical_1g, x_ng.shape), deviation_ng
