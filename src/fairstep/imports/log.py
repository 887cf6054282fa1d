"""A file as the formats see it. Each view of it is made once, and only if a format asks for it."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fairstep import limits
from fairstep.files import read_user_text
from fairstep.imports import hints
from fairstep.imports.flags import Flags
from fairstep.imports.found import require_few
from fairstep.imports.tabular import delimited, headings, objects
from fairstep.imports.tabular.cells import Table

_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[{\[\]]|\[[-\d\s.,]*\]\s*\Z)')
_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]|\x08+")


@dataclass(frozen=True)
class Log:
    file: Path
    name: str
    flags: Flags
    opening: str | None = None
    """If given, it stands for the file's text."""

    @cached_property
    def text(self) -> str:
        text = read_user_text(self.file) if self.opening is None else self.opening
        if (lines := text.count("\n")) > limits.IMPORT_LINES:
            raise ValueError(
                f"has {lines:,} lines, which is over the limit of {limits.IMPORT_LINES:,}. Import a part of it."
            )
        if _JSON.match(text):  # Counted before it is parsed, which takes many times a value's size.
            require_few(sum(map(text.count, ",[{")), limits.IMPORT_JSON_VALUES, "JSON values")
        return _COLOUR.sub("", text)

    @cached_property
    def is_json(self) -> bool:
        return bool(_JSON.match(self.text))

    @cached_property
    def json(self) -> dict[str, Any]:
        """Empty unless the whole file is one object."""
        return self._parsed if isinstance(self._parsed, dict) else {}

    @cached_property
    def names(self) -> list[str]:
        """The table's headings, found without reading the rest of a CSV file."""
        if self.is_json:
            return self.table.names
        return self._head.names if self._head else []

    def has_columns(self, *names: str) -> bool:
        """By the words of their headings, however those are written."""
        return set(map(headings.words, names)) <= set(map(headings.words, self.names))

    @cached_property
    def table(self) -> Table:
        """It has no columns if the file holds no table."""
        if self.is_json:
            return objects.json_table(self.text, self._parsed)
        return delimited.read_table(self.text, self._head) if self._head else Table([], [], [])

    @cached_property
    def is_console(self) -> bool:
        """Whether it has times in its lines, and only looks like a table or like JSON.

        Settings may be printed as JSON. Any line with a comma can pass for headings, and dates with one for rows.
        """
        if self.flags.time is not None or any(headings.role(headings.words(name)) for name in self.names):
            return False
        if self.is_json and not (objects.fault(self.text) or "").startswith("trailing characters"):
            return False
        return bool(hints.propose(self.text))

    def matches(self, pattern: str, clue: str = "") -> list[tuple[int, re.Match[str]]]:
        """Each with the number of its line. `clue` is text that every match holds, and is far quicker to look for."""
        if clue not in self.text:
            return []
        found, line, place = [], 1, 0
        for match in re.finditer(pattern, self.text, re.MULTILINE):
            line, place = line + self.text.count("\n", place, match.start()), match.start()
            found.append((line, match))
        return found

    @cached_property
    def _parsed(self) -> Any:
        return objects.parsed(self.text) if self.is_json else None

    @cached_property
    def _head(self) -> delimited.Head | None:
        return delimited.find_head(self.text, self.flags.time)
