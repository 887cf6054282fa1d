"""torchtitan's console log. Its lines hold only rates, but each is stamped with the time of day."""

import re

from fairstep.imports.found import Found
from fairstep.imports.log import Log
from fairstep.imports.series import Row, Series
from fairstep.imports.tabular import clocks
from fairstep.records.imported import LogOrigin

NAME = "torchtitan"
_NOTE = "Each line's date was read as a running total. Its differences were divided by the differences of 'step'."
_LINE = r"(?<!validate )\bstep: +(\d+) +loss: +(\S+) +(?:grad_norm: +\S+ +)?memory: +\S+GiB\(\S+%\) +[tw]ps: "
_SAME_STEP_S = 30


def read(log: Log) -> list[Found] | None:
    if not (lines := log.matches(_LINE, "GiB(")):
        return None
    tokens = _tokens(log.text)
    rows, seen = [], dict[str, float]()
    for line, match in lines:
        dates = re.findall(clocks.DATE, log.text[log.text.rfind("\n", 0, match.start()) + 1 : match.start()])
        if not dates or not (time := clocks.read(dates[-1])):
            continue
        # Each rank may print the step, and not in order.
        if match[1] not in seen or abs(time[0] - seen[match[1]]) > _SAME_STEP_S:
            seen[match[1]] = time[0]
            rows.append(Row(line, time[0], int(match[1]), items=tokens, loss=float(match[2])))
    if not rows:
        raise ValueError(
            "it holds no timings: its lines have lost their dates, and 'tps' is a rate, "
            "which Fairstep does not convert to a time."
        )
    origin = LogOrigin(timed="step", unit="tokens" if tokens else "steps", note=_NOTE)
    return Series("total", own_counter=True).add(rows).found(NAME, origin)


def _tokens(text: str) -> float | None:
    sizes = {float(count) for count in re.findall(r" (\d+) tokens per train step", text)}
    pairs = re.findall(r"global batch size (\d+),.{0,80}? sequence length (\d+)", text)
    sizes |= {float(batch) * float(length) for batch, length in pairs}
    return sizes.pop() if len(sizes) == 1 else None
