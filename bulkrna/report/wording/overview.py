"""What an evaluation did, and its headline."""

from typing import Any

import numpy as np
import pandas as pd

from bulkrna.cohort.donors import Clue
from bulkrna.findings import EncoderOverlap, Signal, Thinned, UnreadOptions
from bulkrna.keywords import flag_of
from bulkrna.methods.adaptation.reference import FEWEST_DONORS
from bulkrna.report.wording.base import (
    Evaluation,
    Wording,
    describe,
    in_a_sentence,
    joined,
    listed,
    with_headings,
)
from bulkrna.report.wording.curves import curve_sections
from bulkrna.sections import Section


def put_into_words(result: Evaluation) -> Wording:
    cohort, warnings = result.cohort, []
    if split := getattr(cohort, "split_donors", 0):
        warnings.append(f"--group lets {split} donors span folds, which inflates the scores.")
    notes = plan_notes(cohort) if cohort.cross_validated else [cohort_note(cohort)]
    own = Wording(
        warnings=warnings, notes=notes, sections=[*curve_sections(result), *_sections_of_methods(result)]
    )
    return joined([own, *(describe(finding, result) for finding in result.findings)])


def plan_notes(plan: Any) -> list[str]:
    """Say what is predicted from what, and how a `CVPlan` groups and splits the samples."""
    notes, n_samples = [cohort_note(plan), donors_note(plan)], plan.adata.n_obs
    if order := plan.task.settings().get("order"):
        notes.append(f"The grades run {', '.join(order)}. If they have no order, pass --task classification.")
    if plan.options.where:
        notes.append(f"Only samples with {' and '.join(plan.options.where)} are trained on and scored.")
    if plan.options.test_size is not None:
        notes.append(f"One fixed test set of {len(plan.folds[0].test)} samples is scored.")
    if (column := plan.fold_column) is not None:
        notes.append(f"Each of the {len(plan.folds)} values of {column!r} is held out in turn.")
        if purged := sum(
            n_samples - len(fold.train) - len(fold.test) - len(fold.revealed) for fold in plan.folds
        ):
            notes.append(
                f"Some donors span values of {column!r}, so {purged} samples (summed over the folds) were "
                "left out of training while their donor was being tested."
            )
    if plan.adapts:
        notes.append(
            f"Each method is adapted to each held-out {column} {how_adapted(plan)}, unless that has under "
            f"{FEWEST_DONORS} donors. The scores hold only after `bulkrna adapt`."
        )
    return notes


def how_adapted(plan: Any) -> str:
    if n_labels := plan.options.adapt_labels if plan.adapts else 0:
        return f"with the labels of up to {n_labels} donors, who are not scored"
    return "without its labels"


def cohort_note(cohort: Any) -> str:
    adata = cohort.adata
    kind = "simulated samples" if adata.uns.get("simulated") else "samples"
    return (
        f"Predicting {cohort.target.name!r} ({cohort.task.summary(cohort.target.y)}) for "
        f"{adata.n_obs} {kind} from {adata.n_vars} "
        f"genes, read as {adata.uns['unit']}."
    )


def donors_note(cohort: Any) -> str:
    donors, n_samples = cohort.donors, cohort.adata.n_obs
    if donors.known:
        ways = " and ".join([*map(repr, donors.columns), *map(_clue, donors.clues)])
        doubt = " That was inferred from the data; if it is wrong, pass --group." * bool(donors.clues)
        return f"Folds are grouped by {ways}: {donors.count} donors for {n_samples} samples.{doubt}"
    reason = "No donor, patient or subject column was found, nor any sign of repeated donors"
    if cohort.options.group:
        reason = "Grouping is off (--group none)"
    return f"{reason}, so each of the {n_samples} samples counts as a donor. Repeated donors inflate scores."


def _clue(clue: Clue) -> str:
    first, second = clue.example
    if clue.source is None:
        return f"near-identical expression (as of {first} and {second})"
    if clue.source.pattern is None:
        return repr(clue.source.column)
    place = "the sample names" if clue.source.column is None else repr(clue.source.column)
    return f"a part of {place} (as {clue.shared!r}, which joins {first} and {second})"


