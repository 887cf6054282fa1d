"""A table in a CSV file, whatever its separator, title rows and way of writing numbers."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass

SECONDS = {
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("us", "µs", "μs", "microseconds"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "minutes"), 60.0),
}
_EMPTY = {"", "-", "–", "na", "n/a", "null", "none", "#n/a"}
_MOST_TITLE_ROWS = 30


@dataclass(frozen=True)
class Table:
    headings: list[str]
    """As lower-case words: `Step-Time (ms)` is `step time ms`."""
    rows: list[list[str]]
    lines: list[int]
    separator: str

    def find(self, *names: str) -> int | None:
        return next((self.headings.index(name) for name in names if name in self.headings), None)

    def texts(self, column: int | None) -> list[str]:
        return [row[column] if column is not None and column < len(row) else "" for row in self.rows]

    def numbers(self, column: int | None) -> list[float | None]:
        return [None] * len(self.rows) if column is None else self._parsed(self.texts(column), self.headings[column])

    def seconds(self, column: int, given: str | None) -> list[float | None]:
        """A unit may stand in a cell, in the heading, or on the command line."""
        heading = self.headings[column]
        usual = next((word for word in heading.split()[::-1] if word in SECONDS), given)
        cells = [re.fullmatch(rf"(?is)(.*?)\s*({'|'.join(SECONDS)})?", cell) for cell in self.texts(column)]
        values = self._parsed([cell[1] for cell in cells if cell], heading)
        units = [(cell[2] or usual or "").lower() for cell in cells if cell]
        if any(value is not None and not unit for value, unit in zip(values, units, strict=True)):
            raise ValueError(f"'{heading}' has no unit. Add one, as in `step_ms`, or give --unit ms or --unit s.")
        return [value if value is None else value * SECONDS[unit] for value, unit in zip(values, units, strict=True)]

    def _parsed(self, cells: list[str], heading: str) -> list[float | None]:
        cells = [re.sub(r"[\s'’_]", "", cell).replace("−", "-") for cell in cells]
        point = self._decimal_mark(cells, heading)
        values: list[float | None] = []
        for line, cell in zip(self.lines, cells, strict=True):
            plain = cell.replace("." if point == "," else ",", "").replace(",", ".")
            try:
                values.append(None if cell.lower() in _EMPTY else float(plain))
            except ValueError:
                raise ValueError(f"line {line}: '{cell}' under '{heading}' is not a number.") from None
        return values

    def _decimal_mark(self, cells: list[str], heading: str) -> str:
        """A mark is a decimal one if it is a number's last, and does not part it into thousands."""
        marks = set()
        for cell in cells:
            if (found := re.findall(r"[.,]", cell)) and not re.fullmatch(r"-?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*", cell):
                marks.add(found[-1])
            elif len(found) > 1:
                marks.add("," if found[0] == "." else ".")
        if len(marks) > 1:
            raise ValueError(f"the numbers under '{heading}' have both decimal points and decimal commas.")
        if marks or not (doubtful := next((cell for cell in cells if "," in cell), None)):
            return marks.pop() if marks else "."
        if self.separator == ";":
            return ","
        raise ValueError(
            f"'{doubtful}' under '{heading}' could have a decimal comma, or one for thousands. Use a point."
        )


def read_table(text: str, is_heading: Callable[[list[str]], bool]) -> Table | None:
    """None if no row looks like the wanted headings, with numbers below it."""
    tables = [table for separator in ",;\t|" if (table := _split(text, separator, is_heading))]
    table = max(tables, key=lambda table: len(table.headings), default=None)
    if table and len(table.headings) == 1:  # Then any comma is within a number.
        return _split(text, ";", is_heading)
    if table and (
        long := [n for n, row in zip(table.lines, table.rows, strict=True) if len(row) > len(table.headings)]
    ):
        raise ValueError(f"line {long[0]} has more cells than there are headings. Put quotes around any with a comma.")
    return table


def _split(text: str, separator: str, is_heading: Callable[[list[str]], bool]) -> Table | None:
    reader, rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), []
    try:
        for cells in reader:
            row = [cell.strip() for cell in cells]
            while row and not row[-1]:
                row.pop()
            if row and not row[0].startswith("#"):
                rows.append((reader.line_num, row))
    except csv.Error:
        return None
    for place, (_, row) in enumerate(rows[: min(_MOST_TITLE_ROWS, len(rows) - 1)]):
        headings = list(map(_words, row))
        # A title may speak of time too, but has no numbers right below it.
        if is_heading(headings) and any(re.match(r"-?[.,]?\d", cell) for cell in rows[place + 1][1]):
            body = [(line, cells) for line, cells in rows[place + 1 :] if list(map(_words, cells)) != headings]
            return Table(headings, [cells for _, cells in body], [line for line, _ in body], separator)
    return None


def _words(heading: str) -> str:
    parted = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", heading).replace("/", " per ")
    return " ".join(re.findall(r"[^\W_]+", parted.lower()))
