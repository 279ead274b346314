"""Age acceleration: how much older a sample looks than others of its age."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import stats

from bulkrna.cohort.conditions import column_of, find_label
from bulkrna.cohort.metadata import as_labels, find_column, find_columns, resolve_column
from bulkrna.errors import InputError
from bulkrna.evaluation.plan import CVPlan, LabelledCohort
from bulkrna.evaluation.runner import MethodRun
from bulkrna.findings import AccelerationContrasts
from bulkrna.options import AnalysisOptions


def is_clock(cohort: LabelledCohort) -> bool:
    names_age = re.search(r"(?i:(?<![a-z])age(?![a-z]))|Age|(?i:^age(at|in|y))", cohort.target.name)
    return cohort.task.has_residuals and names_age is not None


def column_to_compare(cohort: LabelledCohort, options: AnalysisOptions) -> str | None:
    """Check `--compare` and `--reference`. The default is the column of `--where`."""
    obs, column = _sheet(cohort), None
    if options.compare is not None:
        if not cohort.task.has_residuals:
            raise InputError(
                "--compare sets age acceleration side by side, which needs a numeric target: drop it."
            )
        column = resolve_column(obs, options.compare, "--compare")
    elif isinstance(cohort, CVPlan) and cohort.unscored is not None:
        named = column_of(obs.assign(**{cohort.target.name: ""}), cohort.options.where[0])
        column = named if named in obs else None
    if options.reference is not None:
        if column is None:
            raise InputError("--reference names one of the groups of --compare: give that too.")
        find_label(as_labels(obs[column]), options.reference, "--reference")
    return column


def expected_line(cohort: LabelledCohort, run: MethodRun) -> list[float]:
    """Return the slope and intercept of prediction against truth.

    Every clock makes the young look older and the old younger; the residual from this line does not.
    """
    return np.polyfit(cohort.target.y[run.scored.index], run.scored["prediction"], 1).tolist()


def accelerations(
    cohort: LabelledCohort, run: MethodRun, line: Sequence[float] | None, compare: str | None
) -> pd.DataFrame:
    """Return a row per predicted sample, with its `acceleration` above the line and its `donor`."""
    parts = [_samples(cohort.adata, cohort.target.y, cohort.donors.codes, run.scored).assign(scored=True)]
    if isinstance(cohort, CVPlan) and (others := cohort.unscored) is not None and len(run.unscored):
        parts.append(_samples(others.adata, others.y, others.donors, run.unscored).assign(scored=False))
    table = pd.concat(parts, ignore_index=True).assign(method=run.name)
    table = table[["sample", "method", "donor", "scored", "truth", "prediction"]]
    if compare is not None:
        table = table.assign(group=table["sample"].map(as_labels(_sheet(cohort)[compare])))
    expected_n = np.nan if line is None else np.polyval(line, table["truth"])
    return table.assign(acceleration=table["prediction"] - expected_n)


def contrasts(
    cohort: LabelledCohort, table: pd.DataFrame, column: str, reference: str | None
) -> list[AccelerationContrasts]:
    """Regress predictions on group, age, sex and study, counting each donor once in a group."""
    obs, table = _sheet(cohort), table.dropna(subset="group")
    if table.empty:
        return []
    named = [find_column(obs, "sex"), cohort.adata.uns["study"], *find_columns(obs, "study")]
    nuisances = {
        name: labels
        for name in dict.fromkeys(filter(None, named))
        if name != column
        and 1
        < (labels := table["sample"].map(as_labels(obs[name])).fillna("")).nunique()
        <= table["donor"].nunique() / 3
    }
    indicators = [pd.get_dummies(labels, prefix=name, dtype=float) for name, labels in nuisances.items()]
    samples = pd.concat([table[["prediction", "scored", "truth"]], *indicators], axis=1)
    donors = samples.groupby([table["group"], table["donor"]]).mean()
    group_d = donors.index.get_level_values("group")
    if reference is None:
        reference = donors["scored"].groupby(group_d).sum().idxmax()
    reference = find_label(pd.Series(group_d, name=column), reference, "--reference")

    groups = pd.get_dummies(group_d, dtype=float)
    compared = groups.drop(columns=reference)
    adjustment_dk = donors.drop(columns=["prediction", "scored"]).assign(intercept=1).to_numpy(float)
    effects = _effects(compared.to_numpy(), adjustment_dk, donors["prediction"].to_numpy())
    rows = groups.sum().astype(int).to_frame("donors").join(effects.set_axis(compared.columns))
    adjusted_for = [cohort.target.name, *nuisances]
    method = table["method"].iloc[0]
    return [
        AccelerationContrasts(
            method, column, reference, adjusted_for, rows.rename_axis("group").reset_index()
        )
    ]


def _effects(group_dg: np.ndarray, adjustment_dk: np.ndarray, y_d: np.ndarray) -> pd.DataFrame:
    """Return the groups' least-squares coefficients with 95% intervals, or NaN for one that is aliased."""
    x_dk, n_groups = np.hstack([group_dg, adjustment_dk]), group_dg.shape[1]
    inverse_gd = np.linalg.pinv(x_dk)[:n_groups]
    fit, _, rank, _ = np.linalg.lstsq(x_dk, y_d)
    residual_d, freedom = y_d - x_dk @ fit, len(y_d) - rank
    estimable_g = np.isclose(np.diag(inverse_gd @ group_dg), 1) & (freedom > 0)
    # Patients often vary more than controls, and a small group's own spread is poorly known: take the wider.
    pooled_g = np.square(inverse_gd).sum(axis=1) * (residual_d @ residual_d)
    robust_g = np.square(inverse_gd) @ np.square(residual_d) * len(y_d)
    reach_g = stats.t.ppf(0.975, max(freedom, 1)) * np.sqrt(np.maximum(pooled_g, robust_g) / max(freedom, 1))
    difference_g = np.where(estimable_g, fit[:n_groups], np.nan)
    return pd.DataFrame(
        {"difference": difference_g, "low": difference_g - reach_g, "high": difference_g + reach_g}
    )


def _sheet(cohort: LabelledCohort) -> pd.DataFrame:
    others = cohort.unscored if isinstance(cohort, CVPlan) else None
    obs = cohort.adata.obs if others is None else pd.concat([cohort.adata.obs, others.adata.obs])
    return obs.join(cohort.other_targets)


def _samples(adata: AnnData, y: np.ndarray, donors: np.ndarray, predicted: pd.DataFrame) -> pd.DataFrame:
    rows = predicted.index
    return predicted[["prediction"]].assign(sample=adata.obs_names[rows], donor=donors[rows], truth=y[rows])
