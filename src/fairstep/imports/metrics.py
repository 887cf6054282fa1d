"""Reads the logs of trackers, which stamp each value of each metric with a step and the time of day."""

from collections import Counter
from dataclasses import dataclass, replace

from fairstep.imports.flags import Flags, quoted
from fairstep.imports.found import Found, noted
from fairstep.imports.tabular import headings, tables
from fairstep.imports.tabular.cells import Table

COUNTED = "A step is whatever the script counted as one, which may be an epoch or a sample."


@dataclass(frozen=True, slots=True)
class Point:
    line: int
    run: str
    metric: str
    step: str
    clock: str
    value: str


def read(points: list[Point], flags: Flags, clock: str, unit: str) -> list[Found]:
    """Metrics may count their steps in different ways, so the clock of one alone is read. Each run is an arm."""
    counts = Counter(point.metric for point in points if not point.metric.startswith("system/"))
    if not counts:
        raise ValueError("it holds no timings, since no metric is logged in it.")
    if flags.time not in (None, clock):
        metric = list(counts)[Table(list(counts), [], []).named(flags.time or "", "--time")]
        flags = replace(flags, time=metric)
    else:
        commonest = max(counts, key=lambda name: (counts[name], "loss" in name.lower()))
        metric = (flags.time is None and tables.step_time_among(list(counts))) or commonest
    own = [point for point in points if point.metric == metric]
    by_epoch = "epoch" in headings.words(metric).split() and metric != "epoch" and not metric.endswith("/epoch")
    names = [
        "arm",
        "epoch" if by_epoch else "step",
        clock,
        metric if metric not in ("arm", "step", "epoch") else "value",
    ]
    has_runs = len({point.run for point in own}) > 1
    rows = [[point.run if has_runs else "", point.step, point.clock, point.value] for point in own]
    flags = replace(flags, arm=("arm", ""), step=None)
    found = tables.read_with_clock(Table(names, rows, [point.line for point in own]), flags, clock, unit)
    return [
        replace(one, source=noted(one.source, f"The rows are those of {quoted(metric)}.", COUNTED)) for one in found
    ]
