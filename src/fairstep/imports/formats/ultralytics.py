"""Ultralytics' results.csv. Its `time` is the seconds since training began or resumed, validation included."""

from fairstep.imports import tables
from fairstep.imports.found import Found
from fairstep.imports.log import Log

NAME = "Ultralytics"


def read(log: Log) -> list[Found] | None:
    first, others = log.names[:2], log.names[2:]
    if first != ["epoch", "time"] or not others or not others[0].startswith("train/") or not others[0].endswith("loss"):
        return None
    if not all(name.startswith(("train/", "val/", "metrics/", "lr/")) for name in others):
        return None
    return tables.read_with_clock(log.table, log.flags, "time", "s")
