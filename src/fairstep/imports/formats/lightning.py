"""The metrics.csv of Lightning's CSVLogger, which has a clock only if a ThroughputMonitor logged to it."""

from fairstep.imports.found import Found
from fairstep.imports.log import Log
from fairstep.imports.tabular import tables

NAME = "Lightning"


def read(log: Log) -> list[Found] | None:
    for prefix in ("train/", ""):
        if {"step", f"{prefix}time", f"{prefix}batches", f"{prefix}samples"} <= set(log.names):
            return tables.read_with_clock(log.table, log.flags, f"{prefix}time", "s", "step")
    return None
