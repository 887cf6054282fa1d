"""A CSV file of no known writer, as a script writes it or a spreadsheet saves it."""

from fairstep.imports import tables
from fairstep.imports.found import Found
from fairstep.imports.log import Log

NAME = "CSV"


def read(log: Log) -> list[Found] | None:
    return tables.read(log.table, log.flags) if not log.is_json and log.table.rows else None
