"""Which column of a table holds the times, in which unit, and what each of them covers."""

import math
import re
import statistics
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from fairstep.imports.flags import Choice, Flags, Unclear
from fairstep.imports.series import Kind, Row, alike, gap, usual_gap
from fairstep.imports.tabular import clocks, headings
from fairstep.imports.tabular.cells import Table
from fairstep.imports.tabular.numbers import SECONDS_IN_CELLS, UNIT_NAMES

_SINCE_1970_S = (1e9, 1e10)
_NEVER_RISE_BY_CHANCE = 11
_GROWTH = 1.5
_LIKELY_MS = 30
_AGREE, _SAME = 1.5, 1.05
_WIDE_GAP = 5
_SPARSE = 10
_EVALUATION = re.compile("eval|val|test")


@dataclass(frozen=True)
class Times:
    column: int
    values: list[float | None]
    """In seconds, if the unit is known."""
    unit: str | None
    """As a note says it."""
    is_clock: bool
    """Whether they are dates, or since 1970."""


def read_times(table: Table, column: int, given: str | None = None) -> Times:
    values, units = table.times(column)
    values = [None if value is None or math.isnan(value) else value for value in values]
    known = [(value, unit) for value, unit in zip(values, units, strict=True) if value is not None]
    if known and all(unit == clocks.IS_DATE for _, unit in known):
        return Times(column, values, "as dates", True)
    if any(unit == clocks.IS_DATE for _, unit in known):
        raise ValueError(f"{table.shown(column)} holds both dates and numbers.")
    # Steps of a few seconds, in nanoseconds, are numbers of that size too.
    since_1970 = [unit for unit in ("s", "ms", "us", "ns") if given != "ns" and known and _are_since_1970(known, unit)]
    usual = since_1970[0] if since_1970 else given
    if not usual and not all(unit for _, unit in known):
        return Times(column, values, None, False)
    seconds = [v and v * SECONDS_IN_CELLS[unit or usual or ""] for v, unit in zip(values, units, strict=True)]
    names = sorted({UNIT_NAMES[SECONDS_IN_CELLS[unit or usual or ""]] for _, unit in known})
    return Times(column, seconds, f"in {' and '.join(names)}{' since 1970' if since_1970 else ''}", bool(since_1970))


def choose_times(table: Table, flags: Flags) -> tuple[Times, Times | None]:
    """And a running total to check them against, if the table has one."""
    roles = list(map(headings.role, table.headings))
    readable, faults = [], []
    for column, role in enumerate(roles):
        if role in ("step", "whole", "qualified", "doubtful"):
            try:
                readable.append(read_times(table, column))
            except ValueError as error:
                faults.append((role, error))
    readable = [times for times in readable if any(times.values)]
    running = [times for times in readable if _is_running(table, times)]
    clock = next((times for times in running if times.unit), running[0] if running else None)
    if flags.time is None and not any(table.names):
        sole = [Choice("its one column is the time", {"time": "1"})] if len(table.names) == 1 else []
        cause = "no timings were found in it. It needs a heading such as `step_ms`, or --time with a column's place."
        raise Unclear(cause, *sole)
    if flags.time is not None:
        if roles[column := table.named(flags.time, "--time")] == "rate":
            raise ValueError(f"--time: {table.shown(column)} is a rate, which Fairstep does not convert to a time.")
        return read_times(table, column, flags.unit), clock
    own = {role: [t for t in readable if roles[t.column] == role and t not in running] for role in set(roles)}
    best = own.get("step") or own.get("whole") or []
    if any(role == "part" and _EVALUATION.match(name) for role, name in zip(roles, table.headings, strict=True)):
        # Beside the time of training and that of evaluation, a total is their sum.
        parts = [t for t in best if "total" not in table.headings[t.column].split()]
        best = parts if len(parts) == 1 and table.headings[parts[0].column].startswith("train") else best
    for role, fault in faults:  # The right column may be the one with a slip in it.
        if role == "step" or (role != "doubtful" and not best):
            raise fault
    rivals = best or own.get("qualified", []) + running
    if not best and len(own.get("qualified", [])) == 1 and clock and _agree(table, rivals[0], clock):
        rivals = rivals[:1]
    is_one_part = not best and not running and any(map(is_part, table.headings))
    if len(rivals) == 1 and not is_one_part and (roles[rivals[0].column] != "doubtful" or rivals[0].is_clock):
        return read_times(table, rivals[0].column, flags.unit) if flags.unit else rivals[0], clock
    offered = list({t.column: t for t in [*best, *running, *rivals, *own.get("doubtful", [])]}.values())
    filled = {t.column: sum(value is not None for value in t.values) for t in offered}
    # Those with no unit are the least likely, and then those that few rows have.
    offered.sort(key=lambda t: (not t.unit and t not in rivals, _SPARSE * filled[t.column] < max(filled.values())))
    choices = [Choice(f"{table.shown(t.column)} is the time", {"time": table.argument(t.column)}) for t in offered]
    if len(rivals) > 1:
        raise Unclear(
            f"{' and '.join(table.shown(t.column) for t in rivals[:4])} could each be a step's time.", *choices
        )
    if offered:
        raise Unclear(f"{table.shown(offered[0].column)} may or may not be the time of a whole step.", *choices)
    rates = [
        f" {table.shown(c)} is a rate, which Fairstep does not convert to a time."
        for c, role in enumerate(roles)
        if role == "rate"
    ]
    raise Unclear(f"no timings were found in it: no heading names a step's time and its unit.{''.join(rates[:1])}")


