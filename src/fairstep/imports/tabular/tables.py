"""Reads the times in any table, from its headings, the user's flags, and what is known of its writer."""

import re
import statistics
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

from fairstep import limits
from fairstep.imports.flags import Choice, Flags, Unclear
from fairstep.imports.found import Found, noted, require_few
from fairstep.imports.series import Kind, Phase, Row, Series
from fairstep.imports.tabular import headings, mixtures
from fairstep.imports.tabular.cells import Table
from fairstep.imports.tabular.times import Times, choose_times, is_part, kind_of, require_unit, span_in_doubt
from fairstep.records.imported import LogOrigin

_ITEMS = ("items", "tokens", "samples", "images", "batch size", "batch")
_LOSS = ("loss", "train loss", "training loss", "train loss step")
_WORKLOAD, _ARM = ("workload", "model"), ("arm", "config", "variant")
_PROCESS = ("run", "trial", "process", "repeat", "seed")
_RANK = ("rank", "global rank", "local rank")
_SUMMARY = re.compile(r"(?i)(grand )?(total|sum|mean|average|avg|median|min|max|std|stdev):?")
_COUNTS_STEPS = re.compile(r"\b(step|iter|iteration|batch|batche|update)s?\b")


@dataclass(frozen=True)
class _Columns:
    step: int | None
    epoch: int | None
    items: int | None
    loss: int | None
    phase: int | None
    rank: int | None
    workload: int | None
    process: int | None
    arms: list[int]


def read_with_clock(table: Table, flags: Flags, clock: str, unit: str, step: str | None = None) -> list[Found]:
    """For a writer that keeps a running total. A logged step time is taken before it, and a flag before either."""
    if flags.step is None:
        flags = replace(flags, step=step)
    if flags.time == clock or (flags.time is None and not step_time_among(table.names)):
        flags = replace(flags, time=clock, unit=unit, cumulative=True, interval=False)
    return read(table, flags)


def step_time_among(names: list[str]) -> str | None:
    """The sole name that is of a step's time, if it gives the unit too."""
    found = [name for name in names if headings.role(headings.words(name)) == "step"]
    return found[0] if len(found) == 1 and headings.unit(headings.words(found[0])) else None


def read(table: Table, flags: Flags, names: list[str] | None = None) -> list[Found]:
    """`names` are the file's own headings, if the table was reshaped."""
    try:
        return _read(table, flags)
    except Unclear as unclear:
        unclear.columns = names or table.names
        raise


def check_processes(table: Table) -> None:
    labels = zip(*(table.texts(table.find(*names)) for names in (_WORKLOAD, _ARM, _PROCESS)), strict=True)
    require_few(len(set(labels)), limits.IMPORT_PROCESSES, "processes")


def _read(table: Table, flags: Flags) -> list[Found]:
    check_processes(table := _without_summary(table))
    times, clock = choose_times(table, flags)
    if flags.cumulative is False and clock and clock.column == times.column:
        clock = None
    columns = _columns(table, flags, times.column)
    if not (groups := _groups(table, columns, times, clock)):
        raise ValueError(f"it holds no timings under {table.shown(times.column)}.")
    require_few(len(groups), limits.IMPORT_PROCESSES, "processes")
    if columns.items is not None and _mostly_rise(list(groups.values())):
        _check_items(table, columns.items, columns.step, flags)
        groups = _groups(table, columns := replace(columns, items=None), times, clock)
    counts_epochs = bool(flags.step) or all(map(_has_each_epoch_once, groups.values()))
    if by_epoch := columns.step is None and columns.epoch is not None and counts_epochs:
        groups = _groups(table, columns := replace(columns, step=columns.epoch, epoch=None), times, clock)
    rows, free = list(groups.values()), _free_columns(table, columns, times.column)
    mixtures.check_unmixed(table, rows, free + _swept_sizes(table, columns), columns.arms, flags)
    kind = kind_of(table, times, rows, flags)
    if columns.step is None:
        if kind != "each" and flags.step is None:
            _check_no_counter(table, free, times, flags)
            _check_whole_epochs(table, columns.epoch, rows)
    elif kind == "each":
        mixtures.check_unrepeated(table, rows, columns.step)
    else:  # A row with no step cannot be placed among the others.
        groups = {key: [r for r in own if r.step is not None or r.phase == "evaluation"] for key, own in groups.items()}
    row_per_process = columns.process is not None and len(rows) > 1 and statistics.median(map(len, rows)) == 1
    row_per_job = row_per_process or (kind == "each" and _are_whole_trainings(table, columns, times.column))
    thing = _thing(table.headings[times.column] if kind == "each" else "", by_epoch, row_per_job)
    if thing != "step" and columns.items is not None and table.headings[columns.items].startswith("batch"):
        columns = replace(columns, items=None)  # An epoch or a job has many batches.
        groups = {key: [replace(row, items=None) for row in own] for key, own in groups.items()}
    require_unit(table, times, rows[0], kind, thing, flags)
    counted = f"{thing}s" if columns.items is None else table.headings[columns.items]
    origin = LogOrigin(
        timed="step" if thing == "step" else "job",
        unit="samples" if counted.startswith("batch") else counted,
        note=_note(table, times, kind, thing, columns.step, rows[0]),
    )
    return _found({key: own for key, own in groups.items() if own}, kind, origin)


