"""Apply a saved model to a new cohort, and score it there if the truth is known."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from anndata import AnnData

from bulkrna.errors import InputError
from bulkrna.files import beside, require_apart, write_csv, write_text
from bulkrna.messages import messages_shown
from bulkrna.predictor.model import Model, load_model
from bulkrna.reading import read_cohort

if TYPE_CHECKING:
    from bulkrna.evaluation.result import Evaluation

logger = logging.getLogger(__name__)


@messages_shown()
def predict(
    model: Model | str | Path,
    data: Any,
    *,
    key_added: str | None = None,
    out: str | Path | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Return a row per sample: `sample`, `prediction`, `lower` and `upper` or `p_<class>`, and `unusual`.

    Args:
        model: A model from `fit`, or its file.
        data: An AnnData, a DataFrame, or any path that `read_cohort` takes.
        key_added: Also store the columns in the AnnData's `obs`, as `<key>`, `<key>_lower` and so on.
        out: Also write the table to this CSV file.
        **reading: Options of `read_cohort`, such as `unit`.
    """
    _, _, table = _predict(model, data, out, reading)
    if key_added is not None:
        if not isinstance(data, AnnData):
            raise InputError("key_added needs an AnnData to add to: pass one, or use the table returned.")
        for column, values in table.set_index("sample").items():
            name = key_added if column == "prediction" else f"{key_added}_{column}"
            data.obs[name] = values.reindex(data.obs_names.str.strip()).to_numpy()
    if out is not None:
        write_csv(out, table)
        for ending in ("scores.csv", "report.html"):  # they would pass for the scores of these predictions
            beside(out, ending).unlink(missing_ok=True)
    return table


@messages_shown()
def validate(
    model: Model | str | Path,
    data: Any,
    target: str,
    *,
    group: str | None = None,
    compare: str | None = None,
    permutations: int = 0,
    unrelated: bool = False,
    out: str | Path | None = None,
    **reading: Any,
) -> "Evaluation":
    """Score a model on a cohort whose `target` is known. Donors that it was trained on are left out.

    Args:
        unrelated: Names that the cohort shares with the training data are coincidences.
        out: Write what `predict` writes to this CSV file, and the scores and a report beside it.

    The other arguments are those of `predict` and `evaluate`.
    """
    from bulkrna.workflows.external import score_externally

    model, adata, table = _predict(model, data, out, reading)
    result = score_externally(model, adata, table, target, group, compare, permutations, unrelated)
    if out is not None:
        from bulkrna.report.evaluation import render_report, report_blocks

        if result.acceleration is not None:
            table = table.merge(result.acceleration[["sample", "acceleration"]], how="left")
        write_csv(out, table)
        write_csv(beside(out, "scores.csv"), result.scores)
        write_text(beside(out, "report.html"), render_report(result, report_blocks(result)))
        logger.info("Wrote %s and %s.", out, beside(out, "report.html"))
    return result


def _predict(
    model: Model | str | Path, data: Any, out: str | Path | None, reading: dict[str, Any]
) -> tuple[Model, AnnData, pd.DataFrame]:
    if out is not None:
        require_apart(out, model, data, reading.get("samples"))
    model = model if isinstance(model, Model) else load_model(model)
    logger.info(model)
    adata = read_cohort(data, **reading)
    table = model.predict(adata)
    if n_seen := model.provenance.seen_donors(adata, model.donor_column_in(adata)).sum():
        logger.warning("%d of %d samples bear the name of a training sample or donor.", n_seen, adata.n_obs)
    return model, adata, table
