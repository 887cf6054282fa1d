"""What a host and its GPUs did over a whole run."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from fairstep.records.model import Sample
from fairstep.records.run import CaseLog, Run
from fairstep.report.plots.canvas import GREY, Plot, Styled, line, plot, windows
from fairstep.report.plots.styles import Style

_POINTS = 150
Points = list[tuple[float, float]]


@dataclass(frozen=True)
class _Quantity:
    title: str
    unit: str
    noun: str
    """For the sentence that says it is unknown."""
    caption: str = ""


_OTHERS = _Quantity(
    "CPU used by other programs",
    "cores",
    "the load from other programs",
    "This is the number of cores that other programs kept busy. It should stay near zero.",
)
_STEAL = _Quantity(
    "Time spent waiting for a physical CPU",
    "cores",
    "the time spent waiting for a physical CPU",
    "A virtual machine has to wait while the physical CPU does other work, which Linux calls steal time. "
    "It should stay near zero.",
)
_OF_HOST: dict[_Quantity, Callable[[Sample], float | None]] = {
    _OTHERS: lambda s: max(0.0, s.foreign_s) / s.span_s,
    _STEAL: lambda s: sum(s.steal_s) / s.span_s if s.steal_s else None,
    _Quantity("Processor clock", "MHz", "the processor's clock"): lambda s: s.clock_mhz,
    _Quantity("Processor temperature", "°C", "the processor's temperature"): lambda s: s.temperature_c,
}
_OF_GPU = {
    _Quantity("GPU clock", "MHz", "the GPU's clock"): "clock_mhz",
    _Quantity("GPU power", "W", "the GPU's power"): "power_w",
    _Quantity("GPU temperature", "°C", "the GPU's temperature"): "temperature_c",
}


def telemetry_plots(run: Run, arms: Styled) -> tuple[list[Plot], list[str]]:
    """Also the names of what the host did not show."""
    offsets_s = _offsets_s(run)
    samples = [(at_s + s.t_s, s) for log, at_s in offsets_s.items() for s in log.telemetry if s.span_s > 0.1]
    curves: dict[_Quantity, dict[Style | None, Points]] = {}
    for quantity, read in _OF_HOST.items():
        curves[quantity] = {None: [(t_s, value) for t_s, sample in samples if (value := read(sample)) is not None]}
    on_gpu = [(m, style) for m, style in arms if m.execution.ready.device]
    for quantity, field in _OF_GPU.items() if on_gpu else ():
        curves[quantity] = {style: [] for _, style in on_gpu}
        for m, style in on_gpu:
            readings = (reading for trial in m.logged for reading in trial.blocks_of().gpu)
            points = ((offsets_s[m.log] + reading.t_s, getattr(reading, field)) for reading in readings)
            curves[quantity][style] += [(t_s, value) for t_s, value in points if value is not None]
    known = {quantity: lines for quantity, lines in curves.items() if any(lines.values())}
    plots = [plot(q.title, q.caption, partial(_draw, q.unit, lines), 1.4) for q, lines in known.items()]
    return plots, [quantity.noun for quantity in curves if quantity not in known]


def _offsets_s(run: Run) -> dict[CaseLog, float]:
    """Cases end to end in the order measured, since days may lie between two of them."""
    attempts = [(log, log.attempt) for log in run.cases if log.attempt]
    offsets_s, elapsed_s = {}, 0.0
    for log, attempt in sorted(attempts, key=lambda pair: pair[1].started):
        offsets_s[log], elapsed_s = elapsed_s, elapsed_s + attempt.wall_s
    return offsets_s


def _draw(unit: str, lines: dict[Style | None, Points], axes: Axes) -> None:
    for index, (style, points) in enumerate(lines.items()):
        if points:
            seconds, values = (windows(part, math.ceil(len(points) / _POINTS)) for part in np.array(sorted(points)).T)
            if style:
                line(axes, seconds / 60, values, style, index / len(lines))
            else:
                axes.plot(seconds / 60, values, "." if len(points) < 2 else "-", color=GREY, clip_on=False, zorder=3)
    axes.set(xlabel="minutes of measuring", ylabel=unit, xlim=(0, None))
    axes.locator_params("x", nbins=6)
    axes.set_ylim(0, max(1.05 * axes.get_ylim()[1], 1.0))
