"""A table of text, and the numbers, times and labels in its columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from fairstep.errors import suggest
from fairstep.imports.flags import quoted
from fairstep.imports.tabular import clocks, headings, numbers

_ROWS_FOR_LOCALE = 200


@dataclass(frozen=True)
class Table:
    names: list[str]
    """The headings as they were written."""
    rows: list[list[str]]
    lines: list[int]
    separator: str = ","

    @cached_property
    def headings(self) -> list[str]:
        return list(map(headings.words, self.names))

    def named(self, name: str, flag: str) -> int:
        """The column that the user means by its heading, its heading's words, or its place."""
        for given, known in ((name, self.names), (headings.words(name), self.headings)):
            if known.count(given) == 1:
                return known.index(given)
        if name in map(str, range(1, len(self.names) + 1)):
            return int(name) - 1
        if name in self.names:
            raise ValueError(f"{flag}: two columns are headed {quoted(name)}. Give its place, counting from 1.")
        shown = [quoted(known)[1:-1] for known in self.names if known]
        raise ValueError(f"{flag}: it has no column {quoted(name)}. {suggest(name, shown)}")

    def argument(self, column: int) -> str:
        """What names it in a command."""
        name = self.names[column]
        return name if name and name.isprintable() and self.names.count(name) == 1 else str(column + 1)

    def shown(self, column: int) -> str:
        return quoted(self.names[column]) if self.names[column] else f"column {column + 1}"

    def find(self, *names: str) -> int | None:
        found = next((name for name in names if name in self.headings), None)
        if found and self.headings.count(found) > 1:
            raise ValueError(f"two columns are headed '{found}'. Rename the one that is not meant.")
        return self.headings.index(found) if found else None

    def texts(self, column: int | None) -> list[str]:
        return [row[column] if column is not None and column < len(row) else "" for row in self.rows]

    def labels(self, column: int | None) -> list[str]:
        """Those that differ only as typing slips do, such as `MKL` and `mkl`, all take the commonest spelling."""
        texts, spellings = self.texts(column), dict[str, str]()
        usual = {text: spellings.setdefault(_folded(text), text) for text, _ in Counter(texts).most_common()}
        return [usual[text] for text in texts]

    def numbers(self, column: int | None) -> list[float | None]:
        return self._read(column, {})[0]

    def counts(self, column: int | None) -> list[float | None]:
        """4096, `4,096` and `4.096k` are all the same."""
        values, suffixes = self._read(column, numbers.MULTIPLES, whole=True)
        return [value and value * numbers.MULTIPLES.get(s, 1) for value, s in zip(values, suffixes, strict=True)]

    def times(self, column: int) -> tuple[list[float | None], list[str]]:
        """Each cell's number, and its unit: its own, that of the heading, or none."""
        usual = headings.unit(self.headings[column])
        if usual == "min" and self.headings[column].removesuffix("min") + "max" in self.headings:
            usual = ""
        if colons := re.search(r"\b(hh mm|mm ss)$", self.headings[column]):
            usual = "min" if colons[1] == "hh mm" else "s"
        values, units = self._read(column, numbers.SECONDS_IN_CELLS)
        return values, [unit or usual for unit in units]

    def _read(
        self, column: int | None, suffixes: Mapping[str, float], whole: bool = False
    ) -> tuple[list[float | None], list[str]]:
        if column is None:
            return [None] * len(self.rows), [""] * len(self.rows)
        heading, texts = self.shown(column), self.texts(column)
        cells = [numbers.split_suffix(numbers.tidy(text), suffixes) for text in texts]
        # In `4.096k` the mark is surely a decimal one.
        point = self._point([f"{number}0" if whole and suffix else number for number, suffix in cells], heading, whole)
        values: list[float | None] = []
        units = []
        for line, text, (number, suffix) in zip(self.lines, texts, cells, strict=True):
            try:
                value = None if number in numbers.EMPTY else numbers.parse(number, point)
            except ValueError:
                if suffixes is not numbers.SECONDS_IN_CELLS or (time := clocks.read(text)) is None:
                    nor = ", nor a date written as 2025-01-31 10:00:00" if re.search(r"\d{4} +\d+:", text) else ""
                    raise ValueError(f"line {line}: {quoted(text)} under {heading} is not a number{nor}.") from None
                value, suffix = time
            values.append(value)
            units.append(suffix)
        return values, units

    def _point(self, cells: list[str], heading: str, whole: bool) -> str:
        """Where a column leaves it open, as with `1,234`, the others may show it."""
        marked = [cell for cell in dict.fromkeys(cells) if ("." in cell or "," in cell) and _is_numeral(cell)]
        marks = numbers.decimal_marks(marked)
        if len(marks) > 1:
            raise ValueError(f"the numbers under {heading} have both decimal points and decimal commas.")
        doubtful = {mark: cell for cell in marked for mark in ".," if mark in cell}
        if marks or not doubtful:
            return marks.pop() if marks else "."
        if set(doubtful) == {"."} and self.separator == ",":
            return "."
        others = (numbers.tidy(cell) for row in self.rows[:_ROWS_FOR_LOCALE] for cell in row)
        if len(marks := numbers.decimal_marks(filter(_is_numeral, others))) == 1:
            return marks.pop()
        if len(doubtful) == 1:
            if self.separator != ";" and ("." in doubtful or whole):
                return "."
            if self.separator == ";" and not whole:
                return next(iter(doubtful))
        mark, cell = doubtful.popitem()
        name = "comma" if mark == "," else "point"
        raise ValueError(
            f"'{cell}' under {heading} could have a decimal {name}, or one for thousands. "
            "Write it with nothing between the thousands, and any decimals after a point."
        )


def _folded(label: str) -> str:
    plain = re.sub(r"\x1b\[[\d;]*m|\x00", "", unicodedata.normalize("NFKC", label))
    return " ".join(plain.casefold().rstrip(".").split())


def _is_numeral(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", cell))
