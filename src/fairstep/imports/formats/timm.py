"""The console log of timm's train.py. Each line has one update's time and, in brackets, the epoch's mean so far."""

import statistics

from fairstep.imports.found import Found
from fairstep.imports.log import Log
from fairstep.imports.series import Phase, Row, Series
from fairstep.records.imported import LogOrigin

NAME = "timm"
_NOTE = "'Time' was read in seconds, as the time of one step. Each epoch's first, which starts the loader, is left out."
_LINE = (
    r"\bTrain: (?P<epoch>\d+) \[ *(?P<step>\d+)/\d+ \( *\d+%\)\] +Loss: +(?P<loss>\S+) \(.{1,120}?\) +"
    r"Time: (?P<time>[\d.]+)s, +(?P<rate>[\d.]+)/s +\((?P<mean>[\d.]+)s,"
)
_NEAR = 1.1


def read(log: Log) -> list[Found] | None:
    if not (lines := log.matches(_LINE, "Train: ")):
        return None
    # Its time is rounded to a millisecond, so one line alone does not give the size of a batch.
    samples = round(statistics.median(float(match["time"]) * float(match["rate"]) for _, match in lines))
    rows = []
    for line, match in lines:
        phase: Phase = "train" if int(match["step"]) else "warm-up"
        place = int(match["step"]), int(match["epoch"])
        rows.append(Row(line, float(match["time"]), *place, samples, float(match["loss"]), phase))
    note = _NOTE
    logged = [row.seconds for row in rows if row.phase == "train"]
    mean_s = statistics.median({match["epoch"]: float(match["mean"]) for _, match in lines}.values())
    if logged and not 1 / _NEAR < mean_s / statistics.fmean(logged) < _NEAR:
        note += f" It logs only some steps. Its own mean of all in an epoch, the first too, is {mean_s:g} s."
    return Series(own_counter=True).add(rows).found(NAME, LogOrigin(timed="step", unit="samples", note=note))
