"""Makes a table of the lines that match --pattern."""

import re

import regex

from fairstep import limits
from fairstep.imports.found import Found, require_few
from fairstep.imports.log import Log
from fairstep.imports.tabular import tables
from fairstep.imports.tabular.cells import Table

NAME = "lines that match --pattern"
_EXAMPLE = r"as in 'step (?P<step>\d+).* took (?P<time>[\d.]+ ?ms)'"
_UNIT = re.compile(r" ?(ns|us|µs|μs|ms|s|secs?|seconds|m|mins?|minutes|h|hours)\b")
_RATE = re.compile(r" ?[A-Za-z]* ?(/ ?| per )(s|sec|second)\b(?![:=])")


def read(log: Log) -> list[Found]:
    pattern = _compiled(log.flags.pattern or "")
    names = sorted(pattern.groupindex, key=pattern.groupindex.__getitem__) or ["time"]
    groups = [pattern.groupindex.get(name, 1) for name in names]
    rows, lines = [], []
    for line, text in enumerate(log.text.split("\n"), 1):
        try:
            match = pattern.search(text, timeout=limits.IMPORT_PATTERN_SECONDS)
        except TimeoutError:
            raise ValueError(
                f"line {line}: --pattern is over the limit of {limits.IMPORT_PATTERN_SECONDS} s for one line. "
                "Take out any repeat within a repeat, such as `(.*)*`."
            ) from None
        if match:
            cells = [(match[group] or "").strip() for group in groups]
            if "time" in names and cells[place := names.index("time")]:
                cells[place] = _with_unit(cells[place], text[match.end(groups[place]) :], line)
            rows.append(cells)
            lines.append(line)
            require_few(len(rows) * len(names), limits.IMPORT_CELLS, "cells")
    if not rows:
        raise ValueError("--pattern matches none of its lines.")
    found = tables.read(Table(names, rows, lines), log.flags)
    return [one.noted(f"Lines that match --pattern: {len(rows):,}.") for one in found]


def _compiled(text: str) -> "regex.Pattern[str]":
    try:
        pattern = regex.compile(text)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"--pattern is not a regular expression: {error}.") from None
    if not pattern.groupindex and pattern.groups != 1:
        raise ValueError(f"--pattern has to mark the time with a group of that name, {_EXAMPLE}.")
    return pattern


def _with_unit(cell: str, after: str, line: int) -> str:
    """The line may give it just after the group."""
    if not cell[-1].isdigit():
        return cell
    if _RATE.match(after):
        raise ValueError(
            f"line {line}: what --pattern takes for the time is a rate, which Fairstep does not convert to a time."
        )
    return cell + unit[0] if (unit := _UNIT.match(after)) and ":" not in cell else cell
