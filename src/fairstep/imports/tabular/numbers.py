"""Numbers as a spreadsheet writes them, in any locale."""

import re
import unicodedata
from collections.abc import Iterable

SECONDS = {
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("us", "µs", "μs", "microseconds"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("hr", "hrs", "hour", "hours"), 3600.0),
}
SECONDS_IN_CELLS = SECONDS | {"m": 60.0, "h": 3600.0}
"""In a heading, these two are more often something else."""
UNIT_NAMES = {
    SECONDS[name]: name for name in ("nanoseconds", "microseconds", "milliseconds", "seconds", "minutes", "hours")
}
MULTIPLES = {"k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12}
EMPTY = {"", "-", "–", "—", "na", "n/a", "null", "none", "#n/a"}
_SPACING = re.compile(r"[\s'’_]")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")
_NUMBER = {
    point: re.compile(rf"[-+]?(\d{{1,3}}(\{other}\d{{2,3}})*\{other}\d{{3}}|\d*)(\{point}\d*)?(e[-+]?\d+)?")
    for point, other in (".,", ",.")
}


def tidy(cell: str) -> str:
    return _SPACING.sub("", unicodedata.normalize("NFKC", cell)).replace("−", "-").lower()


def split_suffix(cell: str, suffixes: Iterable[str]) -> tuple[str, str]:
    """Of a tidy cell: the number, and the unit after it, if any."""
    number = cell.rstrip("abcdefghijklmnopqrstuvwxyzµμ")
    return (number, cell[len(number) :]) if number and cell[len(number) :] in suffixes else (cell, "")


def decimal_marks(numbers: Iterable[str]) -> set[str]:
    """Those that they show. A mark is a decimal one if it is a number's last, and does not part it into thousands."""
    marks = set()
    for number in numbers:
        if (last := max(number.rfind("."), number.rfind(","))) >= 0:
            if number.count(mark := number[last]) > 1:
                marks.add("," if mark == "." else ".")
            elif not _GROUPED.fullmatch(number):
                marks.add(mark)
    return marks


def parse(number: str, point: str) -> float:
    """Raises ValueError, also for thousands that are not in threes."""
    other = "." if point == "," else ","
    if other in number and not _NUMBER[point].fullmatch(number):
        raise ValueError(number)
    return float(number.replace(other, "").replace(",", "."))
