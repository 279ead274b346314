"""A result as a terminal or a notebook shows it."""

import shutil
import sys
import textwrap
from functools import partial
from html import escape
from typing import NamedTuple

import numpy as np
import pandas as pd
from natsort import natsorted

from bulkrna.report.wording.base import Evaluation, with_interval

_WIDEST_LINE = 110
# With more, the leaderboard would not fit a terminal.
_METRICS_WITH_INTERVALS = 2


class _Listed(NamedTuple):
    heading: str
    points: list[str]


def leaderboard(result: Evaluation) -> pd.DataFrame:
    scores = result.ranked
    board = pd.DataFrame({"Method": scores["method"]})
    for key, label in result.cohort.task.metric_labels.items():
        board[label] = [
            "" if np.isnan(value) else with_interval(value, low, high, digits=3)
            for value, low, high in scores[[key, f"{key}_low", f"{key}_high"]].to_numpy(float)
        ]
    board["Seconds"] = [f"{seconds:.1f}" if pd.notna(seconds) else "" for seconds in scores["seconds"]]
    board["Weights"] = scores["weights"]
    return board.assign(Note=remarks(scores)) if remarks(scores).any() else board


def remarks(scores: pd.DataFrame) -> pd.Series:
    """Return each row's note, after its status if that is not ok."""
    return (scores["status"] + ": ").where(scores["status"] != "ok", "") + scores["note"]


def group_table(result: Evaluation, by_group: pd.DataFrame) -> pd.DataFrame:
    """Return the lead metric with a row per held-out group and a column per method, then the mean."""
    table = by_group.pivot(index="group", columns="method", values=result.cohort.lead_metric.key)
    methods = [name for name in result.ranked["method"] if name in table]
    table = table.reindex(index=natsorted(table.index), columns=methods)
    sizes = by_group.groupby("group")["samples"].first()[table.index]
    table = pd.concat([table, table.mean().to_frame("Mean").T]).rename_axis(columns=None)
    table.insert(0, "samples", [*sizes, sum(sizes)], allow_duplicates=True)
    return table.rename_axis(result.cohort.held_out).reset_index(allow_duplicates=True)


def as_text(result: Evaluation) -> str:
    """Return the tables, the answer, then the reasons to doubt it. Lines are wrapped only on a terminal."""
    width = min(shutil.get_terminal_size().columns, _WIDEST_LINE) if sys.stdout.isatty() else sys.maxsize
    wrap = partial(textwrap.fill, width=width, break_long_words=False, break_on_hyphens=False)
    lines = []
    for part in _parts(result):
        if isinstance(part, str):
            lines.append(wrap(part))
        elif isinstance(part, _Listed):
            lines += [
                f"\n{part.heading}",
                *(wrap(f"- {each}", subsequent_indent="  ") for each in part.points),
            ]
        else:
            lines.append(part.to_string(index=False, float_format="{:.3f}".format, na_rep="-") + "\n")
    return "\n".join(lines).rstrip()


def as_html(result: Evaluation) -> str:
    parts = []
    for part in _parts(result):
        if isinstance(part, str):
            parts.append(f"<p>{escape(part)}</p>")
        elif isinstance(part, _Listed):
            parts += [
                f"<b>{part.heading}</b><ul>",
                *(f"<li>{escape(each)}</li>" for each in part.points),
                "</ul>",
            ]
        else:
            parts.append(part.to_html(index=False, float_format="{:.3f}".format, na_rep="-"))
    # tex2jax_ignore keeps a notebook from reading dollar signs in users' labels as mathematics.
    return f'<div class="tex2jax_ignore">{"".join(parts)}</div>'


def _parts(result: Evaluation) -> list[str | pd.DataFrame | _Listed]:
    cohort, words = result.cohort, result.wording
    parts: list[str | pd.DataFrame | _Listed] = (
        ["Simulated data."] if cohort.adata.uns.get("simulated") else []
    )
    if result.by_group is not None:
        adapted = " and adapted to" * cohort.adapts
        parts += [f"{cohort.lead_metric.label} with each {cohort.held_out} held out{adapted}:"]
        parts += [group_table(result, result.by_group), f"Means over {cohort.held_out}:"]
    board = leaderboard(result)
    for label in list(cohort.task.metric_labels.values())[_METRICS_WITH_INTERVALS:]:
        board[label] = board[label].str.partition(" ")[0]
    lists = [_Listed("Reasons to doubt it:", words.doubts), _Listed("Also checked:", words.passed)]
    return [*parts, board, *words.answer, *(each for each in lists if each.points)]
