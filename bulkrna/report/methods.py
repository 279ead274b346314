"""A paragraph for a manuscript that states what one run did, and nothing that it did not."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from bulkrna.findings import Confounding, HeldOutScores, NearDuplicates, NewCohort, PermutationTest, Thinned
from bulkrna.report.wording.base import Evaluation, in_a_sentence, listed
from bulkrna.report.wording.overview import how_adapted

_MARKUP = re.compile(r"([\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_]))")
_STATEMENT = "Collins et al., BMJ 2024, doi:10.1136/bmj-2023-078378"
_ALWAYS_USED = ("python", "numpy", "scikit-learn")


def methods_paragraph(result: Evaluation, saved: bool, further: Sequence[str]) -> str:
    """Describe the data, design, methods, scores, checks and software. `saved` says that a model was."""
    design = _cross_validation(result, saved) if result.cohort.cross_validated else _validation(result)
    return " ".join(
        [*_data(result), *design, *_scores(result), *_checks(result), *further, _software(result)]
    )


def as_markdown(title: str, paragraph: str, checklist: pd.DataFrame) -> str:
    rows = [checklist.columns, ["---"] * checklist.shape[1], *checklist.to_numpy()]
    table = "\n".join(f"| {' | '.join(map(_as_text, row))} |" for row in rows)
    return (
        f"# Methods: {_as_text(title)}\n\n{_as_text(paragraph)}\n\n## TRIPOD+AI items\n\n"
        f"Numbered as in the TRIPOD+AI statement ({_STATEMENT}).\n\n{table}\n"
    )


def _as_text(words: str) -> str:
    return _MARKUP.sub(r"\\\1", " ".join(words.split()))


def _data(result: Evaluation) -> list[str]:
    cohort, adata = result.cohort, result.cohort.adata
    samples = "simulated samples" if adata.uns.get("simulated") else "samples"
    donors = f"from {cohort.donors.count:,} donors" if cohort.donors.known else "(each taken as one donor)"
    sentences = [
        f"We predicted {cohort.target.name} ({cohort.task.summary(cohort.target.y)}) from the expression of "
        f"{adata.n_vars:,} genes ({adata.uns['unit']}) in {adata.n_obs:,} {samples} {donors}.",
        "Any sample whose outcome was not recorded was left out.",
    ]
    if where := result.config.get("where"):
        sentences.append(f"Only samples with {' and '.join(where)} were used.")
    if (positive := cohort.task.class_of_interest) is not None:
        sentences.append(f"{positive} was set against all other classes.")
    return sentences


def _cross_validation(result: Evaluation, saved: bool) -> list[str]:
    plan: Any = result.cohort
    config = result.config
    scored = result.ranked[result.ranked["status"] == "ok"]
    design = f"by {len(plan.folds)}-fold cross-validation, stratified by the outcome"
    if plan.fold_column is not None:
        design = f"by holding out each of the {len(plan.folds)} values of {plan.fold_column} in turn"
    elif plan.options.test_size is not None:
        design = f"on one random test set of {len(plan.folds[0].test):,} samples"
    if plan.split_donors:
        design += f", although {plan.split_donors} donors were both trained and tested on"
    elif plan.donors.known:
        design += ", with no donor both trained and tested on"
    names = [
        row.method + f" (pretrained weights: {row.weights})" * (row.weights != "none")
        for row in scored.itertuples()
    ]
    sentences = [
        f"Performance was estimated {design} (seed {config['seed']}).",
        "Normalisation, gene selection, tuning and any calibration were fitted on training samples alone.",
        f"We scored {listed(names, len(names))}." if names else "No method could be scored.",
    ]
    if len(names) > 1:
        sentences.append(f"The one reported, {result.best}, was chosen by those same scores.")
    if config["covariates"]:
        sentences.append(f"The covariates {listed(config['covariates'], 50)} were used beside the genes.")
    if plan.adapts:
        sentences.append(f"Each method was adapted to each held-out {plan.held_out} {how_adapted(plan)}.")
    if result.finding(Thinned):
        sentences.append("Where sequencing depth tracked the outcome, training counts were thinned.")
    if config.get("labelled"):
        sentences.append(f"Learning curves used {listed(config['labelled'], 50)} training samples.")
    return [*sentences, "The final model was then fitted on all samples."] if saved else sentences


def _validation(result: Evaluation) -> list[str]:
    found: Any = result.finding(NewCohort)
    card, weights = found.card, found.card.scores["weights"]
    how, pretrained = "applied unchanged", f" (pretrained weights: {weights})" * (weights != "none")
    if on := card.adapted_on:
        labels = (
            f"with the labels of {on['labelled_donors']} donors"
            if on["labelled_donors"]
            else "without labels"
        )
        how = f"adapted to {on['samples']:,} samples, {labels}"
    sentences = [
        f"A model of {card.target}, made by {card.method}{pretrained} "
        f"from {card.samples:,} samples of {card.donors:,} donors, was {how}."
    ]
    if found.n_seen == found.n_labelled:
        sentences.append(
            "All samples were from its training donors, so this is not an independent validation."
        )
    elif left_out := found.n_seen + found.n_revealed:
        sentences.append(f"We left out {left_out} samples from donors whose labels it had been given.")
    return sentences


def _scores(result: Evaluation) -> list[str]:
    cohort = result.cohort
    labels = [in_a_sentence(label) for label in cohort.task.metric_labels.values()]
    how = "on all predictions together"
    if cohort.held_out:
        how = f"within each {cohort.held_out} and averaged"
    elif cohort.cross_validated and cohort.task.scored_within_folds:
        how = "within each fold and averaged"
    widened = f", widened for the spread over {cohort.held_out}" * bool(cohort.held_out)
    return [
        f"We computed {listed(labels)} {how}, with 95% intervals from a bootstrap of donors{widened}.",
        *result.wording.methods,
    ]


def _checks(result: Evaluation) -> list[str]:
    sentences = []
    if (screen := result.finding(Confounding)) and screen.confounders:
        names = listed(dict.fromkeys(each.name for each in screen.confounders), 50)
        sentences.append(f"To screen for confounding, we predicted the outcome from each of {names} alone.")
    if refit := result.finding(HeldOutScores):
        sentences.append(f"We refitted {refit.method} with each {refit.column} held out.")
    if test := result.finding(PermutationTest):
        within = f" within each {test.study}" if test.study else ""
        sentences.append(
            f"A permutation test shuffled the labels among donors{within} {len(test.shuffled)} times."
        )
    if duplicates := result.finding(NearDuplicates):
        sentences.append(
            f"Near-duplicate samples were sought (pairs found, and kept: {len(duplicates.pairs)})."
        )
    return sentences


def _software(result: Evaluation) -> str:
    record = result.config["record"]
    used = [*_ALWAYS_USED, *(("torch", "tabpfn") if record.get("weights") else ())]
    versions = listed(f"{name} {record['versions'][name]}" for name in used)
    return f"The analysis used bulkrna {record['versions']['bulkrna']}, with {versions}."
