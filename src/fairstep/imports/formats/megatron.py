"""Megatron's console log. Each line has the mean time of the iterations since the line before."""

import re

from fairstep.imports.found import Found
from fairstep.imports.log import Log
from fairstep.imports.series import Row, Series
from fairstep.imports.tabular.numbers import SECONDS, UNIT_NAMES
from fairstep.records.imported import LogOrigin

NAME = "Megatron"
_LINE = r"\biteration +(\d+)/ *\d+ \|.{0,300}? elapsed time per iteration \((ms|s)\): ([\d.]+) \|(.*)"


def read(log: Log) -> list[Found] | None:
    if not (lines := log.matches(_LINE, "elapsed time per iteration")):
        return None
    sizes = [_field("global batch size", match[4]) for _, match in lines]
    rows = [
        Row(line, float(match[3]) * SECONDS[match[2]], int(match[1]), None, size if all(sizes) else None, loss)
        for (line, match), size, loss in zip(lines, sizes, (_field("lm.loss", m[4]) for _, m in lines), strict=True)
    ]
    note = f"'elapsed time per iteration' was read in {UNIT_NAMES[SECONDS[lines[0][1][2]]]}, as the time of one step."
    origin = LogOrigin(timed="step", unit="samples" if all(sizes) else "steps", note=note)
    return Series(own_counter=True).add(rows).found(NAME, origin)


def _field(name: str, text: str) -> float | None:
    match = re.search(rf" {name}: +(\S+) \|", text)
    return float(match[1]) if match else None
