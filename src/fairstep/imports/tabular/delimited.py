"""Finds the table in a CSV file, whatever its separator and title rows."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise, zip_longest

from fairstep.imports.tabular import clocks, numbers
from fairstep.imports.tabular.cells import Table
from fairstep.imports.tabular.headings import role, words
from fairstep.imports.tabular.tables import check_processes

_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 30
_OPENING_ROWS = 200
_OPENING_CHARACTERS = 1_000_000
_COMMENT = re.compile(r"```|#(?!(N/A|[A-Z/0]+[!?])$)")  # But not a spreadsheet's error, such as #DIV/0!
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?[a-zμ]{0,12}")
_FIRST_CHECK = 2**15

_Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Head:
    line: int
    names: list[str]
    separator: str


def find_head(text: str, wanted: str | None) -> Head | None:
    """The first row that has numbers below it and names a time or the `wanted` column. Failing that, any such row.

    Rows of numbers alone have a head with no names.
    """

    def names_a_time(row: list[str]) -> bool:
        if wanted and words(wanted) in row:
            return True
        return any(role(heading) in ("step", "whole", "qualified") for heading in row)

    opening = {separator: _opening(text, separator) for separator in f"{_SEPARATORS} "}
    for separators in (_SEPARATORS, " "):
        for is_heading in (names_a_time, lambda row: len(row) > 1):
            heads = [_head(opening[separator], separator, is_heading) for separator in separators]
            if found := [head for head in heads if head]:
                return max(found, key=lambda head: len(head.names))
    bare = [Head(0, [""] * len(rows[0][1]), separator) for separator, rows in opening.items() if _are_numbers(rows)]
    return max(bare, key=lambda head: len(head.names)) if bare else None


def read_table(text: str, head: Head) -> Table:
    """A long table is checked each time that it has doubled, and may be refused before the rest is read."""
    separator = ";" if len(head.names) == 1 else head.separator  # In a sole column, any comma is within a number.
    headings = list(map(words, head.names))
    rows, lines = [], []
    try:
        for line, row in _rows(text, separator):
            if line <= head.line or _repeats(row, headings):
                continue
            if len(row) > len(headings):
                raise ValueError(
                    f"line {line} has more cells than there are headings. Put quotes around any with a comma."
                )
            rows.append(row)
            lines.append(line)
            if len(rows) >= _FIRST_CHECK and len(rows).bit_count() == 1:
                check_processes(Table(head.names, rows, lines, separator))
    except csv.Error as error:
        raise ValueError(f"after line {lines[-1] if lines else head.line}, a quote is never closed: {error}.") from None
    return Table(head.names, rows, lines, separator)


def _opening(text: str, separator: str) -> list[_Row]:
    try:
        return list(islice(_rows(text[:_OPENING_CHARACTERS], separator), _OPENING_ROWS))
    except csv.Error:
        return []


def _head(rows: list[_Row], separator: str, is_heading: Callable[[list[str]], bool]) -> Head | None:
    above: list[str] = []
    for place, ((line, row), (_, below)) in enumerate(pairwise(rows[: _MOST_TITLE_ROWS + 1])):
        named = [words(cell) for cell in row if cell and not _is_number(cell)]
        # A title may speak of time too, but has no numbers right below it.
        if not any(map(_is_number, row)) and any(map(_is_number, below)) and is_heading(named):
            body = [cells for _, cells in rows[place + 1 :]]
            if separator == " ":  # Any line of a console could pass for a row.
                body = [
                    cells for cells in body if len(cells) == len(row) and 2 * sum(map(_is_number, cells)) > len(row)
                ]
            if 2 * sum(any(map(_is_number, cells)) for cells in body) >= len(rows) - place - 1:
                has_units = _are_units(row, list(map(words, above)), is_heading)
                return Head(line, _with_units(above, row) if has_units else row, separator)
        above = row
    return None


def _are_numbers(rows: list[_Row]) -> bool:
    return len({len(row) for _, row in rows}) == 1 and all(_is_number(cell) for _, row in rows for cell in row)


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(numbers.tidy(cell)) or clocks.read(cell))


def _are_units(cells: list[str], above: list[str], is_heading: Callable[[list[str]], bool]) -> bool:
    """Whether they only give the units of the headings above them."""
    row = list(map(words, cells))
    has_unit = any(words in numbers.SECONDS for words in row)
    # Otherwise they may be the headings, under a title that has a separator in it.
    is_marked = all(not cell or cell[0] in "([" for cell in cells) or any(
        words in numbers.SECONDS and is_heading([name]) for name, words in zip(above, row, strict=False)
    )
    return has_unit and is_marked and len(above) >= max(2, len(row)) and is_heading(above)


def _with_units(names: list[str], units: list[str]) -> list[str]:
    pairs = zip_longest(names, map(words, units))
    return [f"{name} {unit}" if unit in numbers.SECONDS else name for name, unit in pairs]


def _rows(text: str, separator: str) -> Iterator[_Row]:
    reader = csv.reader((line[0] for line in re.finditer(r".*\n|.+", text)), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        row = [cell.strip() for cell in cells]
        while row and not row[-1]:
            row.pop()
        if any(cell.strip("-–—=: ") for cell in row) and not _COMMENT.match(row[0]):
            yield reader.line_num, row


def _repeats(row: list[str], headings: list[str]) -> bool:
    """As where two files were joined."""
    return len(row) == len(headings) and all(
        words(cell) == heading for cell, heading in zip(row, headings, strict=True)
    )
