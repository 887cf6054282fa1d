"""The console lines of llm.c's trainers in C, CUDA and PyTorch. Their clock stops for validation."""

import re

from fairstep.imports.found import Found
from fairstep.imports.log import Log
from fairstep.imports.series import Row, Series
from fairstep.records.imported import LogOrigin

NAME = "llm.c"
_NOTE = "The number before 'ms' was read in milliseconds, as the time of one step."
_LINE = (
    r"\bstep +(\d+)(?:/\d+)?(?::| \|) (?:train )?loss +(-?[\d.]+|-?nan|inf)"
    r"(?:.{0,120}?[|(] ?| \(took )([\d.]+) ms(?:\)|(?:,| \|) (?:\S+ bf16 MFU \| )?\d+ tok/s)"
)


def read(log: Log) -> list[Found] | None:
    if not (lines := log.matches(_LINE, " ms")):
        return None
    tokens = re.search(r"(?:total_batch_size=|total desired batch size: )(\d+)", log.text)
    items = float(tokens[1]) if tokens else None
    rows = [Row(line, float(match[3]) / 1e3, int(match[1]), items=items, loss=float(match[2])) for line, match in lines]
    origin = LogOrigin(timed="step", unit="tokens" if tokens else "steps", note=_NOTE)
    return Series(own_counter=True).add(rows).found(NAME, origin)