def _thing(heading: str, by_epoch: bool, row_per_job: bool) -> str:
    """What each time is that of."""
    said = set(heading.split())
    if said & headings.STEP and "epoch" not in said:
        return "step"
    if by_epoch or "epoch" in said:
        return "epoch"
    return "job" if said & headings.JOB or row_per_job else "step"


def _are_whole_trainings(table: Table, columns: _Columns, time: int) -> bool:
    """As in a table of results: a total or a training's time, where nothing numbers steps or times their parts."""
    if columns.step is not None or columns.epoch is not None or any(is_part(name) for name in table.headings):
        return False
    said = set(table.headings[time].split())
    return "time" in said and bool(said & {"total", "train", "training"})


def _without_summary(table: Table) -> Table:
    """A spreadsheet's last rows may add up the others. They are labelled so, or have no step."""
    steps, kept = table.texts(table.find(*headings.STEP_COLUMNS)), len(table.rows)
    while kept > 1 and (any(map(_SUMMARY.fullmatch, table.rows[kept - 1][:1])) or (steps[0] and not steps[kept - 1])):
        kept -= 1
    return replace(table, rows=table.rows[:kept], lines=table.lines[:kept])


def _columns(table: Table, flags: Flags, time: int) -> _Columns:
    arms = [table.named(name, "--arm") for name in flags.arm if name]
    step = table.named(flags.step, "--step") if flags.step else None
    taken = {time, step, *arms}

    def find(*names: str) -> int | None:
        return table.find(
            *(name for name in names if name in table.headings and table.headings.index(name) not in taken)
        )

    if not flags.arm and (arm := find(*_ARM)) is not None:
        arms = [arm]
    if flags.step is None:
        step = find(*headings.STEP_COLUMNS)
    if not any(table.texts(step)):
        step = None
    epoch = find("epoch", "train epoch")
    if step is not None and table.headings[step] == "epoch":
        step, epoch = None, step
    phase, mode, rank = find("phase", "split", "stage"), find("mode", "type"), find(*_RANK)
    if phase is None and "train" in map(str.lower, table.texts(mode)):
        phase = mode
    ranks = set(table.texts(rank))
    if ranks != set(map(str, range(len(ranks)))):  # LoRA has a rank too.
        rank = None
    loss, workload, process = find(*_LOSS), find(*_WORKLOAD), find(*_PROCESS)
    taken -= set(arms)  # An arm may be named by the size of its batches.
    return _Columns(step, epoch, find(*_ITEMS), loss, phase, rank, workload, process, arms)


def _groups(table: Table, columns: _Columns, times: Times, clock: Times | None) -> dict[tuple[str, ...], list[Row]]:
    """By workload, arm, process and rank."""
    arms = map(" ".join, zip(*map(table.labels, columns.arms), strict=True)) if columns.arms else table.labels(None)
    keys = zip(table.labels(columns.workload), arms, *map(table.labels, (columns.process, columns.rank)), strict=True)
    cells = zip(
        table.lines,
        times.values,
        table.counts(columns.step),
        _numbers_if_any(table, columns.epoch),
        table.counts(columns.items),
        _numbers_if_any(table, columns.loss),
        map(_phase, table.texts(columns.phase)),
        clock.values if clock else [None] * len(table.rows),
        strict=True,
    )
    groups = defaultdict(list)
    for key, (line, seconds, step, epoch, items, loss, phase, clock_s) in zip(keys, cells, strict=True):
        if seconds is not None:
            groups[key].append(Row(line, seconds, step, epoch, items, loss, phase, clock_s))
    return dict(groups)


def _numbers_if_any(table: Table, column: int | None) -> list[float | None]:
    """For a column that the times can do without. An epoch may be written `3/10`."""
    with suppress(ValueError):
        return table.numbers(column)
    return [
        float(match[1]) if (match := re.fullmatch(r"(\d+)( ?/ ?\d+)?", text)) else None for text in table.texts(column)
    ]


def _phase(text: str) -> Phase:
    if text.lower().startswith(("eval", "val", "test")):
        return "evaluation"
    return "warm-up" if text.lower().startswith("warm") else "train"


def _has_each_epoch_once(rows: list[Row]) -> bool:
    epochs = [row.epoch for row in rows if row.phase != "evaluation"]
    if not epochs or not all(epoch is not None and epoch.is_integer() for epoch in epochs):
        return False
    return 4 * sum(before == after for before, after in pairwise(epochs)) < max(1, len(epochs) - 1)


