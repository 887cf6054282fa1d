"""summary.md: the first page's answer and its whole table, for a README or a pull request."""

import re

from fairstep.audit.results import Results
from fairstep.report.formats import duration, figure, price, ratio_figure, step_time
from fairstep.report.outputs.markdown import escaped, markdown_table
from fairstep.report.page import Page
from fairstep.report.text.answer import amount_of, chore_counts, counts_items
from fairstep.report.text.front import Front, Row

_TEXT = ("Workload", "Arm", "Fastest arm", "Against", "Verdict", "For", "Audit")


def summary_markdown(page: Page) -> str:
    front = Front(page.wording)
    blocks = [f"# {escaped(page.title)}"]
    blocks += [f"**{escaped(title)}:** {_prose(said.headline)}" for title, said in front.cards + front.lines]
    if front.rows:
        rows = [_cells(row, front, page.results) for row in front.rows]
        headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
        right = [heading for heading in headings if heading not in _TEXT]
        blocks.append(markdown_table(headings, [[row[key] for key in headings] for row in rows], right).rstrip())
        notes = []
        if any(m.ok and m.timing.step_ms.low for m in page.results.measurements):
            notes.append("Brackets hold 95% intervals.")
        if "Cost" in headings:
            notes.append("A cost is in the currency of its price.")
        if any("†" in str(row) for row in rows):
            notes.append("† A check failed: do not rely on this arm's figures.")
        if notes:
            blocks.append(" ".join(notes))
    if front.doubts:
        blocks += ["## What to distrust", "\n".join(f"- **{d.outcome}:** {_prose(d.text)}" for d in front.doubts)]
    return "\n\n".join([*blocks, "The evidence is in report.html and report.pdf."]) + "\n"


def _cells(row: Row, front: Front, results: Results) -> dict[str, object]:
    m, p, names = row.measurement, row.projection, front.names
    timing = m.timing if m and m.ok else None
    rate = timing and f"{figure(timing.items_per_s).value} {timing.unit}/s"
    audit = [f"{word}: {', '.join(rules)}" for word, rules in (("fail", row.failures), ("warn", row.warnings)) if rules]
    return {
        "Workload": row.workload,
        "Arm" if front.by_arm else "Fastest arm": m and names.arm(m) + (" †" if m.ok and m in results.unsound else ""),
        front.thing.capitalize(): timing and step_time(timing.step_ms),
        "Throughput": rate if m and timing and counts_items(m) else None,
        "Speedup": "withheld" if row.verdict == "unfair" else row.speedup and ratio_figure(row.speedup),
        "Against": row.against and names.arm(row.against),
        "Verdict": ", ".join([row.verdict, *row.remarks]),
        "Projected time": p and duration(p.seconds),
        "For": p
        and " and ".join(filter(None, [("one epoch, " if p.is_epoch else "") + amount_of(p), chore_counts(p)])),
        "Cost": p and p.cost and figure(p.cost),
        "Price an hour": price(p.price_per_hour) if p and p.price_per_hour is not None else None,
        "Audit": "; ".join(audit),
    }


def _prose(text: str) -> str:
    """Only what looks like the name of a rule or a key is kept as code."""
    parts = re.split(r"(`[\w -]+`)", text)
    # The dots keep the spaces at either end of a part.
    return "".join(part if index % 2 else escaped(f".{part}.")[1:-1] for index, part in enumerate(parts))
