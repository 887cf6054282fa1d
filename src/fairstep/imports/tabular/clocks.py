"""Times that are not plain numbers: dates, and lengths such as 1:02:03 or 2m 3s."""

import re
from datetime import UTC, datetime

DATE = r"\d{4}[-/]\d\d[-/]\d\d[ T_]\d\d:\d\d:\d\d(?:[.,]\d+)?"
COLONS = r"(?:\d+ days?,? )?\d+(?::\d\d){1,2}(?:\.\d+)?"
LETTERS = r"(?:\d+ ?h[ :]*)?\d+ ?m(?:in)?[ :]*\d+(?:\.\d+)? ?s(?:\.\d+)?"
IS_DATE = "date"
"""In place of a unit."""
_DATE, _COLONS, _LETTERS = map(re.compile, (DATE, COLONS, LETTERS))


def read(cell: str) -> tuple[float, str] | None:
    """Its number and unit. 12:30 has none, since it could end in minutes or in seconds."""
    if _DATE.match(cell):
        try:
            moment = datetime.fromisoformat(cell.replace("/", "-").replace(" UTC", "Z"))
        except ValueError:
            return None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), IS_DATE
    if not (_COLONS.fullmatch(cell) or _LETTERS.fullmatch(cell)):
        return None
    fields = [float(field) for field in re.findall(r"[\d.]+", cell.replace("s.", "."))]
    seconds = sum(field * scale for field, scale in zip(fields[::-1], (1, 60, 3600, 86400), strict=False))
    return seconds, "s" if len(fields) > 2 or "s" in cell else ""
