"""What the whole words of a heading say of its column."""

import re
import unicodedata
from typing import Literal

from fairstep.imports.tabular.numbers import SECONDS

Role = Literal["step", "whole", "qualified", "doubtful", "part", "rate"]
"""A step's time; a time; a time of something unknown; perhaps a time; the time of something else; not a time."""

STEP = {"step", "iter", "iteration", "it", "itr", "batch", "update"}
STEP_COLUMNS = (
    *("global step", "trainer global step", "train global step", "optimizer step", "step", "train step"),
    *("training step", "step idx", "step num", "iter", "iteration", "iter num", "itr", "it", "update", "batch idx"),
    "training iteration",
)
"""The first that a table has numbers its steps."""
RUNNING = {"elapsed", "cumulative", "cum", "timestamp"}
JOB = {"epoch", "job", "runtime", "run"}
_TIME = {"time", "duration", "dt", "latency", "runtime", "walltime", "elapsed", "timestamp"}
_PLAIN = {"total", "per", "in", "of", "train", "training", "wall", "clock", "timing", "perf", "taken", "spent", "this"}
_KNOWN = _PLAIN | _TIME | STEP | RUNNING | JOB
AVERAGES = {"avg", "average", "mean", "median", "p50"}
_PARTS = {
    *("data", "dataloader", "loader", "load", "loading", "io", "fetch", "wait", "idle", "comm", "allreduce", "sync"),
    *("forward", "backward", "fwd", "bwd", "optimizer", "optim", "opt", "checkpoint", "ckpt", "save", "startup"),
    *("eval", "evaluation", "val", "valid", "validation", "test", "eta", "remaining", "left", "budget", "limit"),
    *("min", "max", "std", "stdev", "p90", "p95", "p99", "pct", "percent", "ratio", "loss", "timeout"),
}
_COUNTED = {
    *("tokens", "token", "tok", "toks", "samples", "sample", "images", "image", "imgs", "img", "items", "examples"),
    *("words", "frames", "steps", "iters", "iterations", "it", "its", "batches", "updates", "timesteps", "episodes"),
    *("flops", "gflops", "tflops", "tflop", "bytes", "kb", "mb", "gb"),
}
_RATES = {"throughput", "rate", "fps", "tps", "sps", "wps", "ips", "hz"}
_HINTS = re.compile(r"time|elaps|durat|^(t|ts|wall|took|clock|cost|date)$")
_LONG_UNITS = {word for word, seconds in SECONDS.items() if seconds >= 1}


def words(heading: str) -> str:
    """`Step-Time (ms)` is `step time ms`, and `tokens/s` is `tokens per s`."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", unicodedata.normalize("NFKC", heading)).lower()
    parted = re.sub(rf"/ ?(?=({'|'.join(SECONDS)})\b)", " per ", parted)
    return " ".join(re.findall(r"[^\W_]+", parted))


def unit(heading: str) -> str:
    """Empty if it names none. In `ms ssim`, `second moment` and `min time`, the word means something else."""
    said = heading.split()
    for place, word in enumerate(said):
        after = said[place + 1 :]
        if word == "min" and (after or not set(said[:place]) <= _KNOWN):
            continue
        if word in SECONDS and (after[:1] == ["per"] or set(after) <= _KNOWN | AVERAGES | _PARTS or _TIME & set(said)):
            return word
    return ""


def role(heading: str) -> Role | None:
    said, own_unit = heading.split(), unit(heading)
    others = set(said) - {own_unit}
    if _is_rate(said):
        return "rate"
    if not (own_unit or others & _TIME):
        is_bare_total = others & {"total", "cumulative"} and others <= _KNOWN
        is_hinted = any(map(_HINTS.search, said)) and not others & (_PARTS | _COUNTED)
        return "doubtful" if is_bare_total or is_hinted else None
    if others & _PARTS:
        return "part"
    if others <= _KNOWN:
        return "step" if others & STEP and not others & (RUNNING | {"epoch"}) else "whole"
    if others & (_COUNTED - STEP):
        return "part"
    # `graphs_sec` could be a time or a rate, as nothing in milliseconds is.
    could_be_rate = own_unit in _LONG_UNITS and not others & _TIME and said[max(0, len(said) - 2)].endswith("s")
    return "doubtful" if others & AVERAGES or could_be_rate else "qualified"


def _is_rate(said: list[str]) -> bool:
    for place, word in enumerate(said[1:], 1):
        before = said[place - 1]
        if word in SECONDS and before == "per":
            return not _TIME & set(said[max(0, place - 2) : place])  # As in `time/s`.
        if word in _LONG_UNITS - {"min"} and before in _COUNTED and not _TIME & set(said):
            return True
    return bool(_RATES & set(said))
