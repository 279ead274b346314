"""From a sample sheet and the user's options to checked times and events."""

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bulkrna.cohort.metadata import resolve_column
from bulkrna.cohort.survival.outcomes import outcomes
from bulkrna.cohort.survival.sheet import read_times_and_events
from bulkrna.errors import InputError
from bulkrna.options import LabelOptions
from bulkrna.tasks.base import Target, Task, labels_of
from bulkrna.tasks.regression import refuse_missing_codes

logger = logging.getLogger(__name__)


class Reading(NamedTuple):
    """The parts of a `Target`, with the column of events and what was taken as the event."""

    columns: tuple[str, ...]
    labelled: np.ndarray
    y: np.ndarray
    event: str | None
    rule: str

    def as_target(self, task: Task) -> Target:
        return Target(self.columns, task, self.labelled, self.y)


def read_outcomes(obs: pd.DataFrame, column: str, options: LabelOptions, fewest_events: int) -> Reading:
    if options.event_value and options.event is None:
        raise InputError("--event-value names a value of the column of events: name that with --event.")
    event = None if options.event is None else resolve_column(obs, options.event, "--event")
    if event == column:
        raise InputError(
            f"--target is the column of times, so --event must be another column than {column!r}."
        )
    # A one-digit code for an unknown status is also a real time.
    time_codes = [code for code in options.missing_codes if len(code) > 1]
    times = labels_of(obs, column, replace(options, missing_codes=time_codes))
    status = None if event is None else labels_of(obs, event, options)
    columns, rule, time_n, event_n = read_times_and_events(obs, times, status, options.event_value)
    labelled = (time_n.notna() & event_n.notna()).to_numpy()
    y = outcomes(time_n[labelled], event_n[labelled])
    logger.info(
        "The event is %s: %d events, and %d samples censored.",
        rule,
        y["event"].sum(),
        (~y["event"]).sum(),
    )
    refuse_missing_codes(y["time"], column, options)
    if y["event"].sum() < fewest_events:
        raise InputError(
            f"Only {y['event'].sum()} of {len(y)} samples had the event ({rule}), and at least "
            f"{fewest_events} must: choose a commoner event, or add samples."
        )
    return Reading(tuple(columns), labelled, y, event, rule)
