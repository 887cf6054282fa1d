"""Reads a tracker's list of runs, which has a whole job on each row."""

from fairstep import limits
from fairstep.imports.found import Found, noted, require_few
from fairstep.imports.tabular.cells import Table
from fairstep.imports.tabular.headings import words
from fairstep.imports.tabular.times import read_times
from fairstep.records.imported import LogOrigin, Process


def read(table: Table, time: str, unit: str | None, state: str) -> list[Found]:
    """Each run that finished is an arm, since runs are seldom of one configuration."""
    require_few(len(table.rows), limits.IMPORT_ARMS, "arms")
    times = read_times(table, column := table.named(time, "--time"), unit)
    if times.unit is None or times.is_clock:
        raise ValueError(f"{table.shown(column)} has to give a length of time and its unit, as in `2.5min`.")
    rows = zip(table.texts(table.find("name")), table.texts(table.find(state)), times.values, strict=True)
    if not (finished := [(name, seconds) for name, ended, seconds in rows if words(ended) == "finished" and seconds]):
        raise ValueError("it holds no timings, since none of its runs finished.")
    source = LogOrigin(
        timed="job", unit="jobs", note=f"{table.shown(column)} was read {times.unit}, as the time of one job."
    )
    if unfinished := len(table.rows) - len(finished):
        source = noted(source, f"Runs that did not finish or have no time, and are left out: {unfinished:,}.")
    return [Found("job", source, [Process(seconds=[seconds])], name or None) for name, seconds in finished]
