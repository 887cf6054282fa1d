"""Markdown in which a user's text stays text."""

import re
from collections.abc import Collection, Sequence

from fairstep.report.formats import printable


def escaped(text: object) -> str:
    """On one line, and inert as markup, HTML, mathematics, a site generator's template or a mention of someone."""
    line = re.sub(r"(?<!\w)@(?=\w)", "@\u200b", " ".join(printable(str(text)).split()))
    return re.sub(r"([\\|<>\[\]{}*_`&~$#])", r"\\\1", line)


def markdown_table(headings: Sequence[str], rows: Sequence[Sequence[object]], right: Collection[str] = ()) -> str:
    rule = ["---:" if heading in right else "---" for heading in headings]
    lines = [map(escaped, headings), rule, *(["" if cell is None else escaped(cell) for cell in row] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
