"""How Fairstep prints: tables, colours, and text that stays text."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fairstep.report.formats import printable

STYLES = {"fail": "red", "unfair": "red", "warn": "yellow", "unknown": "yellow", "skipped": "dim"}
_WIDTH_OF_A_FILE = 160


def new_console() -> Console:
    """A terminal's lines are broken between words. A file's are left whole, for grep."""
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _WIDTH_OF_A_FILE
    return console


def say(console: Console, *parts: str | Text) -> None:
    line = Text.assemble(*(part if isinstance(part, Text) else text(part) for part in parts))
    console.print(line, soft_wrap=not console.is_terminal)


def new_table(headings: Sequence[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in headings:
        table.add_column(text(heading), overflow="fold")
    return table


def text(words: str, style: str | None = None) -> Text:
    return Text(printable(words), style=style or STYLES.get(words, ""))
