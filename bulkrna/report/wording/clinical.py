"""Words for what genes add to covariates."""

from bulkrna.findings import ClinicalGain
from bulkrna.report.wording.base import Evaluation, Wording, describe, in_a_sentence, listed

# Of the way from chance to a perfect score.
_GIVES_AWAY = 0.95


@describe.register
def _gain(found: ClinicalGain, result: Evaluation) -> Wording:
    lead, covariates = result.cohort.lead_metric, listed(found.covariates, 12)
    label = in_a_sentence(lead.label)
    meaning = "the genes add something" if found.gain_low > 0 else "the genes are not shown to add anything"
    sentence = (
        f"That score uses {covariates} beside the genes. Alone, the "
        f"covariates give {label} {found.clinical:.2f} "
        f"and the genes {found.genes:.2f}. The gain of both over the covariates is {found.gain:+.3f} (95% "
        f"interval {found.gain_low:+.3f} to {found.gain_high:+.3f}), so {meaning}."
    )
    warnings = []
    if lead.chance is not None and found.clinical > lead.chance + _GIVES_AWAY * (
        lead.bounds[1] - lead.chance
    ):
        warnings.append(
            f"The covariates ({covariates}) all but give the target away. "
            f"If one is the label by another name, or "
            "is not known when a prediction is needed, take it out of --covariates."
        )
    return Wording([sentence], warnings)
