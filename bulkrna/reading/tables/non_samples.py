"""Finding the columns of numbers that describe genes, and so are not samples."""

import logging
import re
from collections import defaultdict
from itertools import product, starmap

import numpy as np
import pandas as pd

from bulkrna.cohort.metadata import squash
from bulkrna.errors import some
from bulkrna.reading import vocabulary
from bulkrna.reading.tables.head import Head
from bulkrna.reading.tables.measures import is_expression, is_measure, split_heading
from bulkrna.reading.tables.orientation import is_sample_name

logger = logging.getLogger(__name__)

_CHROMOSOME = re.compile(r"(chr)?([XYWZM]|MT|\d\d?[LR]?|[IV]+)", re.IGNORECASE)
_COMPARISON = re.compile(r"[\W_](vs|versus)[\W_]", re.IGNORECASE)
_ADDED_WORD = [
    re.compile(r"(?P<sample>.+?)[\W_]+(?P<word>[^\W\d_]{2,})\W?"),
    re.compile(r"(?P<word>[^\W\d_]{2,})[\W_]+(?P<sample>.+)"),
]
_FEWEST_GENES_TO_COMPARE = 15
_COLUMNS_AT_EACH_END = 30
# What this many columns share marks a batch of samples, not an annotation.
_FEW = 4
# Samples of any one tissue rank genes alike (0.9), and those of different tissues still do (0.7).
_ALIKE, _LEAD_OVER_OUTSIDER = 0.7, 0.4


def by_heading(head: Head, columns: list[int]) -> set[int]:
    """Find annotations, test statistics and chromosomes."""
    squashed = {squash(head.names[at]) for at in columns}
    # All the columns of a two-colour array are comparisons; among samples, a few are results.
    compared = {at for at in columns if _COMPARISON.search(head.names[at])}
    found = compared if len(columns) - len(compared) > 1 else set()
    for at in columns:
        name = head.names[at]
        words = [] if all(map(str.isdecimal, head.cells[at])) else head.words(at)
        if (
            vocabulary.describes_genes(name)
            or vocabulary.is_statistic(name, head.names[max(0, at - 1) : at + 2], squashed)
            or not is_expression(split_heading(name).measure)
            # FDR_01 may be a first-degree relative.
            or (vocabulary.mentions_p_value(name) and not np.any(head.numbers(at) > 1))
            or (len(set(words)) > 1 and 2 * len(words) > head.n_rows > 4)
            or (len(words) > 1 and all(map(_CHROMOSOME.fullmatch, head.cells[at])))
        ):
            found.add(at)
    return found


def by_values(source: str, head: Head, columns: list[int], listed: set[str]) -> set[int]:
    """Find columns that the samples give by arithmetic, and those at either end that are unlike a sample.

    Args:
        source: The file, for messages.
        head: The table's first rows.
        columns: The columns that may be samples.
        listed: The headings that the sample sheet lists, which are samples whatever they hold.
    """
    ends = sorted({*columns[:_COLUMNS_AT_EACH_END], *columns[-_COLUMNS_AT_EACH_END:]})
    unsure = [at for at in ends if head.names[at] and head.names[at] not in listed]
    found = {at for at in unsure if len(columns) > 1 and is_measure(head.names[at])}
    odd = _unlike_the_listed(head, unsure, listed) if 2 * len(listed) >= len(columns) > 2 else set()
    if head.n_rows >= _FEWEST_GENES_TO_COMPARE and len(columns) > 2:
        found |= {at for at in unsure if _sums_up_others(head, at, columns)}
        found |= _companions(head, [at for at in columns if head.names[at] not in listed], columns)
        odd |= _unlike_the_rest(head, [at for at in ends if at not in found]) & set(unsure)
    alike = [at for at in columns if at not in odd | found]
    outsiders = {at for at in odd - found if alike and not alike[0] < at < alike[-1]}
    outsiders -= {at for at in outsiders if _is_named_like_a_sample(head, at, alike, columns)}
    if outsiders:
        logger.warning(
            "%s: left out %s, unlike the samples in name and values; if it is one, list it in --samples.",
            *(source, some(head.names[at] for at in sorted(outsiders))),
        )
    return found | outsiders