def kind_of(table: Table, times: Times, groups: list[list[Row]], flags: Flags) -> Kind:
    name, said = table.shown(times.column), set(table.headings[times.column].split())
    pairs = [pair for rows in groups for pair in alike(rows)]
    trend = "wanders" if said & headings.AVERAGES else _trend([(a.seconds, b.seconds) for a, b in pairs])
    if flags.interval:
        return "interval"
    if flags.cumulative or (flags.cumulative is None and times.is_clock):
        if 4 * sum(row.seconds < before.seconds for before, row in pairs) > max(len(pairs), 4):
            raise ValueError(f"{name} is taken for a running total, but it does not keep rising.")
        return "total"
    if flags.cumulative is False:
        return "each"
    if (said & headings.RUNNING and trend != "wanders") or ("total" in said and trend == "grows"):
        return "total"
    each = Choice("each row has its own time", {"cumulative": False})
    if trend == "grows" or ("total" in said and trend == "rises"):
        total = Choice("it is a running total", {"cumulative": True})
        raise Unclear(f"{name} only ever rises.", *([total, each] if trend == "grows" else [each, total]))
    if not _rate_shows_one_step(table, groups[0]):
        _check_span(name, said, groups[0], pairs)
    return "each"


def require_unit(table: Table, times: Times, rows: list[Row], kind: Kind, thing: str, flags: Flags) -> None:
    if times.unit:
        return
    of_steps = kind == "each" and thing == "step"
    usual = statistics.median(row.seconds for row in rows)
    paces = [(b.clock - a.clock) / gap(a, b) for a, b in alike(rows) if a.clock is not None and b.clock is not None]
    too_long_s = 30 * statistics.median(paces) if paces and any(paces) else _LIKELY_MS
    units = ["ms", "s"] if of_steps and usual > too_long_s else ["s", "ms"]
    if not of_steps:
        units.insert(1, "min")
    choices = [Choice(f"it is in {UNIT_NAMES[SECONDS_IN_CELLS[unit]]}", {"unit": unit}) for unit in units]
    if of_steps and (apart := span_in_doubt(table, times, rows, "step")) and flags.cumulative is None:
        condition = f"{choices[0].condition}, and is that of all {apart:g} steps since the row before"
        choices.insert(1, Choice(condition, {"unit": units[0], "interval": True}))
    raise Unclear(f"{table.shown(times.column)} has no unit. Add one, as in `step_ms`, or give --unit.", *choices)


def span_in_doubt(table: Table, times: Times, rows: list[Row], thing: str) -> float | None:
    """How many steps or epochs lie between two rows, if several do and nothing says that a time is that of one."""
    said = set(table.headings[times.column].split())
    if said & (headings.STEP | headings.JOB) or thing == "job" or _rate_shows_one_step(table, rows):
        return None
    apart = usual_gap(rows)
    return apart if apart > 1 else None


