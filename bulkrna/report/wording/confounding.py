"""Words for what else predicts the target."""

import numpy as np
import pandas as pd

from bulkrna.findings import Confounder, Confounding
from bulkrna.report.wording.base import Evaluation, Gravity, Wording, describe, listed, with_headings
from bulkrna.sections import Section

_MOST_GROUPS_SHOWN = 20


@describe.register
def _confounding(found: Confounding, result: Evaluation) -> Wording:
    if found.confounders is None:
        return Wording(
            ["Confounding could not be checked: there are too few donors to score a column alone."]
        ).weighing(Gravity.REAL)
    if not found.confounders:
        sentence = "Confounding could not be checked, for want of a column that varies."
        return Wording([sentence]).weighing(Gravity.REAL)
    task, confounders = result.cohort.task, found.confounders
    label = task.metrics[0].label
    overview = pd.DataFrame(
        [(_name(each), each.samples, each.alone, each.within) for each in confounders],
        columns=["Column", "Samples", f"{label} alone", f"Mean {label} of {found.method} within its groups"],
    )
    text = (
        "Genes that merely track something else borrow its score. Within its groups they cannot. A column is "
        "scored on the samples that have it."
    )
    sections = [Section("Audit: confounding", text, overview)]
    for each in (each for each in confounders if len(each.groups)):
        text = f"{found.method}, in groups that are large enough to score."
        if len(each.groups) > _MOST_GROUPS_SHOWN:
            text += f" The largest {_MOST_GROUPS_SHOWN} of {len(each.groups)} are shown."
        title = f"within each {each.name}" if each.source == "column" else f"by {_name(each)}"
        sections.append(
            Section(f"Audit: scores {title}", text, with_headings(each.groups.head(_MOST_GROUPS_SHOWN), task))
        )
    sentence = _sentences(list(confounders), result)
    gravity = Gravity.GRAVE if any(each.notable for each in confounders) else Gravity.NONE
    warnings = _technical_warnings(found, label)
    weighed = [(sentence, gravity), *((warning, Gravity.REAL) for warning in warnings)]
    return Wording([sentence], warnings, sections=sections, weighed=weighed)


def _sentences(confounders: list[Confounder], result: Evaluation) -> str:
    metric, notable = result.cohort.task.metrics[0], [each for each in confounders if each.notable]
    if not notable:
        best = max(confounders, key=lambda each: each.alone)
        checked = listed(dict.fromkeys(each.name for each in confounders), 8)
        if best.may_be_luck:
            return (
                f"Of what was checked ({checked}), {_name(best)} does best alone, with {metric.label} "
                f"{best.alone:.2f}, but on too few samples to rule out luck."
            )
        return (
            f"Nothing that was checked ({checked}) clearly explains much "
            f"alone: at best {metric.label} {best.alone:.2f}."
        )
    first, *others = notable
    where = (
        f" in the {first.samples} samples that have it" if first.samples < result.cohort.adata.n_obs else ""
    )
    text = f"Knowing {_name(first)} alone gives {metric.label} {first.alone:.2f}{where}"
    if first.source == "column":
        text += " (it may be a cause, a batch, or the label by another name)"
    if np.isnan(first.within):
        text += ", and none of its groups can be scored, so genes cannot be told apart from it."
    else:
        text += (
            f"; within its groups the method scores {first.within:.2f}, where chance is {metric.chance:g}."
        )
    if others:
        text += (
            f" Also predictive alone: {listed((f'{_name(each)} ({each.alone:.2f})' for each in others), 3)}."
        )
    return text


def _technical_warnings(found: Confounding, label: str) -> list[str]:
    measures = [each for each in found.confounders or () if each.notable and each.source == "matrix"]
    if not measures:
        return []
    return [
        f"The target can be told from {measures[0].name} alone ({label} "
        f"{measures[0].alone:.2f}), so the score may "
        "reflect how the samples were prepared or sequenced."
    ]


def _name(confounder: Confounder) -> str:
    return f"whether {confounder.name} is missing" if confounder.source == "blanks" else confounder.name
