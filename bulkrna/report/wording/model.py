"""Words for a saved model, and for how a new cohort relates to it."""

from typing import Any

import pandas as pd

from bulkrna.findings import NewCohort
from bulkrna.methods.adaptation.reference import FEWEST_DONORS
from bulkrna.report.wording.base import Evaluation, Wording, describe, listed
from bulkrna.report.wording.overview import range_over_groups


def model_summary(card: Any) -> str:
    """Describe a `ModelCard`, leading with the score that applies to new data."""
    labels = card.task_of_model.metric_labels
    scores = ", ".join(
        f"{label} {card.scores[key]:.3f}" for key, label in labels.items() if card.scores[key] is not None
    )
    samples = "simulated samples" if card.simulated else "samples"
    span = " from {:g} to {:g}".format(*card.range) if card.range else ""
    sentences = [
        f"{card.method} (weights: {card.scores['weights']}) for "
        f"{card.target}{span}, fitted on {card.samples} "
        f"{samples} of {card.donors} donors."
    ]
    if card.covariates:
        sentences.append(f"It reads {listed(card.covariates, 12)} from the sample sheet.")
    if card.adapted_on:
        sentences.append(_adapted(card))
    sentences += _expected(card, card.adapted_study_scores if card.adapted_on else card.study_scores)
    if card.adapted_on and card.adapted_study_scores:
        sentences.append(
            "That is for a whole study: expect less if it was adapted to few donors, or to one kind of donor."
        )
    if card.scores["scoring"] != f"mean over {card.study_column}":
        doubt = f", but the {note}" if (note := card.scores["note"]) else ""
        sentences.append(
            f"Cross-validated within its own cohort ({card.scores['scoring']}): {scores}{doubt}."
        )
    if card.positive:
        sentences.append(f"It predicts {card.positive} from a probability of {card.threshold:.3f}.")
    return " ".join(sentences)


def shift_warning(card: Any, n_samples: int, n_donors: int, how_to_adapt: str) -> str:
    """Say that a batch is from a lab that the model does not know, what to expect, and what to do."""
    whom = "This sample is" if n_samples == 1 else f"These {n_samples} samples are, as a batch,"
    known = "the samples that the model was adapted to" if card.adapted_on else "the training data"
    expected = _expected(card, card.study_scores) or [
        "No study was held out in training, so expect less than its cross-validated score."
    ]
    if n_donors < FEWEST_DONORS and card.adapted_on:
        return f"Too few donors to tell whether they are from the lab of {known}: check that they are."
    if n_donors < FEWEST_DONORS:
        advice = f"Correcting that takes a batch of {FEWEST_DONORS} donors or more from that lab."
    elif card.adapting_needs_labels:
        advice = (
            "Adapting without labels may make this model worse. To correct the shift, label about ten "
            f"donors, and add --target with their column to {how_to_adapt}"
        )
    else:
        advice = f"Correct the shift with {how_to_adapt}"
    shifted = f"{whom} shifted from {known}, as another lab's would be."
    return " ".join([shifted, *([] if card.adapted_on else expected), advice])


def _expected(card: Any, study_scores: dict[str, list[float]]) -> list[str]:
    if not study_scores:  # earlier releases kept that score only as a sentence
        return [sentence for sentence in card.verdict if sentence.startswith("With each ")]
    labels = card.task_of_model.metric_labels
    expected = ", ".join(
        f"{labels[key]} {pd.Series(each).mean():.3f} ({range_over_groups(pd.Series(each))})"
        for key, each in study_scores.items()
    )
    once = " that it is adapted to without labels" * (study_scores is card.adapted_study_scores)
    return [f"In a new {card.study_column}{once}, expect {expected}."]


def _adapted(card: Any) -> str:
    on = card.adapted_on
    samples = "simulated samples" if on["simulated"] else "samples"
    sentence = f"Adapted to {on['samples']} {samples} of {on['donors']} donors ({on['unit']})"
    if on["data"]:
        sentence += f" in {listed(on['data'], 2)}"
    if on["studies"]:
        sentence += f", each of {len(on['studies'])} studies on its own"
    sentence += (
        f", with the labels of {on['labelled_donors']}." if on["labelled_donors"] else ", without labels."
    )
    if on["strength"] < 0.5:
        sentence += " They are like the training data, so their genes are hardly corrected."
    elif not on["labelled_donors"] and card.adapting_needs_labels:
        sentence += (
            f" That can do harm: a cohort that truly differs in {card.target} is moved towards the training "
            "data. Adapt with about ten labelled donors (--target) if you can."
        )
    return sentence


@describe.register
def _new_cohort(found: NewCohort, result: Evaluation) -> Wording:
    cohort, notes, warnings = result.cohort, [f"The model: {model_summary(found.card)}"], []
    coincidence = "If only the names coincide, pass --unrelated."
    if found.n_seen == found.n_labelled:
        warnings.append(
            f"{found.n_seen} of these {found.n_labelled} samples are "
            f"from training donors, so these scores are "
            f"optimistic and validate nothing. {coincidence}"
        )
    elif found.n_seen:
        warnings.append(
            f"{found.n_seen} samples share a name, a donor or their values with "
            f"the training data, and are left out of the "
            f"scores. {coincidence}"
        )
    elif found.unrelated:
        notes.append("The cohort was declared unrelated to the training data, so names were not compared.")
    else:
        notes.append("No sample or donor is shared with the training data, going by their names.")
    if found.n_revealed:
        warnings.append(
            f"{found.n_revealed} samples are from donors whose labels the model was adapted with, and are "
            "left out of the scores."
        )
    if found.new_labels:
        warnings.append(
            f"{listed(found.new_labels, 12)} counted as not "
            f"{cohort.task.class_of_interest}, although the model does "
            f"not list that among its training labels. Rename any that means {cohort.task.class_of_interest}."
        )
    if not cohort.task.can_learn_from(cohort.target.y):
        warnings.append(f"Every sample scored is {cohort.target.y[0]}, so most scores are undefined.")
    if found.n_unusual:
        warnings.append(
            f"{found.n_unusual} of the {cohort.adata.n_obs} samples scored are unlike the training data."
        )
    if result.acceleration is not None and result.acceleration["acceleration"].isna().all():
        warnings.append(
            "This model's file predates saved acceleration lines: fit it again for each sample's."
        )
    return Wording(warnings=warnings, notes=notes)
