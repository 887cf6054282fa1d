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
from fairstep.report.plots.styles import Styles
from fairstep.stats.groups import grouped


def sweep_plots(sweep: Sweep, styles: Styles) -> list[Plot]:
    kernel = not all(m.capabilities.has_model for points in sweep.arms.values() for m in points.values())
    plots = [plot("Rate" if kernel else "Step time", "With 95% intervals.", partial(_sweep, sweep, styles))]
    if any(len(points) > 1 for points in sweep.pairs.values()):
        caption = "Each candidate against its baseline, on a log axis. A band is the interval of a crossover."
        plots.append(plot("Speedup", caption, partial(_speedups, sweep, styles)))
    return plots


def break_even_plot(claims: Sequence[Claim], styles: Styles) -> Plot:
    caption = "Start-up from cold, then every step at the mean rate. A ring marks where an arm has caught up."
    return plot("Break-even", caption, partial(_break_even, claims, styles))


def threads_plot(comparisons: Sequence[Comparison], of_ceiling: float | None, styles: Styles) -> Plot:
    """`of_ceiling` is the share that the first baseline reaches."""
    title = "Threads, against the ceiling" if of_ceiling else "Threads"
    dotted = "the arithmetic ceiling" if of_ceiling else "perfect scaling from the fewest threads, up to the cores"
    return plot(title, f"With 95% intervals. Dotted: {dotted}.", partial(_threads, comparisons, of_ceiling, styles))


def _sweep(sweep: Sweep, styles: Styles, axes: Axes) -> None:
    shown, unit = [], "step (ms)"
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
    axes.set(yscale="log", ylabel="speedup")
    low, high = axes.get_ylim()
    canvas.log_ticks(axes.yaxis, high / low)
    canvas.swept_axis(axes, sweep.parameter, sweep.values)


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
    axes.set(xscale="log", xlabel="steps")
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
