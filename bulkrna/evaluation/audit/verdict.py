"""Two or three plain sentences on what a result shows."""

import numpy as np

from bulkrna.cohort.scores import METRIC_NAMES, METRICS
from bulkrna.evaluation.audit.confounders import Confounder
from bulkrna.evaluation.audit.studies import HeldOutStudies
from bulkrna.evaluation.result import Evaluation
from bulkrna.evaluation.summary import lead_metric

_CHANCE = {"r2": 0.0, "auroc": 0.5}
# A column matters once it alone earns this share of the method's lead over chance.
_NOTABLE_SHARE = 1 / 3


def headline(result: Evaluation, method: str) -> str:
    design, lead = result.design, lead_metric(result.design)
    row = result.scores.set_index("method").loc[method]
    if np.isnan(row[lead]):
        return (
            f"{method} has no {METRIC_NAMES[lead]} here, since the samples scored together share one label."
        )
    if design.external:
        whom = "in this cohort"
    elif design.held_out:
        whom = f"in a new {design.held_out}, on average,"
    elif row["note"]:
        whom = "for held-out samples"
    else:
        whom = (
            "for new donors"
            if design.donors.columns and not design.split_donors
            else "for new samples, not new donors,"
        )
    weights = "" if row["weights"] == "none" else f" (weights: {row['weights']})"
    sentence = (
        f"{method}{weights} predicts {design.target.column} {whom} with {METRIC_NAMES[lead]} {row[lead]:.2f} "
        f"(95% interval {row[f'{lead}_low']:.2f} to {row[f'{lead}_high']:.2f})"
    )
    at_chance = lead in _CHANCE and not row[f"{lead}_low"] > _CHANCE[lead]
    sentence += ", which is not clearly better than chance" * at_chance
    return sentence + (f"; but the {row['note']}, so it may be optimistic." if row["note"] else ".")


def on_confounding(result: Evaluation, method: str, confounders: list[Confounder]) -> str:
    known = [each for each in confounders if not np.isnan(each.alone)]
    if confounders and not known:
        return "Confounding could not be checked: there are too few donors to score a column alone."
    if not known:
        return "Confounding could not be checked, for want of a tissue, sex, study or batch that varies."
    metric = METRICS[result.design.target.task][0]
    name, chance = METRIC_NAMES[metric], _CHANCE[metric]
    worst = max(known, key=lambda each: each.alone)
    lead = result.scores.set_index("method").loc[method, metric] - chance
    if worst.alone - chance < max(0.05, _NOTABLE_SHARE * lead):
        columns = ", ".join(each.column for each in known)
        return (
            f"No column that was checked ({columns}) explains much alone: at best {name} {worst.alone:.2f}."
        )
    alone, within = f"Knowing the {worst.column} alone gives {name} {worst.alone:.2f}", worst.within
    if np.isnan(within):
        return f"{alone}, and none of its groups can be scored, so genes cannot be told apart from it."
    return (
        f"{alone}, so judge the genes by their score within each {worst.column}: {within:.2f}, weighted by "
        f"samples, where chance is {chance:g}."
    )


def on_new_studies(result: Evaluation, held_out: HeldOutStudies | None, kept_whole: bool) -> list[str]:
    if held_out is not None and held_out.scores.drop(columns=["Group", "Samples"]).notna().any(axis=None):
        metrics = ["mae"] if result.design.target.task == "regression" else ["auroc", "balanced_accuracy"]
        means, usual = held_out.scores[metrics].mean().dropna(), held_out.usual_scores[metrics].mean()
        scores = " and ".join(
            f"{METRIC_NAMES[metric]} goes from {usual[metric]:.2f} to {mean:.2f}"
            for metric, mean in means.items()
        )
        scores, column = scores.replace("Balanced", "balanced"), held_out.design.held_out
        return [f"With each {column} held out, their mean {scores}, the better guide to a new {column}."]
    if result.design.external or result.design.held_out:
        return []
    if kept_whole:
        return ["No study spans folds, so this is also the score to expect from a new study."]
    return ["No study could be held out and scored, so nothing here shows how it would do in another lab."]
