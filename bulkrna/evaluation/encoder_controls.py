"""Did pretraining help? The controls that go with `--encoder`, and whom the encoder has seen."""

from collections.abc import Sequence

import pandas as pd

from bulkrna.cohort.scores import METRIC_NAMES, score
from bulkrna.encoders import Encoder
from bulkrna.encoders.loading import Seen
from bulkrna.evaluation.design import Design
from bulkrna.evaluation.entries import Choice, Entry
from bulkrna.evaluation.runner import OK, Outcome
from bulkrna.methods.table import METHODS
from bulkrna.sections import Section

_FEWEST_UNSEEN = 20


def with_controls(choices: Sequence[Choice], encoder: Encoder, uses_encoder: bool) -> list[Choice]:
    """Score each `encoder_<head>` beside the same head on an untrained encoder, on PCA and on genes.

    If no choice uses the encoder, it is scored with TabPFN and with ridge.
    """
    names = [choice.name for choice in choices]
    wanted = [] if uses_encoder else ["encoder_tabpfn", "encoder_ridge"]
    controls = ["untrained_", "pca_", ""] if encoder.untrained() else ["pca_", ""]
    for name in [*wanted, *names]:
        if name.startswith("encoder_") and name in METHODS:
            # TabPFN cannot read all genes, so ridge always stands for them.
            wanted += [*(control + name.removeprefix("encoder_") for control in controls), "ridge"]
    return [*choices, *(Choice(name) for name in dict.fromkeys(wanted) if name not in names)]


def relies_on(entry: Entry, encoder: Encoder) -> bool:
    """Say whether a method uses what the encoder learned, frozen or fine-tuned."""
    same = [weights for weights in entry.weights if weights.sha256 == encoder.weights.sha256]
    return any(not weights.name.startswith("untrained") for weights in same)


def mark_seen(outcomes: Sequence[Outcome], encoder: Encoder, seen: Seen) -> bool:
    """Note beside each score of the encoder that it may know these donors, and say whether it may."""
    if seen.complete and not seen.donors:
        return False
    known = f"saw {seen.donors} of {seen.n_donors} donors" if seen.donors else "may have seen these donors"
    for outcome in outcomes:
        if outcome.status == OK and relies_on(outcome.entry, encoder):
            outcome.note = f"encoder {known}"
    return True


def unseen_donor_sections(design: Design, outcomes: Sequence[Outcome], seen: Seen) -> list[Section]:
    """Score every method again on the donors that the encoder has not seen, if only some were."""
    if not seen.donors or (~seen.rows).sum() < _FEWEST_UNSEEN:
        return []
    rows = []
    for outcome in outcomes:
        if outcome.status == OK and not outcome.entry.choice.curve:
            table = outcome.table()
            if len(table := table[~seen.rows[table.index]]):
                scores = score(design.target.task, design.target.y[table.index], table)
                rows.append({"Method": outcome.entry.name, "Samples": len(table)} | scores)
    text = "The same predictions, pooled over the donors who are not on the encoder's record."
    return [Section("Donors new to the encoder", text, pd.DataFrame(rows).rename(columns=METRIC_NAMES))]
