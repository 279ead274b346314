"""A permutation test whose null keeps each study's labels within that study."""

from dataclasses import replace

import numpy as np
import pandas as pd
from tqdm import trange

from bulkrna.cohort.metadata import find_column, role_labels
from bulkrna.cohort.scores import METRIC_NAMES
from bulkrna.evaluation.design import Design
from bulkrna.evaluation.folds import stratified_folds
from bulkrna.evaluation.runner import OK, Outcome, run
from bulkrna.evaluation.store import RunStore
from bulkrna.evaluation.summary import lead_metric, plain_scores
from bulkrna.sections import Section


def shuffle_among_donors(
    y: np.ndarray, donors: np.ndarray, studies: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Give each donor the labels of another donor in the same study.

    Donors whose labels vary between samples swap with those who have as many samples, in a random order.
    """
    blocks: dict[tuple, list[np.ndarray]] = {}
    for rows in pd.Series(donors).groupby(donors).indices.values():
        size = len(rows) if len(set(y[rows])) > 1 else 0
        blocks.setdefault((studies[rows[0]], size), []).append(rows)
    shuffled = y.copy()
    for members in blocks.values():
        for rows, other in zip(members, rng.permutation(len(members)), strict=True):
            shuffled[rows] = np.resize(rng.permutation(y[members[other]]), len(rows))
    return shuffled


def permutation_section(
    design: Design, outcome: Outcome, n_permutations: int, seed: int, store: RunStore | None, jobs: int
) -> Section:
    """Score the method on shuffled labels. It is fitted again each time, unless it is a saved model."""
    obs, name, lead = design.adata.obs, outcome.entry.name, lead_metric(design)
    column = find_column(obs, "study")
    studies = role_labels(obs, "study").fillna("").to_numpy()
    rng, null = np.random.default_rng(seed), []
    for index in trange(n_permutations, desc=f"Permuting {name}", delay=2, leave=False):
        y = shuffle_among_donors(design.target.y, design.donors.codes, studies, rng)
        shuffled, predicted = replace(design, target=replace(design.target, y=y), others=None), outcome
        if design.drawn:  # folds balanced for the real labels alone would handicap the shuffles
            shuffled = replace(
                shuffled, folds=stratified_folds(obs, shuffled.target, design.donors, len(design.folds), seed)
            )
        if not design.external:
            entry = replace(
                outcome.entry, choice=replace(outcome.entry.choice, name=f"{name} (shuffle {index})")
            )
            (predicted,) = run(shuffled, [entry], store, jobs, progress=False)
        if predicted.status == OK:
            null.append(plain_scores(shuffled, predicted.table())[lead])
    observed, scores = plain_scores(design, outcome.table())[lead], pd.Series(null, dtype=float).dropna()
    as_good = (scores <= observed if lead == "mae" else scores >= observed).sum()
    row = {
        "Method": name,
        METRIC_NAMES[lead]: observed,
        "Shuffled mean": scores.mean(),
        "Shuffled lowest": scores.min(),
        "Shuffled highest": scores.max(),
        "Shuffles": len(scores),
        "p": (1 + as_good) / (1 + len(scores)),
    }
    text = "Labels are shuffled among donors"
    text += f" within each {column}, so what the {column} gives away counts as chance." if column else "."
    return Section("Audit: permutation test", text, pd.DataFrame([row]))
