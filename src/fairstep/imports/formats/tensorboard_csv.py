"""One scalar, as TensorBoard's page downloads it."""

from fairstep.imports import trackers
from fairstep.imports.found import Found
from fairstep.imports.log import Log
from fairstep.imports.tabular import tables

NAME = "TensorBoard CSV"


def read(log: Log) -> list[Found] | None:
    if log.names != ["Wall time", "Step", "Value"]:
        return None
    found = tables.read_with_clock(log.table, log.flags, "Wall time", "s")
    return [one.noted(trackers.COUNTED) for one in found]
