"""Reading times and events from a sample sheet, as people keep them."""

import logging
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bulkrna.cohort.metadata import as_labels
from bulkrna.cohort.survival.events import event_labels, is_status, words_of
from bulkrna.errors import InputError, some

logger = logging.getLogger(__name__)

_TIME = (
    r"(?i)^(?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(?P<before>\+?)"
    r"\s*(?:(?P<unit>[dwmy])(?:ays?|eeks?|ks?|onths?|os?|ears?|rs?)?)?\s*(?P<after>\+?)$"
)
# These are matched against the words of a column's name.
_ENDPOINT = r"\b(os|pfs|dfs|rfs|dss|efs|pfi|dfi|dmfs|mfs|bcr|tt[epr]|aval|t \w{2,5})\b|surv|follow ?up|\bfu"
_EVENT_NAME = r"event|dea(d|th)|died|deceased|vital|cens|cnsr|relaps|recur|progress|metasta|mortality"
_TIME_NAME = rf"{_ENDPOINT}|time|\b(days|months|years) to\b|^(days|months|years)$|duration|last contact"
_NOT_A_TIME_NAME = r"\bage\b|birth|isch[ae]+mi|time ?point"
_TO_DEATH = r"\b(days|months|years|time) to death\b|\bdeath days to\b"
_TO_LAST_VISIT = r"\b(days|months|years|time) to (last )?(follow ?up|contact)\b|\blast contact days to\b"
# Fewer distinct times than this are the visits of a time course.
_FEWEST_TIMES = 11


def marks_censoring(labels: pd.Series) -> bool:
    """Say whether times are written as in "30+". Ages capped as "90+" are not."""
    parts = labels.dropna().str.extract(_TIME)
    number_n, marked_n = parts["number"].astype(float), _is_marked(parts)
    return (
        number_n.notna().mean() > 0.5
        and number_n[marked_n].min() < number_n.max()
        and (number_n[marked_n].nunique() > 1 or bool(re.search(_TIME_NAME, words_of(labels.name))))
    )


def likely_event_column(obs: pd.DataFrame, column: str) -> str | None:
    """If a column looks like a time to an event, return the column that seems to say who had it."""
    name, times = words_of(column), pd.to_numeric(as_labels(obs[column]), errors="coerce")
    if not re.search(f"{_TIME_NAME}|{_EVENT_NAME}", name) or re.search(_NOT_A_TIME_NAME, name):
        return None
    if times.nunique() < _FEWEST_TIMES:
        return None
    named = {other: words_of(other) for other in obs.columns if other != column}
    candidates = [
        other
        for other, words in named.items()
        if is_status(
            as_labels(obs[other]), not re.search(rf"{_ENDPOINT}|{_EVENT_NAME}|^status$|^e \w+$", words)
        )
    ]
    nearest = max(candidates, key=lambda other: len({*named[other].split()} & {*name.split()}), default=None)
    return nearest or _other_half(obs, column)


def read_times_and_events(
    obs: pd.DataFrame, times: pd.Series, status: pd.Series | None, event_values: Sequence[str]
) -> tuple[list[str], str, pd.Series, pd.Series]:
    """Return the columns read, what was taken as the event, and each sample's time and event, or NaN.

    Args:
        obs: The sheet, in which the other half of a split time is looked for.
        times: The column of times, with its name, as `as_labels` gives it.
        status: Likewise the column of events. Without one, a "+" marks the times that are censored.
        event_values: The values of `status` that mean the event, if the user has said.
    """
    time_n, marked_n = _read_times(times)
    columns = [str(times.name)]
    if status is None:
        if not marked_n.any():
            raise InputError(f"Nothing says which times in {times.name!r} ended in the event: pass --event.")
        event_n, rule = (~marked_n).astype(float), "a time without a +"
    elif _halves(columns[0], str(status.name)):
        columns.append(str(status.name))
        to_death, _ = _halves(*columns) or columns
        event_n, rule = as_labels(obs[to_death]).notna().astype(float), f"a time in {to_death!r}"
    else:
        columns.append(str(status.name))
        chosen = event_labels(status, event_values)
        event_n = status.isin(chosen).astype(float).where(status.notna())
        rule = f"{some(chosen) or 'no value'} in {status.name!r}"
        if (against_n := marked_n & (event_n == 1)).any():
            raise InputError(
                f"{some(obs.index[against_n], 3)} had the event by {rule}, but a + marks the time as "
                "censored: correct the sheet, or check --event-value."
            )

    if other := _other_half(obs, columns[0]):
        to_death, to_visit = _halves(columns[0], other) or columns
        both = {columns[0]: time_n, other: _read_times(as_labels(obs[other]))[0]}
        # The last visit of someone who died is not when they died.
        time_n = both[to_death].fillna(both[to_visit].where(event_n == 0))
        columns.append(other)
        logger.info("Times are from %r, or without a death from %r.", to_death, to_visit)
    _check_times(time_n, event_n, columns[0])
    return list(dict.fromkeys(columns)), rule, time_n, event_n


def _read_times(labels: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return the times, and whether each has a plus."""
    parts = labels.astype(object).str.extract(_TIME)
    time_n = parts["number"].astype(float)
    if (unread_n := labels.notna() & ~np.isfinite(time_n)).any():
        raise InputError(
            f"{labels.name!r} holds {some(labels[unread_n].unique(), 3)}, which cannot be read as times: "
            "give the days, months or years of follow-up as --target, and who had the event as --event."
        )
    if parts["unit"].dropna().str.lower().nunique() > 1:
        examples = labels.groupby(parts["unit"].dropna().str.lower()).first()
        raise InputError(f"{labels.name!r} mixes units, as in {some(examples)}: give all times in one.")
    return time_n, _is_marked(parts)


def _is_marked(parts: pd.DataFrame) -> pd.Series:
    return (parts[["before", "after"]] == "+").any(axis=1)


def _check_times(time_n: pd.Series, event_n: pd.Series, column: str) -> None:
    if len(negative := time_n[time_n < 0]):
        raise InputError(
            f"{len(negative)} of the times for {column!r} are negative ({negative.iloc[0]:g} for "
            f"{negative.index[0]!r}): correct or blank them in the sample sheet."
        )
    censored_n = event_n == 0
    # Leaving out the survivors would give a confident model of those who died.
    if censored_n.sum() > 1 and time_n[censored_n].isna().mean() > 0.5 > time_n[event_n == 1].isna().mean():
        raise InputError(
            f"{time_n[censored_n].isna().sum()} of the {censored_n.sum()} samples without the event have no "
            f"time in {column!r}: fill in their follow-up, or add a days_to_last_follow_up column."
        )


def _halves(one: str, other: str) -> tuple[str, str] | None:
    """If two columns split a time as GDC does, return the time to death and that to the last visit."""
    for to_death, to_visit in ((one, other), (other, one)):
        if re.search(_TO_DEATH, words_of(to_death)) and re.search(_TO_LAST_VISIT, words_of(to_visit)):
            return to_death, to_visit
    return None


def _other_half(obs: pd.DataFrame, column: str) -> str | None:
    def unit(name: str) -> list[str]:
        return re.findall(r"days|months|years", words_of(name))

    found = [other for other in obs.columns if _halves(column, other) and unit(other) == unit(column)]
    fullest = max(found, key=lambda other: as_labels(obs[other]).count(), default=None)
    return fullest if fullest and as_labels(obs[fullest]).count() else None
