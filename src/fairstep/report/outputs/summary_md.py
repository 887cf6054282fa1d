"""summary.md: the first page's answer and its whole table, for a README or a pull request."""

import re

from fairstep.report.answers.front import Front
from fairstep.report.answers.wording import Statement
from fairstep.report.formats import printable, sentences
from fairstep.report.outputs.markdown import escaped, markdown_table
from fairstep.report.page import Page


def summary_markdown(page: Page) -> str:
    front = Front(page.wording)
    blocks = [f"# {escaped(page.title)}"]
    for title, said in front.cards:
        blocks += [f"## {escaped(title)}"] if front.has_titles else []
        blocks += _card(said)
    blocks += [f"**{escaped(title)}:** {_prose(said.headline)}" for title, said in front.lines]
    if front.rows:
        blocks += _table(front)
    blocks += [f"**{escaped(front.trained_heading)}.** {_prose(text)}" for text in front.trained]
    if front.cautions:
        blocks += ["## Keep in mind", "\n".join(f"- {_prose(str(caution))}" for caution in front.cautions)]
    return (
        "\n\n".join(
            [
                *blocks,
                sentences(front.reach, f"{escaped(front.byline)}.", "The evidence is in report.html and report.pdf."),
            ]
        )
        + "\n"
    )


def _card(said: Statement) -> list[str]:
    blocks = [f"**{_prose(said.headline)}**", _prose(said.paragraph)]
    blocks.append("\n".join(f"- **{heading}.** {_prose(text)}" for heading, text in said.explanations))
    if code := said.code or said.printed:
        fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", code))])
        blocks.append(f"{fence}\n{printable(code)}\n{fence}")
    return [block for block in blocks if block]


def _table(front: Front) -> list[str]:
    headings = [column.heading for column in front.columns]
    rows = [[str(column.cell(row)) for column in front.columns] for row in front.rows]
    if front.is_grouped:
        headings = ["Workload", *headings]
        rows = [[row.workload, *cells] for row, cells in zip(front.rows, rows, strict=True)]
    right = [column.heading for column in front.columns if column.is_number]
    brackets = ["Brackets hold 95% intervals."] if front.has_intervals else []
    notes = _prose(" ".join([*brackets, *front.speed_notes, *front.projection_notes]))
    return [block for block in (markdown_table(headings, rows, right).rstrip(), notes) if block]


def _prose(text: str) -> str:
    """What stands in backticks is kept as code, unless a site generator could take it for a template or a tag."""
    parts = re.split(r"`([^`]+)`", " ".join(printable(text).split()))
    # The dots keep the spaces at either end of a part.
    return "".join(
        f"`{part}`" if index % 2 and not re.search(r"\{[{%#]|[<>]", part) else escaped(f".{part}.")[1:-1]
        for index, part in enumerate(parts)
    )
