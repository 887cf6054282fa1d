"""What a host and its GPUs did over a whole run."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from fairstep.records.model import Sample
from fairstep.records.run import CaseLog, Run
from fairstep.report.plots.canvas import GREY, Plot, Styled, line, plot, windows
from fairstep.report.plots.styles import Style

_POINTS = 150
_OF_HOST: dict[str, tuple[str, Callable[[Sample], float | None]]] = {
    "Other programs": ("cores", lambda s: max(0.0, s.foreign_s) / s.span_s),
    "Withheld by the hypervisor": ("cores", lambda s: sum(s.steal_s) / s.span_s if s.steal_s else None),
    "Processor clock": ("MHz", lambda s: s.clock_mhz),
    "Processor temperature": ("°C", lambda s: s.temperature_c),
}
_OF_GPU = {"GPU clock": ("MHz", "clock_mhz"), "GPU power": ("W", "power_w"), "GPU temperature": ("°C", "temperature_c")}
Points = list[tuple[float, float]]


def telemetry_plots(run: Run, arms: Styled) -> tuple[list[Plot], list[str]]:
    """Also the names of what the host did not show."""
    offsets_s = _offsets_s(run)
    samples = [(at_s + s.t_s, s) for log, at_s in offsets_s.items() for s in log.telemetry if s.span_s > 0.1]
    curves: dict[str, tuple[str, dict[Style | None, Points]]] = {}
    for title, (unit, read) in _OF_HOST.items():
        curves[title] = unit, {None: [(t_s, value) for t_s, sample in samples if (value := read(sample)) is not None]}
    on_gpu = [(m, style) for m, style in arms if m.execution.ready.device]
    for title, (unit, field) in _OF_GPU.items() if on_gpu else ():
        curves[title] = unit, {style: [] for _, style in on_gpu}
        for m, style in on_gpu:
            readings = (reading for trial in m.logged for reading in trial.blocks_of().gpu)
            points = ((offsets_s[m.log] + reading.t_s, getattr(reading, field)) for reading in readings)
            curves[title][1][style] += [(t_s, value) for t_s, value in points if value is not None]
    plots = [plot(title, "", partial(_draw, *curve), 1.4) for title, curve in curves.items() if any(curve[1].values())]
    return plots, [title for title, (_, lines) in curves.items() if not any(lines.values())]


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
    axes.set(xlabel="minutes of the run", ylabel=unit, xlim=(0, None))
    axes.set_ylim(0, max(1.05 * axes.get_ylim()[1], 1.0))
