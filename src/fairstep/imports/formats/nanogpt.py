"""nanoGPT's console log. Each line has the time of one iteration, which holds any evaluation just before it."""

import re

from fairstep.imports.found import Found, noted
from fairstep.imports.log import Log
from fairstep.imports.series import Phase, Row, Series
from fairstep.records.imported import LogOrigin

NAME = "nanoGPT"
_NOTE = "'time' was read in milliseconds, as the time of one step."
_LINE = r"\biter (\d+): loss ([^\s,]+)(?:[ ,].{0,120}?(?=, time [\d.]+ms, mfu ))?, time ([\d.]+)ms"
"""A fork may print more after the loss, and is then known by `mfu`."""
_SAMPLED = (
    "It logs only some iterations. "
    "On a GPU it waits for the device only in those, so they include time from the others."
)


def read(log: Log) -> list[Found] | None:
    if not (lines := log.matches(_LINE, ", time ")):
        return None
    evaluated = set(re.findall(r"\bstep (\d+): train loss", log.text))
    tokens = re.search(r"tokens per iteration will be: ([\d,]+)", log.text)
    items = float(tokens[1].replace(",", "")) if tokens else None
    rows: list[Row] = []
    for line, match in lines:
        step, is_first = int(match[1]), not rows or int(match[1]) < (rows[-1].step or 0)
        phase: Phase = "evaluation" if match[1] in evaluated else "warm-up" if is_first else "train"
        rows.append(Row(line, float(match[3]) / 1e3, step, items=items, loss=float(match[2]), phase=phase))
    origin = LogOrigin(timed="step", unit="tokens" if tokens else "steps", note=_NOTE)
    if len(lines) > 1 and int(lines[1][1][1]) - int(lines[0][1][1]) > 1:
        origin = noted(origin, _SAMPLED)
    return Series(own_counter=True, finds_warmup=False).add(rows).found(NAME, origin)
