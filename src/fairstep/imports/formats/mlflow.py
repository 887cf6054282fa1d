"""MLflow: the CSV file of a chart, a run's history or a list of runs, or a metric's own file under mlruns."""

import re

from fairstep.imports import trackers
from fairstep.imports.flags import NO_FLAGS
from fairstep.imports.found import Found
from fairstep.imports.log import Log

NAME = "MLflow"
_STORED = r"^(\d{13}) (\S+) (\d+)(?: \S+ \S+)?$"


def read(log: Log) -> list[Found] | None:
    if re.match(_STORED, log.text, re.MULTILINE):
        points = [trackers.Point(line, "", log.name, m[3], m[1], m[2]) for line, m in log.matches(_STORED)]
        return trackers.read_points(points, log.flags, "timestamp", "ms")
    if log.has_columns("Start Time", "Duration", "Run ID", "Status") and log.flags == NO_FLAGS:
        return trackers.read_runs(log.table, "Duration", None, "status")
    names = set(log.names)
    if not {"step", "timestamp", "value"} <= names or not names & {"key", "Run ID"}:
        return None
    table = log.table
    arms = table.texts(table.find("run id", "run uuid"))
    if len(set(titles := table.texts(table.find("run", "group")))) >= len(set(arms)):
        arms = titles
    columns = (table.texts(table.find(*known)) for known in (("key", "metric"), ("step",), ("timestamp",), ("value",)))
    points = [trackers.Point(*cells) for cells in zip(table.lines, arms, *columns, strict=True)]
    return trackers.read_points(points, log.flags, "timestamp", "ms")
