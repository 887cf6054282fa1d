"""What trackers such as W&B, MLflow and TensorBoard export: the points of metrics, or a list of runs."""

from collections import Counter
from dataclasses import dataclass, replace

from fairstep import limits
from fairstep.imports.flags import Flags, quoted
from fairstep.imports.found import Found, noted, require_few
from fairstep.imports.tabular import headings, tables
from fairstep.imports.tabular.cells import Table
from fairstep.imports.tabular.times import read_times
from fairstep.records.imported import LogOrigin, Process

COUNTED = "A step is whatever the script counted as one, which may be an epoch or a sample."


@dataclass(frozen=True, slots=True)
class Point:
    """One value of a metric, stamped with a step and the time of day."""

    line: int
    run: str
    metric: str
    step: str
    clock: str
    value: str


def read_points(points: list[Point], flags: Flags, clock: str, unit: str) -> list[Found]:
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
    value = "value" if metric in ("arm", "step", "epoch") else metric
    names = ["arm", "epoch" if by_epoch else "step", clock, value]
    has_runs = len({point.run for point in own}) > 1
    rows = [[point.run if has_runs else "", point.step, point.clock, point.value] for point in own]
    flags = replace(flags, arm=("arm", ""), step=None)
    found = tables.read_with_clock(Table(names, rows, [point.line for point in own]), flags, clock, unit)
    return [one.noted(f"The rows are those of {quoted(metric)}.", COUNTED) for one in found]


def read_runs(table: Table, time: str, unit: str | None, state: str) -> list[Found]:
    """Each row is a whole job. Each that finished is an arm, since runs are seldom of one configuration."""
    require_few(len(table.rows), limits.IMPORT_ARMS, "arms")
    times = read_times(table, column := table.named(time, "--time"), unit)
    if times.unit is None or times.is_clock:
        raise ValueError(f"{table.shown(column)} has to give a length of time and its unit, as in `2.5min`.")
    rows = zip(table.texts(table.find("name")), table.texts(table.find(state)), times.values, strict=True)
    finished = [(name, seconds) for name, ended, seconds in rows if headings.words(ended) == "finished" and seconds]
    if not finished:
        raise ValueError("it holds no timings, since none of its runs finished.")
    origin = LogOrigin(
        timed="job", unit="jobs", note=f"{table.shown(column)} was read {times.unit}, as the time of one job."
    )
    if unfinished := len(table.rows) - len(finished):
        origin = noted(origin, f"Runs that did not finish or have no time, and are left out: {unfinished:,}.")
    return [Found("job", origin, [Process(seconds=[seconds])], name or None) for name, seconds in finished]
