"""Figures of predicted risks, drawn on the axes that the report gives. Each donor counts once."""

from typing import Any

import numpy as np
import pandas as pd

from bulkrna.cohort.shares import donor_shares
from bulkrna.cohort.survival.horizons import round_times
from bulkrna.cohort.survival.risk_sets import RiskSets, kaplan_meier, step_at
from bulkrna.tasks.hazard_ratios import between_groups, per_sd

_GROUP_COLOURS = {"low": "C0", "high": "C1"}
_MOST_TICKS = 6
_Z_95 = 1.96


def curves(name: str, y: np.ndarray, predicted: pd.DataFrame, axes: Any) -> pd.DataFrame:
    """Draw each risk group's Kaplan-Meier curve with its 95% band, and the numbers at risk beneath."""
    group_n, weight_n = predicted["risk_group"].to_numpy(), _weights(predicted)
    step = round_times(y)[0]
    step *= np.ceil(y["time"].max() / step / _MOST_TICKS)
    ticks = np.arange(0, y["time"].max() * (1 + 1e-9), step)
    beneath = {"xycoords": axes.get_xaxis_transform(), "textcoords": "offset points", "va": "top"}
    axes.annotate("At risk", (0, 0), (-16, -34), ha="right", **beneath)
    steps = []
    for line, (group, colour) in enumerate(_GROUP_COLOURS.items()):
        if not (member_n := group_n == group).any():
            continue
        times, share_t, low_t, high_t = survival_curve(y[member_n], weight_n[member_n])
        steps.append(
            pd.DataFrame({"group": group, "time": times, "share": share_t, "low": low_t, "high": high_t})
        )
        label = f"{group} risk: {(weight_n @ (member_n & y['event'])):.0f} events"
        axes.step(np.r_[0, times], np.r_[1, share_t], where="post", color=colour, label=label)
        axes.fill_between(times, low_t, high_t, step="post", color=colour, alpha=0.15, linewidth=0)
        lost = np.unique(y["time"][member_n & ~y["event"]])
        axes.plot(lost, step_at(times, share_t, lost, 1), "|", color=colour, markersize=4, mew=0.6)
        drop = -46 - 11 * line
        axes.annotate(group, (0, 0), (-16, drop), ha="right", color=colour, **beneath)
        for tick in ticks:
            at_risk = weight_n @ (member_n & (y["time"] >= tick))
            axes.annotate(f"{at_risk:.0f}", (tick, 0), (0, drop), ha="center", color=colour, **beneath)
    axes.set(xlabel=name, ylabel="Share without the event", ylim=(0, 1.03), xlim=(0, None), xticks=ticks)
    return pd.concat(steps)


def hazard_ratios(y: np.ndarray, predicted: pd.DataFrame, axes: Any) -> pd.DataFrame:
    """Draw hazard ratios with their intervals, and spell them out."""
    ratios = {"High against low risk": between_groups(y, predicted)} if "risk_group" in predicted else {}
    ratios["Per SD of the risk"] = per_sd(y, predicted)
    for row, (label, (ratio, low, high)) in enumerate(ratios.items()):
        value = "not estimable" if np.isnan(ratio) else f"{ratio:.2f} ({low:.2f} to {high:.2f})"
        axes.errorbar([ratio], [-row], xerr=[[ratio - low], [high - ratio]], fmt="s", color="C0", capsize=3)
        box = {"facecolor": "white", "linewidth": 0, "pad": 1}
        axes.text(
            0.5, 0.18 - row, f"{label}\n{value}", transform=axes.get_yaxis_transform(), ha="center", bbox=box
        )
    axes.axvline(1, color="darkgrey", linewidth=1, zorder=0)
    ends = np.log2(np.nan_to_num([0.7, 2, *np.ravel(list(ratios.values()))], nan=1))
    powers = np.arange(np.floor(ends.min()), np.ceil(ends.max()) + 1)
    axes.set(xscale="log", xlim=2 ** powers[[0, -1]], ylim=(0.5 - len(ratios), 0.7), yticks=[])
    ticks = 2 ** powers[:: 1 + len(powers) // 8]
    axes.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
    axes.minorticks_off()
    axes.spines["left"].set_visible(False)
    axes.set_xlabel("Hazard ratio (95% interval)")
    return pd.DataFrame(list(ratios.values()), list(ratios)).reset_index(names="comparison")


@np.errstate(divide="ignore", invalid="ignore")
def survival_curve(y: np.ndarray, weight_n: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the times, the Kaplan-Meier curve, and its 95% band (Greenwood's, on the log-log scale)."""
    times, (share_t,) = kaplan_meier(y, weight_n[None])
    sets = RiskSets(y, weight_n)
    at_risk_t = sets.at_risk(weight_n)
    variance_t = np.cumsum(sets.events_t / at_risk_t / (at_risk_t - sets.events_t))
    power_t = np.exp(_Z_95 * np.sqrt(variance_t) / -np.log(share_t))
    power_t = np.where(np.isfinite(power_t), power_t, 1)
    return times, share_t, share_t**power_t, share_t ** (1 / power_t)


def _weights(predicted: pd.DataFrame) -> np.ndarray:
    return donor_shares(predicted.get("donor"), len(predicted))