def _rate_shows_one_step(table: Table, rows: list[Row]) -> bool:
    """Whether a rate shows that each row's time is for as many items as the first row's, which is of one step."""
    if rows[0].step not in (0, 1) or rows[0].seconds < statistics.median(row.seconds for row in rows) / 2:
        return False
    for column in (c for c, heading in enumerate(table.headings) if headings.role(heading) == "rate"):
        with suppress(ValueError):
            rates = dict(zip(table.lines, table.numbers(column), strict=True))
            items = [row.seconds * (rates[row.line] or 0) for row in rows]
            if 0 < max(items) < _SAME * min(items):
                return True
    return False


def _check_span(name: str, said: set[str], rows: list[Row], pairs: list[tuple[Row, Row]]) -> None:
    """Where rows are several steps apart, a time may be that of one step or of them all."""
    if not pairs or (apart := statistics.median(gap(*pair) for pair in pairs)) <= 1 or said & headings.JOB:
        return
    usual = statistics.median(row.seconds for _, row in pairs)
    ticks = [row.clock - before.clock for before, row in pairs if row.clock is not None and before.clock is not None]
    first = next(row for row in rows if row.phase != "evaluation")
    # A first row that can only be of one step shows how long one takes, or longer.
    shows_one = first.step in (0, 1) and first.seconds > 0 and apart >= _WIDE_GAP
    if ticks and statistics.median(ticks) > 0:
        if not 1 / _AGREE < usual / statistics.median(ticks) < _AGREE:
            return
        of_all = True
    elif said & headings.STEP:
        return
    elif shows_one and first.seconds < usual / 2:
        of_all = True
    elif said & {"elapsed", "total"} or all(a.epoch is not None and b.epoch == a.epoch + 1 for a, b in pairs):
        of_all = not shows_one
    else:
        return
    choices = [
        Choice("it is the time of one step", {"cumulative": False}),
        Choice("it is the time of all steps since the row before", {"interval": True}),
    ]
    cause = f"its rows are {apart:g} steps apart, and {name} could be the time of one step or of them all."
    raise Unclear(cause, *(choices[::-1] if of_all else choices))


def _trend(pairs: list[tuple[float, float]]) -> str:
    """Values that "grow" are surely a running total, and those that only "rise" may do so by chance."""
    falls = [(before, after) for before, after in pairs if after < before]
    rises = sum(after > before for before, after in pairs)
    if not rises or 3 * len(falls) > rises or any(after > before / 2 for before, after in falls):
        return "wanders"
    ticks = [after - before for before, after in pairs if after > before]
    lowest = min(before for before, after in pairs if after > before)
    if rises >= _NEVER_RISE_BY_CHANCE or (rises > 1 and rises * statistics.median_low(ticks) >= _GROWTH * lowest):
        return "grows"
    return "rises" if rises + len(falls) == len(pairs) else "wanders"


def _is_running(table: Table, times: Times) -> bool:
    """By its heading and its values. Rows of several arms or ranks may lie between each other."""
    said = set(table.headings[times.column].split())
    if times.is_clock or said & headings.AVERAGES or not said & (headings.RUNNING | {"total"}):
        return times.is_clock
    values = [value for value in times.values if value is not None]
    trends = {_trend(list(pairwise(values[::stride]))) for stride in range(1, min(9, 2 + len(values) // 6))}
    return "grows" in trends or bool(said & headings.RUNNING and "rises" in trends)


def is_part(heading: str) -> bool:
    return headings.role(heading) == "part" and not heading.startswith(("eval", "val", "test", "eta", "avg", "mean"))


def _agree(table: Table, own: Times, clock: Times) -> bool:
    """Whether steps of that length fill the time that the clock shows."""
    steps: list[float | None] = [None] * len(table.rows)
    with suppress(ValueError):
        steps = table.counts(table.find(*headings.STEP_COLUMNS))
    rows = [Row(0, time, step) for time, step in zip(clock.values, steps, strict=True) if time is not None]
    paces = [(b.seconds - a.seconds) / gap(a, b) for a, b in alike(rows)]
    usual = statistics.median(value for value in own.values if value)
    return bool(paces) and 1 / _AGREE < statistics.median(paces) / usual < _AGREE


def _are_since_1970(known: list[tuple[float, str]], unit: str) -> bool:
    return all(_SINCE_1970_S[0] < value * SECONDS_IN_CELLS[own or unit] < _SINCE_1970_S[1] for value, own in known)
