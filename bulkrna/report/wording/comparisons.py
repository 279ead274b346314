"""Words for panels of several sizes, a baseline, and a published signature."""

import numpy as np
import pandas as pd

from bulkrna.findings import AgainstBaseline, AmongRandomSets, PanelSizes
from bulkrna.report.wording.base import Evaluation, Wording, describe, in_a_sentence, listed
from bulkrna.sections import INTERVAL, Curve, Section


@describe.register
def _baseline(found: AgainstBaseline, result: Evaluation) -> Wording:
    if np.isnan(found.gain):
        return Wording(
            warnings=[f"The baseline {found.baseline} has no score, so nothing is compared with it."]
        )
    lead = result.cohort.lead_metric
    score = result.scores.set_index("method").at[found.baseline, lead.key]
    meaning = "not clearly different"
    if found.gain_low > 0 or found.gain_high < 0:
        meaning = "better" if found.gain > 0 else "worse"
    return Wording(
        [
            f"Against the baseline {found.baseline} ({in_a_sentence(lead.label)} {score:.2f}), "
            f"{found.method} gains {found.gain:+.3f} (95% interval {found.gain_low:+.3f} to "
            f"{found.gain_high:+.3f}), so it is {meaning}."
        ]
    )


@describe.register
def _sizes(found: PanelSizes, result: Evaluation) -> Wording:
    lead, sizes = result.cohort.lead_metric, list(found.gains.index)
    scores = result.scores.set_index("method")[[lead.key, f"{lead.key}_low", f"{lead.key}_high"]]
    panels = scores.loc[[f"panel_{size}" for size in sizes]].set_axis(sizes).join(found.gains)
    whole = scores.loc[[found.whole] * len(sizes)].set_axis(sizes)
    table = pd.concat({"panel": panels, f"{found.whole}, all genes": whole}).reset_index()
    table.columns = ["Method", "Genes", lead.label, *INTERVAL, "Gain", "Gain from", "Gain to"]

    each = listed([f"{panels.at[size, lead.key]:.2f} with {size}" for size in sizes], len(sizes))
    sentence = (
        f"Panels score {in_a_sentence(lead.label)} {each} genes, beside {whole[lead.key].iloc[0]:.2f} for "
        f"{found.whole} on all genes."
    )
    if len(close := panels[panels["gain_high"] >= 0]):
        sentence += (
            f" The smallest that is not clearly worse has {close.index[0]}, and may lose up to "
            f"{max(0, -close['gain_low'].iloc[0]):.2f}."
        )
    else:
        sentence += " Every panel is clearly worse."
    text = (
        "Each fold chooses its own genes, from its training samples alone. The gain is the paired difference "
        f"from {found.whole}, and is negative where the panel is worse."
    )
    methods = f"Panels of {listed(sizes, len(sizes))} genes were chosen on the training samples of each fold."
    curve = Curve("Genes", lead.label, "Method", log_x=True)
    return Wording(
        [sentence],
        sections=[Section(f"Scores: {lead.label} against the panel's size", text, table, curve)],
        methods=[methods],
    )


@describe.register
def _random_sets(found: AmongRandomSets, result: Evaluation) -> Wording:
    task, warnings = result.cohort.task, []
    label = task.metrics[0].label
    direction = f"{'rises' if found.rises else 'falls'} with {task.predicted_name(result.cohort.target.name)}"
    if found.highest_in is not None:
        direction = f"is highest in {found.highest_in}"
    sentence = (
        f"As it stands, the signature {direction}, with {in_a_sentence(label)} {found.score:.3f}. Random "
        f"sets of {found.n_genes} genes score a median of {np.median(found.random):.3f}, and it is "
        f"{'better' if found.p <= 0.05 else 'not clearly better'} than they are (p = {found.p:.3f})."
    )
    if found.lacking:
        warnings.append(f"The data lacks {listed(found.lacking)}, so the signature is scored without.")
    if task.class_of_interest not in (None, found.highest_in):
        warnings.append(
            f"The signature is lower in {task.class_of_interest}, and is scored in that direction. If it was "
            "published as higher, it fails here."
        )
    share_m = [1, 5, 25, 50, 75, 95, 99]
    scores = {"random sets": np.percentile(found.random, share_m), "the signature": found.score}
    table = pd.DataFrame({"Percentile": share_m, **scores}).melt("Percentile", None, "Genes", label)
    text = (
        f"The signature's weights were given to {len(found.random)} sets of random genes, each gene about as "
        "highly expressed as the one it replaces. Every set is scored in its better direction. Where much of "
        "the transcriptome follows the target, random genes predict it too."
    )
    section = Section(
        "Scores: the signature among random sets", text, table, Curve("Percentile", label, "Genes")
    )
    methods = (
        f"A signature of {found.n_genes} genes was scored with its published weights, and compared with "
        f"{len(found.random)} random sets that were matched in size, weights and mean expression."
    )
    return Wording([sentence], warnings, sections=[section], methods=[methods])
