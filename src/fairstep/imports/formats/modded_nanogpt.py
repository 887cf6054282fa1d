"""modded-nanogpt's record logs. Their timer is cumulative, stops for validation, and may start again at step 11."""

import re
from collections import Counter

from fairstep import limits
from fairstep.imports.found import Found, require_few
from fairstep.imports.log import Log
from fairstep.imports.series import Row, Series
from fairstep.imports.tabular.numbers import SECONDS, UNIT_NAMES
from fairstep.records.imported import LogOrigin

NAME = "modded-nanogpt"
_LINE = r"^[ \t]*step:(\d+)/\d+ (?:(train|val)_loss:(\S+) )?(?:\w+:\S+ ){0,9}?train_time:(\d+(?:\.\d+)?)(ms|s)\b"
_WARMUP_STEPS = 11
"""Its own ten, and the one whose time it counts from a new start."""


def read(log: Log) -> list[Found] | None:
    if not (lines := log.matches(_LINE, "train_time:")):
        return None
    # A log may have validation lines alone.
    wanted = [(line, match) for line, match in lines if match[2] != "val"] or lines
    rows: list[Row] = []
    before, before_s, count = 0, 0.0, 0
    for line, match in wanted:
        step, now_s = int(match[1]), float(match[4]) * SECONDS[match[5]]
        if step < before:
            before, before_s = 0, 0.0
        if step == before:
            continue
        require_few(count := count + step - before, limits.IMPORT_TIMES, "times")
        if before < _WARMUP_STEPS or now_s < before_s:
            rows.append(Row(line, now_s - before_s if now_s >= before_s else now_s, step, phase="warm-up"))
        else:  # Its times are whole milliseconds, and a step that only queued its work may show none.
            seconds, loss = max((now_s - before_s) / (step - before), 1e-9), float(match[3]) if match[3] else None
            rows.append(Row(line, seconds, step, loss=loss, steps=step - before))
        before, before_s = step, now_s
    if not any(row.phase == "train" for row in rows):
        raise ValueError(f"it holds no timings after its {_WARMUP_STEPS} steps of warm-up.")
    gpus = Counter(re.findall(r"^\| +\d+ +(\S.{0,80}?) {1,80}(?:On|Off) +\|", log.text, re.MULTILINE))
    hardware = ", ".join(f"{count} × {gpu}" for gpu, count in gpus.items()) or None
    note = (
        f"'train_time' was read in {UNIT_NAMES[SECONDS[wanted[0][1][5]]]}, as a running total. "
        "Its differences were divided by the differences of 'step'."
    )
    origin = LogOrigin(timed="step", unit="steps", hardware=hardware, note=note)
    return Series(own_counter=True).add(rows).found(NAME, origin)
