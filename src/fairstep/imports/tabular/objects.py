"""Finds the table in JSON: a list of objects, an object of lists, or an object on each line."""

from typing import Any

from pydantic_core import from_json

from fairstep import limits
from fairstep.imports.found import require_few
from fairstep.imports.tabular.cells import Table

_DEEPEST = 3


def parsed(text: str) -> Any:
    """None if it is not JSON."""
    try:
        return from_json(text)
    except ValueError:
        return None


def fault(text: str) -> str | None:
    try:
        from_json(text)
    except ValueError as error:
        return str(error)
    return None


def json_table(text: str, whole: Any) -> Table:
    """`whole` is all of `text`, parsed."""
    if whole is None:
        numbered = [(line, parsed(row)) for line, row in enumerate(text.split("\n"), 1) if row.startswith("{")]
    else:
        numbered = list(enumerate(_records(whole, _DEEPEST) or [whole], 1))
    records = {line: _flat(record, "", _DEEPEST) for line, record in numbered if isinstance(record, dict)}
    if not (names := list(dict.fromkeys(name for record in records.values() for name in record))):
        return Table([], [], [])
    require_few(len(names) * len(records), limits.IMPORT_CELLS, "cells")
    return Table(names, [[record.get(name, "") for name in names] for record in records.values()], list(records))


def _records(value: Any, depth: int) -> list[Any]:
    """The longest series of them."""
    if isinstance(value, list):
        return [record for record in value if isinstance(record, dict)]
    if not isinstance(value, dict) or not depth:
        return []
    lists = {name: one for name, one in value.items() if isinstance(one, list) and one and _is_cell(one[0])}
    length = max(map(len, lists.values()), default=0)
    columns = {name: one for name, one in lists.items() if len(one) == length}
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    return max([rows, *(_records(inner, depth - 1) for inner in value.values())], key=len)


def _flat(record: dict[str, Any], prefix: str, depth: int) -> dict[str, str]:
    cells: dict[str, str] = {}
    for name, value in record.items():
        if isinstance(value, dict) and depth:
            cells |= _flat(value, f"{prefix}{name}.", depth - 1)
        elif _is_cell(value):
            cells[prefix + name] = str(value)
    return cells


def _is_cell(value: Any) -> bool:
    return isinstance(value, str | int | float)