@describe.register
def _thinned(thinned: Thinned, result: Evaluation) -> Wording:
    return Wording(
        notes=[
            f"Sequencing depth tracks {result.cohort.target.name!r}, so in {thinned.n_folds} of "
            f"{thinned.of_folds} folds the training samples were thinned until it did not, "
            f"to a median of {thinned.median_depth / 1e6:.2g} million reads. Tested samples keep all theirs."
        ]
    )


@describe.register
def _headline(signal: Signal, result: Evaluation) -> Wording:
    cohort, lead, method = result.cohort, result.cohort.lead_metric, signal.method
    row = result.scores.set_index("method").loc[method]
    if np.isnan(row[lead.key]):
        return Wording(
            [f"{method} has no {lead.label} here, since the samples scored together share one label."]
        )
    if not cohort.cross_validated and row["note"]:
        return Wording(
            ["The model was trained on these donors, so only its cross-validated score can be trusted."]
        )
    spread = f"95% interval {row[f'{lead.key}_low']:.2f} to {row[f'{lead.key}_high']:.2f}"
    if result.by_group is not None:
        each = result.by_group.loc[result.by_group["method"] == method, lead.key].dropna()
        spread = range_over_groups(each)
    weights = "" if row["weights"] == "none" else f" (weights: {row['weights']})"
    sentence = (
        f"{method}{weights} predicts {cohort.target.name} {_whom(cohort, row['note'])} with "
        f"{in_a_sentence(lead.label)} {row[lead.key]:.2f} ({spread})"
    )
    if signal.ranks and not signal.clear and not cohort.held_out and cohort.task.has_residuals:
        scored = result.run_of(method).scored
        offset = np.mean(scored["prediction"] - cohort.target.y[scored.index])
        sentence += (
            f": it puts the samples in order better than chance, but its values (off by {offset:+.3g} on "
            "average) are not clearly better than their mean"
        )
    elif not signal.clear:
        sentence += ", which is not clearly better than chance"
        if signal.n_methods > 1:
            sentence += f" for the best of {signal.n_methods} methods"
    return Wording(
        [sentence + (f"; but the {row['note']}, so it may be optimistic." if row["note"] else ".")]
    )


def range_over_groups(scores: pd.Series) -> str:
    if len(scores) == 1:
        return "from only one that could be scored, so another may differ widely"
    return f"between {scores.min():.2f} and {scores.max():.2f} in the {len(scores)} scored"


def _whom(cohort: Any, caveat: str) -> str:
    if not cohort.cross_validated:
        return "in this cohort"
    if cohort.adapts:
        return f"in a new {cohort.held_out} that it is adapted to {how_adapted(cohort)}, on average,"
    if cohort.held_out:
        return f"in a new {cohort.held_out}, on average,"
    if caveat:
        return "for held-out samples"
    donors_known = cohort.donors.known and not cohort.split_donors
    return "for new donors" if donors_known else "for new samples, not new donors,"


@describe.register
def _encoder(overlap: EncoderOverlap, result: Evaluation) -> Wording:
    if not overlap.doubtful:
        return Wording(notes=[str(overlap.seen)])
    sections = []
    if overlap.unseen_scores is not None:
        text = "The same predictions, for the donors who are not on the pretraining record."
        table = with_headings(overlap.unseen_scores, result.cohort.task)
        sections.append(Section("Donors new to the encoder", text, table))
    return Wording(warnings=[str(overlap.seen)], sections=sections)


@describe.register
def _unread(unread: UnreadOptions, result: Evaluation) -> Wording:
    return Wording(warnings=[f"No method of this run reads {listed(map(flag_of, unread.names))}."])


def _sections_of_methods(result: Evaluation) -> list[Section]:
    return [
        section
        for run in result.runs
        if run.finished and result.cohort.cross_validated and hasattr(run.estimator, "sections")
        for section in run.estimator.sections(run.name, result.cohort.target.y[run.scored.index], run.scored)
    ]
