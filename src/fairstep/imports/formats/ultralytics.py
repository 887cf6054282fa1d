"""Ultralytics' results.csv. Its `time` is the seconds since training began or resumed, validation included."""

from fairstep.imports.found import Found
from fairstep.imports.log import Log
from fairstep.imports.tabular import tables

NAME = "Ultralytics"
_ITS_OWN = {"train/box_loss", "metrics/accuracy_top1", "lr/pg0"}
"""Many others have `epoch`, `time` and `train/loss`, and mean the time of one epoch."""


def read(log: Log) -> list[Found] | None:
    names = {name.lower(): name for name in log.names}
    if not {"epoch", "time"} <= set(names) or not _ITS_OWN & set(names):
        return None
    return tables.read_with_clock(log.table, log.flags, names["time"], "s")
