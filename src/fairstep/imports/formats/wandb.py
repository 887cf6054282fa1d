"""Weights & Biases: a run's history, a list of runs, or a chart, which has three columns for each run and metric."""

from dataclasses import replace

from fairstep.imports import trackers
from fairstep.imports.flags import NO_FLAGS
from fairstep.imports.found import Found
from fairstep.imports.log import Log
from fairstep.imports.tabular import headings, tables
from fairstep.imports.tabular.cells import Table

NAME = "W&B"
_CLOCKS = ("_timestamp", "_runtime", "Relative Time (Process)", "Relative Time (Wall)")
_OWN_STEP = "W&B's own step counts the calls of `wandb.log`, unless the script gave it one."


def read(log: Log) -> list[Found] | None:
    flags = log.flags
    if log.has_columns("Name", "State", "Created", "Runtime") and flags == NO_FLAGS:
        return trackers.read_runs(log.table, "Runtime", "s", "state")
    if any(name.endswith("__MIN") and name.removesuffix("__MIN") in log.names for name in log.names):
        table = _by_run(log.table)
        # The user may name a column as the file has it, and means that metric of every run.
        flags = replace(flags, time=flags.time and flags.time.rpartition(" - ")[2], arm=("arm", ""))
    elif "_step" in log.names and set(_CLOCKS) & set(log.names):
        table = log.table
    else:
        return None
    if len(table.rows) == 1:
        raise ValueError("it holds no timings, only W&B's last values. Export the run's history.")
    theirs = [name for known in headings.STEP_COLUMNS for name in table.names if headings.words(name) == known]
    step = min(theirs, key=lambda name: name in ("_step", "Step"), default=None)
    if "_step" in table.names and (flags.step or step) != "_step":
        table = replace(table, names=["_calls" if name == "_step" else name for name in table.names])
    if (clock := next((name for name in _CLOCKS if name in table.names), None)) is None:
        return tables.read(table, flags, log.names)
    found = tables.read_with_clock(table, flags, clock, "s", step)
    note = _OWN_STEP if (flags.step or step) in ("_step", "Step") else None
    return [one.noted(note) for one in found]


def _by_run(chart: Table) -> Table:
    """With a row for each run at each place along the chart. The least and greatest values are left out."""
    by_run: dict[str, dict[str, int]] = {}
    for column, name in enumerate(chart.names[1:], 1):
        if not name.endswith(("__MIN", "__MAX")):
            run, _, metric = name.rpartition(" - ")
            by_run.setdefault(run, {})[metric] = column
    metrics = list(dict.fromkeys(metric for own in by_run.values() for metric in own))
    rows, lines = [], []
    for run, own in by_run.items():
        columns = [chart.texts(own.get(metric)) for metric in metrics]
        for line, place, *cells in zip(chart.lines, chart.texts(0), *columns, strict=True):
            if any(cells):
                rows.append([run, place, *cells])
                lines.append(line)
    return Table(["arm", chart.names[0], *metrics], rows, lines, chart.separator)
