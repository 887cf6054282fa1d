"""Plots across sizes, thread counts and lengths of run. They are given fair comparisons only."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from fairstep.analysis.answers.sweeps import Sweep
from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit.results import Claim
from fairstep.report.formats import kernel_rate
from fairstep.report.plots import canvas
from fairstep.report.plots.canvas import GREY, Plot, plot
from fairstep.report.plots.forest import tick_label
from fairstep.report.plots.styles import Styles
from fairstep.stats.groups import grouped

_BARS = "The vertical bars are 95% intervals."
_ROUND_RATIOS = (1.01, 1.02, 1.05, 1.1, 1.2, 1.5, 2, 3, 5, 10, 20, 50, 100, 300, 1000, 10000)
_MOST_TICKS = 8


def sweep_plots(sweep: Sweep, styles: Styles) -> list[Plot]:
    kernel = not all(m.capabilities.has_model for points in sweep.arms.values() for m in points.values())
    caption = f"{'Higher' if kernel else 'Lower'} is faster. {_BARS}"
    if kernel and any(m.timing.unit == "operations" for points in sweep.arms.values() for m in points.values()):
        caption = f"Lower is faster. {_BARS}"
    plots = [plot("Rate" if kernel else "Step time", caption, partial(_sweep, sweep, styles))]
    if any(len(points) > 1 for points in sweep.pairs.values()):
        caption = (
            "Above the line marked “equal” the candidate is faster, and below it the baseline is. "
            "A shaded band, if there is one, is the interval in which the two change places."
        )
        plots.append(plot("Candidate against baseline", caption, partial(_speedups, sweep, styles)))
    return plots


def break_even_plot(claims: Sequence[Claim], styles: Styles) -> Plot:
    caption = (
        "Each line is one start-up with cold caches, followed by steps at the mean speed. "
        "A ring marks the step at which the variant that started later has caught up."
    )
    return plot("Total time by length of training", caption, partial(_break_even, claims, styles))


def threads_plot(comparisons: Sequence[Comparison], of_ceiling: float | None, styles: Styles) -> Plot:
    """`of_ceiling` is the share that the first baseline reaches."""
    title = "Speed against the peak rate" if of_ceiling else "Speed against perfect scaling"
    dotted = (
        "the peak rate at which that many cores can do arithmetic"
        if of_ceiling
        else "the speed if each added thread did as much as the first ones, until every core is in use"
    )
    return plot(title, f"The dotted line is {dotted}. {_BARS}", partial(_threads, comparisons, of_ceiling, styles))


def _sweep(sweep: Sweep, styles: Styles, axes: Axes) -> None:
    shown, unit = [], "time per step (ms)"
    for arm in sweep.arms.values():
        points = []
        for value, m in arm.items():
            estimate = m.timing.step_ms
            if not m.capabilities.has_model:
                estimate, unit = kernel_rate(m.timing.items_per_s, m.timing.unit)
            points.append((value, estimate))
            shown += [estimate.value, min(estimate.high or estimate.value, 2 * estimate.value)]
        canvas.line_with_bars(axes, points, styles(m))
    canvas.amount_axis(axes, unit, shown)
    canvas.swept_axis(axes, sweep.parameter, sweep.values)


def _speedups(sweep: Sweep, styles: Styles, axes: Axes) -> None:
    for comparisons in sweep.pairs.values():
        points = [(value, comparison.speedup) for value, comparison in comparisons.items()]
        canvas.line_with_bars(axes, points, styles(next(iter(comparisons.values())).candidate))
    for crossover in sweep.crossovers:
        at, colour = crossover.crossing.at, styles(crossover.candidate).colour
        axes.axvspan(at.low or at.value, at.high or at.value, color=colour, alpha=0.15, linewidth=0)
    axes.axhline(1, color=GREY, linewidth=0.8)
    _ratio_axis(axes)
    canvas.swept_axis(axes, sweep.parameter, sweep.values)


def _ratio_axis(axes: Axes) -> None:
    """Round ratios on either side of 1, in the words that the tables use."""
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    low, high = min(low, 1 / _ROUND_RATIOS[0]), max(high, _ROUND_RATIOS[0])
    times = [1.0]
    for ratio in _ROUND_RATIOS:
        if ratio / times[-1] > (high / low) ** (1 / _MOST_TICKS):
            times.append(ratio)
    labels = {1.0: tick_label(1)}
    for ratio in times[1:]:
        if ratio <= high:
            labels[ratio] = f"{tick_label(ratio)} {'faster' if ratio < 2 else 'as fast'}"
        if 1 / ratio >= low:
            labels[1 / ratio] = f"{tick_label(ratio)} slower"
    axes.set_yticks(list(labels), list(labels.values()))
    axes.set_yticks([], minor=True)
    axes.set_ylim(low, high)
    axes.figure.subplots_adjust(left=0.85 / canvas.WIDTH_IN)


def _break_even(claims: Sequence[Claim], styles: Styles, axes: Axes) -> None:
    def total_s(m: Measurement, steps: float) -> float:
        return m.execution.startup_s + (steps - 1) * m.timing.step_ms.value / 1e3

    evens = [(claim.comparison.sides[0], claim.break_even.value) for claim in claims if claim.break_even]
    steps = np.geomspace(max(1, min(at for _, at in evens) / 30), 30 * max(at for _, at in evens), 100)
    arms = list(dict.fromkeys(side for claim in claims for side in claim.comparison.sides))
    for index, m in enumerate(arms):
        canvas.line(axes, steps, [total_s(m, count) for count in steps], styles(m), index / len(arms))
    for m, at in evens:
        axes.plot(at, total_s(m, at), "o", markerfacecolor="none", color="black", markersize=9)
    canvas.amount_axis(axes, "total time (s)")
    axes.set(xscale="log", xlabel="steps trained")
    canvas.log_ticks(axes.xaxis, steps[-1] / steps[0])


def _threads(comparisons: Sequence[Comparison], of_ceiling: float | None, styles: Styles, axes: Axes) -> None:
    first = comparisons[0].baseline
    cores = first.execution.host.default_threads
    unit = first.timing.unit
    scale, unit = (1e-9, "GFLOP/s") if unit == "FLOPs" else (1.0, f"{unit} a second")
    for baseline, own in grouped(comparisons, lambda comparison: comparison.baseline).items():
        family = [baseline, *(comparison.candidate for comparison in own)]
        ordered = sorted(family, key=lambda m: m.execution.threads)
        threads, rates = [m.execution.threads for m in ordered], [m.timing.items_per_s.scaled(scale) for m in ordered]
        axes.plot(threads, [rate.value for rate in rates], color=GREY, linewidth=0.8)
        for m, rate in zip(ordered, rates, strict=True):
            canvas.line_with_bars(axes, [(m.execution.threads, rate)], styles(m))
        per_core = rates[0].value / threads[0]
        if of_ceiling and first in family:
            per_core = first.timing.items_per_s.value * scale / of_ceiling / min(first.execution.threads, cores)
        counts = sorted({*threads, min(max(cores, threads[0]), threads[-1])})
        axes.plot(counts, [per_core * min(count, cores) for count in counts], color=GREY, linestyle=(0, (1, 2)))
    canvas.amount_axis(axes, unit, [axes.get_ylim()[1]])
    canvas.count_axis(axes, "threads")
