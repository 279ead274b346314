"""Words for held-out studies, shuffled labels and doubtful samples."""

from dataclasses import replace

import pandas as pd

from bulkrna.findings import HeldOutScores, NearDuplicates, PermutationTest, SexMismatches, StudiesNotRefitted
from bulkrna.report.wording.base import Evaluation, Gravity, Wording, describe, in_a_sentence, with_headings
from bulkrna.report.wording.overview import range_over_groups
from bulkrna.sections import Section
from bulkrna.tasks import Metric

_MOST_STUDIES_SHOWN = 20
_MOST_SAMPLES_SHOWN = 100
# A score that worsens by this share of its distance from chance, or of an error's size, is worth a doubt.
_NOTABLE_FALL = 0.1
_MANY_DUPLICATES = 0.02


@describe.register
def _held_out(found: HeldOutScores, result: Evaluation) -> Wording:
    task, column = result.cohort.task, found.column
    means = [
        each.drop(columns="group").mean().to_dict() | {"group": name, "samples": each["samples"].sum()}
        for name, each in {"Mean when not held out": found.usual_scores, "Mean": found.scores}.items()
    ]
    largest = found.scores.sort_values("samples", ascending=False, kind="stable").head(_MOST_STUDIES_SHOWN)
    text = (
        f"{found.method} is fitted again without each {column}, and "
        f"scored on it. The means count each of the "
        f"{len(found.scores)} that are large enough alike."
    )
    section = Section(
        "Audit: held-out studies", text, with_headings(pd.concat([largest, pd.DataFrame(means)]), task)
    )
    changes = [
        f"{in_a_sentence(metric.label)} goes from {found.usual_scores[metric.key].mean():.2f} to "
        f"{scores.mean():.2f} ({range_over_groups(scores)})"
        for metric in task.metrics_between_studies
        if len(scores := found.scores[metric.key].dropna())
    ]
    if not changes:
        return replace(_not_refitted(StudiesNotRefitted(), result), sections=[section])
    sentence = (
        f"With each {column} held out, their mean "
        f"{' and '.join(changes)}, the better guide to a new {column}."
    )
    fell = any(_fell(metric, found) for metric in task.metrics_between_studies)
    return Wording([sentence], sections=[section]).weighing(Gravity.GRAVE if fell else Gravity.SLIGHT)


def _fell(metric: Metric, found: HeldOutScores) -> bool:
    usual, held_out = found.usual_scores[metric.key].mean(), found.scores[metric.key].mean()
    return metric.direction * (usual - held_out) > _NOTABLE_FALL * abs(usual - (metric.chance or 0))


@describe.register
def _not_refitted(found: StudiesNotRefitted, result: Evaluation) -> Wording:
    if found.kept_whole:
        sentence = "No study spans folds, so this is also the score to expect from a new study."
        return Wording([sentence]).weighing(Gravity.NONE)
    unknown = "so nothing here shows how it would do in another lab."
    if found.failure:
        return Wording(
            [f"The refit on held-out studies failed, {unknown}"], [f"The audit failed: {found.failure}"]
        ).weighing(Gravity.REAL)
    return Wording([f"No study could be held out and scored, {unknown}"]).weighing(Gravity.REAL)


@describe.register
def _permutations(test: PermutationTest, result: Evaluation) -> Wording:
    label, shuffled = result.cohort.lead_metric.label, test.shuffled
    row = {"Method": test.method, label: test.observed, "Shuffled mean": shuffled.mean()}
    row |= {"Shuffled lowest": shuffled.min(), "Shuffled highest": shuffled.max()}
    how = "shuffled among donors" + (f" within each {test.study}" if test.study else "")
    text = f"Labels are {how}" + (
        f", so what the {test.study} gives away counts as chance." if test.study else "."
    )
    table = pd.DataFrame([row | {"Shuffles": len(shuffled), "p": test.p}])
    sentence = (
        f"With labels {how}, {label} averages {shuffled.mean():.2f}: p = "
        f"{test.p:.2g} from {len(shuffled)} shuffles."
    )
    return Wording(
        [sentence] if len(shuffled) else [],
        [f"The permutation test failed on some shuffles: {test.failure}"] if test.failure else [],
        sections=[Section("Audit: permutation test", text, table)],
    )


@describe.register
def _duplicates(found: NearDuplicates, result: Evaluation) -> Wording:
    warning = (
        f"Nearly identical samples that count as different donors "
        f"inflate scores (pairs: {len(found.pairs)}). "
        "The audit lists them: give each pair one donor."
    )
    text = "Pairs under different donors and folds that are far closer to each other than to other samples."
    many = len(found.pairs) > _MANY_DUPLICATES * result.cohort.adata.n_obs
    words = _listing("Audit: near-duplicate samples", text, found.pairs, warning)
    return words.weighing(Gravity.GRAVE if many else Gravity.REAL)


@describe.register
def _sex(found: SexMismatches, result: Evaluation) -> Wording:
    title = "Audit: recorded sex against expression"
    if found.samples is None:
        text = "Not checked: it needs both sexes recorded, and human Y genes that tell them apart."
        return Wording(sections=[Section(title, text)])
    warning = (
        f"Recorded sex contradicts expression in {len(found.samples)} of the samples, "
        "which may be swapped or mislabelled. The audit lists them."
    )
    return _listing(
        title, "Samples whose XIST and Y genes look like the other sex's.", found.samples, warning
    ).weighing(Gravity.SLIGHT)


def _listing(title: str, text: str, table: pd.DataFrame, warning: str) -> Wording:
    if table.empty:
        return Wording(sections=[Section(title, f"{text} None was found.")])
    cut = f" The first {_MOST_SAMPLES_SHOWN} are shown." if len(table) > _MOST_SAMPLES_SHOWN else ""
    return Wording(warnings=[warning], sections=[Section(title, text + cut, table.head(_MOST_SAMPLES_SHOWN))])
