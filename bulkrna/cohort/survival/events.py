"""Telling which values of a status column mean that the event happened. What could go either way is asked."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bulkrna.errors import InputError, some

_EVENT = (
    r"dead|death|deceased|died|expired|event|failure|failed|relapsed?|recurrence|recurred|progression"
    r"|progressed|recurred progressed|metastasis|dod|(dead|died) (of|with|from) (disease|cancer|tumou?r)"
)
_NO_EVENT = (
    rf"alive|living|survived|survivor|censor(ed)?|ned|(no|non|not|without) ?({_EVENT})"
    rf"|(disease|tumou?r|{_EVENT}) ?free"
)
_FLAGS = dict.fromkeys(("1", "true", "t", "yes", "y"), True) | dict.fromkeys(
    ("0", "false", "f", "no", "n"), False
)
# In such a column, 1 may as well mean that all went well.
_NAMED_FOR_NO_EVENT = r"\b(alive|living|surviv(ed|or|ing))\b|(free|survival|remission)( \d+)?$"
_MOST_CODES = 6


def words_of(name: object) -> str:
    """Spell a name or a label as lower-case words, so that "OS.time" and "osTime" are both "os time"."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+", parted.lower()))


def meaning_of(label: str) -> bool | None:
    """Say whether a word such as "Dead" or "0:LIVING" is the event. None for any other, and for flags."""
    code, _, text = label.rpartition(":")
    for pattern, is_event in ((_EVENT, True), (_NO_EVENT, False)):
        if re.fullmatch(pattern, words_of(text)):
            return is_event
    return _FLAGS.get(code.strip())


def is_status(labels: pd.Series, by_words_alone: bool) -> bool:
    """Say whether a column holds words for events or, unless `by_words_alone`, a few small codes."""
    values = {label.casefold() for label in labels.dropna()}
    if not 2 <= len(values) <= _MOST_CODES:
        return False
    is_coded = len(values) <= 3 and all(_flag(value) is not None or value == "2" for value in values)
    return {True, False} <= set(map(meaning_of, values)) or (is_coded and not by_words_alone)


def event_labels(labels: pd.Series, given: Sequence[str]) -> list[str]:
    """Return the labels of a status column that mean the event. Every other one ends the follow-up.

    Args:
        labels: The column, with its name, as `as_labels` gives it.
        given: The user's `--event-value`.
    """
    column, values = labels.name, sorted(labels.dropna().unique())
    if given:
        if absent := [wanted for wanted in given if not any(_is(value, wanted) for value in values)]:
            raise InputError(
                f"--event-value {some(absent)} is not in {column!r}: choose from {some(values)}."
            )
        return [value for value in values if any(_is(value, wanted) for wanted in given)]

    by_words = {value: meaning_of(value) for value in values}
    meanings = {value: _flag(value) if meaning is None else meaning for value, meaning in by_words.items()}
    n_codes = len({value.casefold() if _flag(value) is None else _flag(value) for value in values})
    if n_codes > _MOST_CODES:
        raise InputError(
            f"--event {column!r} holds {n_codes} different values, such as {some(values, 3)}: give the "
            "column that says who had the event as --event, and the column of times as --target."
        )
    if n_codes > 2:
        doubt = "which is more than an event and its absence"
    elif re.search(r"censor|cens\b|\bcnsr\b", words_of(column)):
        doubt = "and in a column of that name either can be the event"
    elif None in meanings.values() or len(set(meanings.values())) < n_codes:
        doubt = "which does not say what the event is"
    elif None in by_words.values() and re.search(_NAMED_FOR_NO_EVENT, words_of(column)):
        doubt = "and in a column of that name either can be the event"
    else:
        return [value for value in values if meanings[value]]
    raise InputError(
        f"--event {column!r} holds {some(values, _MOST_CODES)}, {doubt}: name the value that means the event "
        "happened with --event-value."
    )


def _flag(label: str) -> bool | None:
    return _FLAGS.get(label.casefold().removesuffix(".0"))


def _is(label: str, wanted: str) -> bool:
    """Match whatever the case, 1 with 1.0, and either half of "1:DECEASED"."""
    spellings = [part.strip().casefold() for part in (label, *label.split(":", 1))]
    numbers = pd.to_numeric([*spellings, wanted], errors="coerce")
    return wanted.casefold() in spellings or bool(np.any(numbers[:-1] == numbers[-1]))
