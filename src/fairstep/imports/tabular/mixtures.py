"""Refuses rows that are of several arms, before they can be averaged as one."""

import statistics
from collections import Counter, defaultdict
from itertools import pairwise

from fairstep.imports.flags import Choice, Flags, Unclear
from fairstep.imports.series import DIFFERENT, Row, goes_back, is_same_step
from fairstep.imports.tabular import clocks
from fairstep.imports.tabular.cells import Table

_MOST_LABELS = 30
_FEWEST, _APART = 3, 1.02
_METRIC = {"metric", "key", "tag", "variable"}


def check_unmixed(table: Table, groups: list[list[Row]], free: list[int], arms: list[int], flags: Flags) -> None:
    """`free` are the columns that nothing else is read from, and `arms` those that already name arms."""
    if "" in flags.arm:
        return
    groups = [[row for row in rows if row.phase == "train"] for rows in groups]
    breaks = [line for rows in groups for line in _breaks(rows)]
    for column in sorted(free, key=lambda column: _is_numeric(table.texts(column))):
        if table.headings[column] in _METRIC or not 1 < len(set(table.texts(column))) <= _MOST_LABELS:
            continue
        labels = dict(zip(table.lines, table.labels(column), strict=True))
        parted = [_by_label(rows, labels) for rows in groups]
        if any("" in parts for parts in parted):
            continue
        if breaks and _explains(parted, groups, len(breaks)):
            cause = (
                f"line {breaks[0]}: the steps begin again or repeat, and {table.shown(column)} tells the rows apart."
            )
        elif any(_differ(parts, rows) for parts, rows in zip(parted, groups, strict=True)):
            cause = f"its times differ with {table.shown(column)}."
        else:
            continue
        raise Unclear(
            f"{cause} Name that column `arm` or `run`, or give --arm.",
            Choice(f"each {table.shown(column)} is an arm", {"arm": tuple(map(table.argument, [*arms, column]))}),
            Choice("its rows are to be taken together", {"arm": (*map(table.argument, arms), "")}),
        )


def check_unrepeated(table: Table, groups: list[list[Row]], step: int) -> None:
    """Of rows that each have their own time."""
    for rows in groups:
        for before, row in pairwise(row for row in rows if row.phase == "train"):
            if is_same_step(before, row) and before.seconds != row.seconds:
                raise Unclear(
                    f"line {row.line}: {table.shown(step)} repeats, with another time.",
                    Choice("each row is a step of its own", {"step": ""}),
                )


def _breaks(rows: list[Row]) -> list[int]:
    """The lines at which the steps do not go on."""
    return [row.line for before, row in pairwise(rows) if goes_back(before, row) or is_same_step(before, row)]


def _by_label(rows: list[Row], labels: dict[int, str]) -> dict[str, list[Row]]:
    parts = defaultdict(list)
    for row in rows:
        parts[labels[row.line]].append(row)
    return parts


def _explains(parted: list[dict[str, list[Row]]], groups: list[list[Row]], breaks: int) -> bool:
    """A measured value could part the rows as well, but into more pieces than a step has rows."""
    copies = max((max(Counter((row.epoch, row.step) for row in rows).values()) for rows in groups if rows), default=0)
    left = sum(len(_breaks(rows)) for parts in parted for rows in parts.values())
    return left < breaks and max(map(len, parted)) <= copies


def _differ(parts: dict[str, list[Row]], rows: list[Row]) -> bool:
    if len(parts) < 2 or any(map(clocks.read, parts)) or any(row.clock == row.seconds for row in rows[:1]):
        return False
    is_numbered = any(row.step is not None or row.epoch is not None for row in rows)
    if _is_numeric(list(parts)):
        if is_numbered or not all(map(str.isdecimal, parts)) or _counts_rows(list(parts), len(rows)):
            return False
    elif is_numbered and min(map(len, parts.values())) < 3:
        return False
    medians = [statistics.median(row.seconds for row in part) for part in parts.values()]
    return max(medians) > DIFFERENT * min(medians) or _lie_apart(list(parts.values()))


def _lie_apart(parts: list[list[Row]]) -> bool:
    """Whether the middle halves of two parts' times do not meet, as they would for a label that means nothing."""
    quartiles = [statistics.quantiles(row.seconds for row in part) for part in parts if len(part) >= _FEWEST]
    return bool(quartiles) and max(low for low, _, _ in quartiles) > _APART * min(high for _, _, high in quartiles)


def _counts_rows(labels: list[str], rows: int) -> bool:
    return len(labels) == rows and len({int(after) - int(before) for before, after in pairwise(labels)}) == 1


def _is_numeric(texts: list[str]) -> bool:
    return all(text.lstrip("+-.")[:1].isdigit() and text[-1].isdigit() for text in texts if text)
