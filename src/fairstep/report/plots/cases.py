"""The plots of one case. However many steps it ran, a line has a few hundred points at most."""

import math
from functools import partial
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes

from fairstep.analysis.measurements import Measurement
from fairstep.analysis.parity import loss_gaps, tolerances
from fairstep.records.blocks import Numbers
from fairstep.records.model import Phase
from fairstep.report.plots.canvas import Plot, Styled, amount_axis, count_axis, line, log_ticks, plot, points, windows
from fairstep.report.text.names import timed_thing

_POINTS = 120
_SMALLEST_GAP = 1e-9


def trace_plots(series: Styled) -> list[Plot]:
    if not series[0][0].capabilities.takes_turns:
        caption = "These are the times that were counted from an imported log, in the order in which it lists them."
        return [plot("Logged times", caption, partial(_logged, series=series))]
    warmup = (
        "Each line follows one variant through its first round. "
        "The pale part is the warm-up: the first steps, which can be slower and are not counted."
    )
    rounds = (
        "Each point is the mean of one variant in one round. "
        "If the lines rise and fall together, the speed of the machine changed, which does not affect their ratio."
    )
    return [
        plot("Step times in the first round", warmup, partial(_warmup, series=series)),
        plot("Step times from round to round", rounds, partial(_rounds, series=series)),
    ]


def has_losses(series: Styled) -> bool:
    return series[0][0].capabilities.has_model and bool(_learning(series) or _checked(series))


def loss_plots(series: Styled) -> list[Plot]:
    plots = []
    if learning := _learning(series):
        caption = (
            "Each line is the loss of one variant, averaged over neighbouring steps. "
            "It comes from the variant's long training if it had one, and otherwise from its first round."
        )
        plots.append(plot("Training loss", caption, partial(_loss, series=learning)))
    if checked := _checked(series):
        caption = (
            "The variants trained from the same seed. Each point shows how far one variant's loss is from that of "
            "the first variant. A point in the shaded area is further away than the audit allows for rounding. "
            "Variants with other parameters than the first are left out."
        )
        plots.append(plot("Difference between the losses", caption, partial(_parity, series=checked)))
    return plots


def _learning(series: Styled) -> Styled:
    trains = series[0][0].log.case.task == "train"
    return [(m, style) for m, style in series if trains and len(_first_losses(m)) > 1]


def _first_losses(m: Measurement) -> Numbers:
    return m.trials[0].blocks_of().losses if m.trials else m.processes[0].losses


def _checked(series: Styled) -> Styled:
    """Arms with other `params` are meant to have other losses."""
    checked = [(m, style) for m, style in series if m.check]
    checked = [(m, style) for m, style in checked if m.arm.params == checked[0][0].arm.params]
    return checked if len(checked) > 1 else []


def _warmup(axes: Axes, series: Styled) -> None:
    for index, (m, style) in enumerate(series):
        trial = m.trials[0]
        phases: list[tuple[Phase, ...]] = [("first",), ("warmup",), ("timed", "anchor")]
        first, warm, timed = (trial.blocks_of(*some).step_ns / 1e6 for some in phases)
        size = math.ceil((len(warm) + len(timed)) / _POINTS)
        elapsed_s = np.cumsum(np.concatenate([first, warm, timed])) / 1e3
        cold_x, timed_x = np.split(elapsed_s, [len(first) + len(warm)])
        x, y = windows(timed_x, size), windows(timed, size)
        pale_x = [*cold_x[: len(first)], *windows(cold_x[len(first) :], size), x[0]]
        pale_y = [*first, *windows(warm, size), y[0]]
        line(axes, pale_x, pale_y, style, index / len(series), alpha=0.35, linewidth=1)
        line(axes, x, y, style, index / len(series), linewidth=1)
    amount_axis(axes, "time per step (ms)")
    axes.set_xlabel("seconds that the variant has run")


def _logged(axes: Axes, series: Styled) -> None:
    slowest_ms = max(m.timing.step_ms.value for m, _ in series)
    unit_ns, unit = (1e9, "s") if slowest_ms >= 1e4 else (1e6, "ms") if slowest_ms >= 0.1 else (1e3, "µs")
    for index, (m, style) in enumerate(series):
        times = np.concatenate([process.step_ns for process in m.processes]) / unit_ns
        size = math.ceil(len(times) / _POINTS)
        means = windows(times, size)
        line(axes, windows(np.arange(1, len(times) + 1), size), means, style, index / len(series), linewidth=1)
    amount_axis(axes, f"{timed_thing(m for m, _ in series)} ({unit})")
    count_axis(axes, "position in the log")


def _rounds(axes: Axes, series: Styled) -> None:
    for index, (m, style) in enumerate(series):
        seconds, items = m.timing.series.by_round()
        size = math.ceil(len(seconds) / _POINTS)
        means = windows(1e3 * seconds / items * m.timing.items_per_step, size)
        line(axes, windows(np.unique(m.timing.series.rounds), size), means, style, index / len(series))
    amount_axis(axes, "time per step (ms)")
    count_axis(axes, "round")


def _loss(axes: Axes, series: Styled) -> None:
    curves = [m.trained.blocks_of().losses if m.trained and m.trained.quality else _first_losses(m) for m, _ in series]
    # One set of windows for all arms, so that equal losses give equal lines. They grow if some arm ran far longer.
    shortest, longest = max(1, min(map(len, curves))), max(map(len, curves))
    uneven = longest > 8 * shortest
    edges = np.geomspace(1, longest, 80) if uneven else np.arange(0, longest + 1, math.ceil(shortest / 60))
    starts = np.unique(np.append(0, edges).astype(int))
    for index, ((_, style), losses) in enumerate(zip(series, curves, strict=True)):
        spans = list(pairwise(starts[starts <= len(losses)]))
        steps, means = [(a + b + 1) / 2 for a, b in spans], [np.mean(losses[a:b]) for a, b in spans]
        line(axes, steps, means, style, index / len(series))
    count_axis(axes, "step")
    if uneven:
        axes.set_xscale("log")
        log_ticks(axes.xaxis, longest)
    axes.set_ylabel("training loss")
    axes.yaxis.set_major_formatter("{x:.4g}")


def _parity(axes: Axes, series: Styled) -> None:
    reference = series[0][0].check
    assert reference
    count = len(reference.losses())
    allowed = tolerances([m for m, _ in series], count)
    axes.fill_between(range(1, count + 1), allowed, 3, color="#b42318", alpha=0.14, linewidth=0)
    for m, style in series[1:]:
        assert m.check
        gaps = np.clip(loss_gaps(reference, m.check), _SMALLEST_GAP, 2)
        # The widest of each few neighbours, so that no breach is thinned away.
        parts = np.array_split(np.arange(len(gaps)), min(len(gaps), 25)) if len(gaps) else []
        widest = np.array([part[gaps[part].argmax()] for part in parts], dtype=np.int64)
        points(axes, widest + 1, gaps[widest], style, size=3.2)
    axes.set_yscale("log")
    axes.set_ylim(_SMALLEST_GAP / 3, 3)
    axes.set_yticks([_SMALLEST_GAP, 1e-6, 1e-4, 1e-2, 1], ["0", "1e-6", "1e-4", "0.01", "1"])
    axes.minorticks_off()
    axes.set_ylabel("relative difference")
    count_axis(axes, "step")