def _mostly_rise(groups: list[list[Row]]) -> bool:
    changes = [(b.items or 0) - (a.items or 0) for rows in groups for a, b in pairwise(rows)]
    rises = [change for change in changes if change > 0]
    is_even = 2 * len(rises) > len(changes) and 5 * rises.count(statistics.mode(rises)) >= 4 * len(rises)
    return len(rises) > 2 and (len(rises) == len(changes) or is_even)


def _check_items(table: Table, items: int, step: int | None, flags: Flags) -> None:
    """Counts that keep rising are not those of one step. A running total of items is ignored."""
    if table.headings[items] == "batch" and step is None and flags.step is None:
        raise Unclear(
            f"{table.shown(items)} is taken for the items in each step, but it keeps rising. "
            "If it numbers the steps, name it `step` or give --step.",
            Choice("it numbers the steps", {"step": table.argument(items)}),
        )


def _free_columns(table: Table, columns: _Columns, time: int) -> list[int]:
    used = {time, *columns.arms, *(column for column in vars(columns).values() if isinstance(column, int))}
    return [c for c in range(len(table.headings)) if c not in used and _could_be_setting(table, c)]


def _could_be_setting(table: Table, column: int) -> bool:
    """A column `T` of whole numbers is as often a sequence's length as a time."""
    if table.names[column] == "T":
        return all(map(str.isdecimal, filter(None, table.texts(column))))
    return headings.role(table.headings[column]) is None


def _swept_sizes(table: Table, columns: _Columns) -> list[int]:
    """The column of batch sizes, if it is one of settings: an epoch's last batch is smaller, but rare."""
    if columns.items is None or table.headings[columns.items] != "batch size" or columns.items in columns.arms:
        return []
    sizes = table.texts(columns.items)
    return [columns.items] if 3 * sizes.count(statistics.mode(sizes)) <= 2 * len(sizes) else []


def _check_no_counter(table: Table, free: list[int], times: Times, flags: Flags) -> None:
    """With no steps, each row would be taken for one."""
    counters = []
    for column in free:
        values = [value for value in _numbers_if_any(table, column) if value is not None]
        gaps = [after - before for before, after in pairwise(values)]
        is_counter = 2 * sum(gap > 1 for gap in gaps) > len(gaps) and 5 * sum(gap < 0 for gap in gaps) < len(gaps)
        if is_counter and all(value.is_integer() for value in values) and table.headings[column] != "seen":
            counters.append(column)
    if counters:
        counters = [c for c in counters if not set(table.headings[c].split()) & set(_ITEMS[:4])]
        counters.sort(key=lambda column: not _COUNTS_STEPS.search(table.headings[column]))
        # The times of a sweep over sizes rise as a running total does.
        is_certain = times.is_clock or flags.cumulative or flags.interval
        raise Unclear(
            f"{table.shown(times.column)} has to be divided by the steps between rows, "
            "and no heading is known to number them.",
            *(Choice(f"{table.shown(c)} numbers the steps", {"step": table.argument(c)}) for c in counters[:2]),
            Choice("each row is one step", {"step": ""}),
            *([] if is_certain else [Choice("each row has its own time", {"cumulative": False})]),
        )


def _check_whole_epochs(table: Table, epoch: int | None, groups: list[list[Row]]) -> None:
    if epoch is not None and any(row.epoch and not row.epoch.is_integer() for rows in groups for row in rows):
        raise Unclear(
            "its rows are parts of an epoch apart, and no heading is known to number the steps.",
            Choice("the time of an epoch will do", {"step": table.argument(epoch)}),
            Choice("each row is one step", {"step": ""}),
        )


def _note(table: Table, times: Times, kind: Kind, thing: str, step: int | None, rows: list[Row]) -> str:
    read = f"{table.shown(times.column)} was read {times.unit}"
    if kind == "each":
        read = f"{read}, as the time of one {thing}."
        if apart := span_in_doubt(table, times, rows, thing):
            return f"{read} If it is that of all {apart:g} between two rows, give --interval."
        return read
    rule = "as a running total. Its differences" if kind == "total" else "as the time since the row before. Its values"
    if step is None:
        return f"{read}, {rule} are each taken for one step, since no column numbers the steps."
    return (
        f"{read}, {rule} were divided by the differences of {table.shown(step)}, which gives the time of one {thing}."
    )


def _found(groups: dict[tuple[str, ...], list[Row]], kind: Kind, origin: LogOrigin) -> list[Found]:
    ranks: dict[tuple[str, ...], list[list[Row]]] = defaultdict(list)
    for key, rows in groups.items():
        ranks[key[:3]].append(rows)
    arms: dict[tuple[str, ...], Series] = defaultdict(lambda: Series(kind))
    for key, own in ranks.items():
        arms[key[:2]].add(max(own, key=lambda rows: statistics.median(row.seconds for row in rows)))
    if len(ranks) < len(groups):
        origin = noted(origin, "Its ranks take each step together, so only the slowest is counted.")
    return [one for (workload, arm), own in arms.items() for one in own.found(workload or "steps", origin, arm or None)]
