"""Plots across sizes, thread counts and lengths of run, and the roofline."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.analysis.roofline import Roofline
from fairstep.analysis.sweeps import Sweep
from fairstep.audit.results import Claim, Results
from fairstep.report import canvas
from fairstep.report.canvas import GREY, Coloured, Plot, plot
from fairstep.report.formats import kernel_rate

Colour = Callable[[Measurement], str]


def sweep_plots(sweep: Sweep, colour: Colour) -> list[Plot]:
    kernel = any(m.is_kernel for points in sweep.arms.values() for m in points.values())
    plots = [plot("Rate" if kernel else "Step time", "With 95% intervals.", partial(_sweep, sweep, colour))]
    if any(len(points) > 1 for points in sweep.pairs.values()):
        caption = "Each candidate against its baseline." + " Shaded: where the winner changes." * bool(sweep.crossovers)
        plots.append(plot("Speedup", caption, partial(_speedups, sweep, colour)))
    return plots


def case_scaling_plots(arms: Coloured, results: Results) -> list[Plot]:
    plots = []
    own = [
        claim for claim in results.claims if claim.comparison.paired and claim.comparison.baseline.log is arms[0][0].log
    ]
    if paying := [claim for claim in own if claim.break_even]:
        caption = "Start-up from cold, then every step at the mean rate. A ring marks where an arm has caught up."
        plots.append(plot("Break-even", caption, partial(_break_even, arms, paying)))
    if threaded := [claim.comparison for claim in own if claim.comparison.differs == ["threads"]]:
        rate = results.kernels.get(threaded[0].baseline)
        ceiling = rate.of_ceiling.value if rate and rate.of_ceiling else None
        caption = "Dotted: the arithmetic ceiling." if ceiling else "Dotted: perfect scaling from the fewest threads."
        plots.append(plot("Threads", caption, partial(_threads, arms, threaded, ceiling)))
    return plots


def roofline_plot(title: str, numbered: Sequence[tuple[int, Roofline]], colour: Colour) -> Plot:
    roofs = max((roofline.roofs for _, roofline in numbered), key=lambda roofs: roofs.gflops)

    def draw(axes: Axes) -> None:
        intensities = [roofline.intensity for _, roofline in numbered]
        ridge = roofs.gflops / roofs.memory_gb_s
        x = np.geomspace(min(*intensities, ridge) / 3, max(*intensities, ridge) * 3, 200)
        for gb_s, style in ((roofs.memory_gb_s, "-"), (roofs.cache_gb_s, ":")):
            if gb_s:
                axes.plot(x, np.minimum(x * gb_s, roofs.gflops), color=GREY, linestyle=style)
        labels: dict[tuple[float, float], list[str]] = {}
        for number, roofline in numbered:
            point = roofline.intensity, roofline.gflops.value
            axes.plot(*point, "o", color=colour(roofline.measurement), markersize=4)
            # Points that nearly coincide share a label.
            near = next((other for other in labels if np.abs(np.log(np.divide(other, point))).max() < 0.3), point)
            labels.setdefault(near, []).append(str(number))
        for point, numbers in labels.items():
            axes.annotate(",".join(numbers), point, (5, -2), textcoords="offset points", size=6, va="top")
        axes.set(xscale="log", yscale="log", xlabel="FLOPs per byte", ylabel="GFLOP/s")
        for axis in (axes.xaxis, axes.yaxis):
            low, high = axis.get_view_interval()
            canvas.log_ticks(axis, high / low)

    caption = "The roof slopes with memory's bandwidth, or the cache's (dotted). Numbers are the table's."
    if any(roofline.measurement.arm.compiles for _, roofline in numbered):
        caption += " Bytes are the eager step's. Fused code moves fewer, so it may stand above the slope."
    return plot(title, caption, draw, height_in=2.6)


def _sweep(sweep: Sweep, colour: Colour, axes: Axes) -> None:
    shown, unit = [], "step (ms)"
    for index, arm in enumerate(sweep.arms.values()):
        points = []
        for value, m in arm.items():
            estimate, unit = (
                kernel_rate(m.timing.items_per_s, m.timing.ready.unit) if m.is_kernel else (m.timing.step_ms, unit)
            )
            points.append((value, estimate))
            shown += [estimate.value, min(estimate.high or estimate.value, 2 * estimate.value)]
        canvas.line_with_bars(axes, points, colour(m), index)
    canvas.amount_axis(axes, unit, shown)
    canvas.swept_axis(axes, sweep.parameter, sweep.values)


def _speedups(sweep: Sweep, colour: Colour, axes: Axes) -> None:
    for (_, candidate), comparisons in sweep.pairs.items():
        points = [(value, comparison.speedup) for value, comparison in comparisons.items()]
        canvas.line_with_bars(
            axes, points, colour(next(iter(comparisons.values())).candidate), list(sweep.arms).index(candidate)
        )
    for crossover in sweep.crossovers:
        at = crossover.crossing.at
        axes.axvspan(at.low or at.value, at.high or at.value, color=colour(crossover.candidate), alpha=0.2, linewidth=0)
    axes.axhline(1, color=GREY, linewidth=0.8)
    axes.set_ylabel("speedup")
    canvas.swept_axis(axes, sweep.parameter, sweep.values)


def _break_even(arms: Coloured, claims: Sequence[Claim], axes: Axes) -> None:
    def total_s(m: Measurement, steps: float) -> float:
        return m.timing.startup_s + (steps - 1) * m.timing.step_ms.value / 1e3

    evens = [(claim.comparison.sides[0], claim.break_even.value) for claim in claims if claim.break_even]
    steps = np.geomspace(max(1, min(at for _, at in evens) / 30), 30 * max(at for _, at in evens), 100)
    shown = []
    for index, (m, colour) in enumerate(arms):
        if any(m in claim.comparison.sides for claim in claims):
            shown += (seconds := [total_s(m, float(count)) for count in steps])
            axes.plot(steps, seconds, color=colour, linestyle=canvas.dashes(index))
    for m, at in evens:
        axes.plot(at, total_s(m, at), "o", markerfacecolor="none", color="black", markersize=6)
    canvas.amount_axis(axes, "total time (s)", shown)
    axes.set(xscale="log", xlabel="steps")
    canvas.log_ticks(axes.xaxis, steps[-1] / steps[0])


def _threads(arms: Coloured, comparisons: Sequence[Comparison], of_ceiling: float | None, axes: Axes) -> None:
    """`of_ceiling` is the share that the first baseline reaches."""
    families: dict[Measurement, set[Measurement]] = defaultdict(set)
    for comparison in comparisons:
        families[comparison.baseline] |= set(comparison.sides)
    first = comparisons[0].baseline
    cores = first.log.attempt.host.default_threads if first.log.attempt else first.timing.threads
    scale, unit = (1e-9, "GFLOP/s") if first.timing.ready.unit == "FLOPs" else (1.0, "items a second")
    for family in families.values():
        ordered = sorted(family, key=lambda m: m.timing.threads)
        threads, rates = [m.timing.threads for m in ordered], [m.timing.items_per_s.scaled(scale) for m in ordered]
        axes.plot(threads, [rate.value for rate in rates], color=GREY)
        for m, rate in zip(ordered, rates, strict=True):
            canvas.line_with_bars(axes, [(m.timing.threads, rate)], dict(arms)[m], list(dict(arms)).index(m))
        per_core = rates[0].value / threads[0]
        if of_ceiling and first in family:
            per_core = first.timing.items_per_s.value * scale / of_ceiling / min(first.timing.threads, cores)
        axes.plot(threads, [per_core * min(count, cores) for count in threads], color=GREY, linestyle=":")
    axes.set(xlabel="threads", ylabel=unit, ylim=(0, None))
    axes.set_xticks(sorted({m.timing.threads for family in families.values() for m in family}))