def _sums_up_others(head: Head, at: int, columns: list[int]) -> bool:
    """Say whether a column is the mean or sum of all the others, or of a series that bears its name."""
    name, own_g = head.names[at], head.numbers(at)
    others = [other for other in columns if other != at]
    series = defaultdict(list)
    for other in others:
        if name in head.names[other]:
            series[head.names[other].partition(name)[0]].append(other)

    def equals(values_g: np.ndarray) -> bool:
        return np.allclose(own_g, values_g, rtol=1e-4, atol=1 if head.is_whole(at) else 0.01)

    for group in (*series.values(), others):
        if 1 < len(group) <= 2 * _COLUMNS_AT_EACH_END:
            x_ng = np.array([head.numbers(other) for other in group])
            if not equals(x_ng[0]) and (equals(x_ng.mean(axis=0)) or equals(x_ng.sum(axis=0))):
                return True
    return False


def _companions(head: Head, unsure: list[int], columns: list[int]) -> set[int]:
    """Find columns that add one word to each sample's name, and never cross it: bounds, or multiples."""
    places = {head.names[at]: at for at in columns}
    by_word: dict[str, dict[int, int]] = defaultdict(dict)
    for at, form in product(unsure, _ADDED_WORD):
        if (parts := form.fullmatch(head.names[at])) and parts["sample"] in places:
            by_word[parts["word"]][at] = places[parts["sample"]]

    def follows(companion: int, sample: int) -> bool:
        own_g, sample_g = np.nan_to_num(head.numbers(companion)), np.nan_to_num(head.numbers(sample))
        return not ((own_g > sample_g).any() and (own_g < sample_g).any())

    series = [pairs for pairs in by_word.values() if len(pairs) > 1]
    return {at for pairs in series if all(starmap(follows, pairs.items())) for at in pairs}


def _unlike_the_rest(head: Head, columns: list[int]) -> set[int]:
    """Find columns that differ from the rest in two of: name, kind of number, and order of the genes.

    Real samples differ in any one of these.
    """
    values = pd.DataFrame({at: head.numbers(at) for at in columns})
    ranks = values.rank(pct=True)
    with np.errstate(invalid="ignore", divide="ignore"):  # a constant column correlates with nothing
        agreement = ranks.fillna(0.5).corrwith(ranks.median(axis=1)).fillna(0)
    by_order = (agreement < agreement.median() - _LEAD_OVER_OUTSIDER) & (agreement.median() > _ALIKE)

    shapes = pd.Series({at: _shape(head.names[at]) for at in columns})
    by_name = ~shapes.isin(shapes[~by_order].mode()) & (shapes.map(shapes.value_counts()) < _FEW)

    kinds = pd.DataFrame(
        {
            "whole": {at: head.is_whole(at) for at in columns},
            "ids": {at: head.is_whole(at) and head.is_distinct(at) and by_order[at] for at in columns},
            "ascending": (values.diff()[1:] > 0).all(),
            "shares": values.max() <= 1,
            "signed": (values < 0).mean() > 0.2,
            "constant": values.nunique() < 2,
        }
    )
    fractional = ~kinds["whole"] & (kinds["whole"].mean() > 2 / 3)
    by_kind = (kinds & (kinds.sum() < min(_FEW, len(columns) / 2))).any(axis=1) | fractional
    signs = by_order.astype(int) + by_name + by_kind
    # A library without reads is a fault for the checks to name.
    return {at for at in columns if signs[at] >= 2 and not (values[at] == 0).all()}


def _unlike_the_listed(head: Head, unlisted: list[int], listed: set[str]) -> set[int]:
    shapes = set(map(_shape, listed))
    # A name with a number in it is more likely a sample that the sheet lacks.
    return {at for at in unlisted if (shape := _shape(head.names[at])) not in shapes and "0" not in shape}


def _shape(name: str) -> str:
    """Reduce a name to its pattern: `ctl_B7` to `aa_0`, and `Length` to `Aaa`."""
    letters = "".join("A" if c.isupper() else "a" if c.isalpha() else c for c in name)
    return re.sub(r"([Aa])\1+", r"\1\1", re.sub(r"[Aa\d]*\d[Aa\d]*", "0", letters))


def _is_named_like_a_sample(head: Head, at: int, samples: list[int], columns: list[int]) -> bool:
    """Say whether a heading is one of a numbered series, or shares its first or last word with a sample's."""

    def stem(column: int) -> str:
        return re.sub(r"\d+", "0", head.names[column])

    def outer_words(column: int) -> set[tuple[int, str]]:
        words = re.split(r"[\W_]+", stem(column).lower())
        return {(0, words[0]), (-1, words[-1])}

    return (
        is_sample_name(head.names[at])
        or ("0" in stem(at) and any(stem(other) == stem(at) for other in columns if other != at))
        or any(outer_words(at) & outer_words(other) for other in samples)
    )
