"""A table in JSON, of no known writer."""

from fairstep.imports.found import Found
from fairstep.imports.log import Log
from fairstep.imports.tabular import tables

NAME = "JSON"
ORDER = 1  # A known writer's table would pass for this too.


def read(log: Log) -> list[Found] | None:
    return tables.read(log.table, log.flags) if log.is_json and log.table.rows and not log.is_console else None
