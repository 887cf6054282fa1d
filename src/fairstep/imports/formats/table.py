"""A CSV file of no known writer, as a script writes it or a spreadsheet saves it."""

from fairstep.imports.found import Found
from fairstep.imports.log import Log
from fairstep.imports.tabular import tables

NAME = "CSV"
ORDER = 1  # A known writer's table would pass for this too.


def read(log: Log) -> list[Found] | None:
    if log.is_json or not log.names or log.is_console or not log.table.rows:
        return None
    return tables.read(log.table, log.flags)
