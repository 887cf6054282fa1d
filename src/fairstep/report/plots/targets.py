"""The plots of a workload that has a target: every seed's way to it, and the ratio at easier targets."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from fairstep.analysis.searches.races import Easier
from fairstep.audit.results import TargetClaim
from fairstep.records.model import TRAINING_LOSS, Target
from fairstep.report.plots.canvas import GREY, Plot, Styled, count_axis, label, line, log_ticks, plot, points
from fairstep.report.plots.styles import Styles

_MOST_POINTS, _LOGARITHMIC_FROM = 150, 30
_SHOWN_FROM = 0.15
"""Of each training."""


def target_plots(series: Styled, target: Target, claims: Sequence[TargetClaim], styles: Styles) -> list[Plot]:
    curves = (
        "Each thin line is the training of one variant from one seed. It ends in the variant's mark where it meets the "
        "target, which is the dashed line, and in a cross if it misses. The time is its steps at the measured time of "
        "a step, without the evaluations."
    )
    plots = [
        plot("The metric against time", curves, partial(_curves, series=series, target=target, in_time=True)),
        plot("The metric against steps", "", partial(_curves, series=series, target=target, in_time=False)),
    ]
    if shown := [claim for claim in claims if claim.race.easier]:
        ratios = (
            "Each line shows how many times as fast a candidate is as its baseline, had the target been another. The "
            "real target is on the right. A bar is a 95% interval, and one that runs to the edge is open there. "
            "If a line jumps near the real target, the result says more about that target than about the variants."
        )
        plots.append(plot("The ratio at easier targets", ratios, partial(_ratios, claims=shown, styles=styles)))
    return plots


def _curves(axes: Axes, series: Styled, target: Target, in_time: bool) -> None:
    times = [(m.to_target, style) for m, style in series if m.to_target]
    arrivals = [one for time, _ in times for one in time.arrivals if np.isfinite(one.readings).any()]
    # Neither the first steps nor a training that blows up must flatten the rest.
    early = (one.best_by(_SHOWN_FROM * one.steps[-1]) or one.best or 0.0 for one in arrivals)
    shown = [target.level, *early, *(one.best or 0.0 for one in arrivals)]
    low, high = min(shown), max(shown)
    if low > 0 and high > _LOGARITHMIC_FROM * low:
        axes.set_yscale("log")
        log_ticks(axes.yaxis, high / low)
        low, high = low / 1.3, high * 1.3
    else:
        low, high = low - (room := 0.06 * (high - low) or 1), high + room
    longest_s = max(time.step_s.value * one.steps.max(initial=0) for time, _ in times for one in time.arrivals)
    unit_s, unit = (3600, "hours") if longest_s > 7200 else (60, "minutes") if longest_s > 300 else (1, "seconds")
    for time, style in times:
        scale = time.step_s.value / unit_s if in_time else 1
        for one in (one for one in time.arrivals if len(one.steps)):
            kept = np.unique(np.linspace(0, len(one.steps) - 1, _MOST_POINTS).astype(int))
            x, y = scale * one.steps[kept], one.readings[kept]
            dashes = (0, style.dashes) if style.dashes else "-"
            axes.plot(x, y, color=style.colour, linewidth=0.6, alpha=0.65, linestyle=dashes)
            end = np.clip(y[-1] if np.isfinite(y[-1]) else target.sign * math.inf, low, high)
            if one.fate == "reached":
                points(axes, x[-1:], [end], style, size=3.4, zorder=3)
            else:
                axes.plot(x[-1:], [end], "x", color=style.colour, markersize=4.5, clip_on=False, zorder=3)
    axes.axhline(target.level, color=GREY, linewidth=0.8, linestyle="--")
    axes.set_ylim(low, high)
    axes.set_xlim(left=0)
    axes.set_ylabel(_name(target))
    if in_time:
        axes.set_xlabel(f"{unit} of training")
    else:
        count_axis(axes, "step")


def _ratios(axes: Axes, claims: Sequence[TargetClaim], styles: Styles) -> None:
    target = claims[0].race.baseline.target
    found = {claim.comparison: [*claim.race.easier, Easier(target.level, claim.race.speedup)] for claim in claims}
    ends = [end for own in found.values() for _, one in own for end in (one.value, one.low, one.high) if end]
    low, high = min([1, *ends]) / 1.25, max([1, *ends]) * 1.25
    for comparison, own in found.items():
        style, known = styles(comparison.candidate), [one for one in own if one.speedup.value]
        line(axes, [one.level for one in known], [one.speedup.value or 1 for one in known], style)
        bars = [(level, one.low or low, one.high or high) for level, one in own if one.low or one.high]
        for level, bottom, top in bars:
            axes.vlines(level, bottom, top, style.colour, linewidth=0.8)
    axes.axhline(1, color=GREY, linewidth=0.8)
    axes.set_yscale("log")
    axes.set_ylim(low, high)
    log_ticks(axes.yaxis, high / low)
    axes.set_ylabel("times as fast")
    axes.set_xlabel(f"target for {_name(target)}")
    if target.direction == "below":
        axes.invert_xaxis()


def _name(target: Target) -> str:
    return "training loss" if target.metric == TRAINING_LOSS else label(target.metric)
