"""Hugging Face's Trainer: trainer_state.json, train_results.json, or its `log_history` saved as a table.

Each has one time, for the whole run.
"""

import math
from functools import partial
from itertools import pairwise
from typing import Any

from fairstep.imports.flags import NO_FLAGS
from fairstep.imports.found import Found
from fairstep.imports.log import Log
from fairstep.imports.tabular.headings import words
from fairstep.records.imported import LogOrigin, Process

NAME = "Hugging Face Trainer"
_ROUNDING = 5e-5
"""It logs losses to four decimals."""
_SLACK = 0.01
_ROUGHEST = 1.1
_FIELDS = ("loss", "train_loss", "train_runtime", "train_samples_per_second", "train_steps_per_second")


def read(log: Log) -> list[Found] | None:
    data = log.json
    if "log_history" not in data and "train_runtime" not in data:
        if log.flags != NO_FLAGS or not log.has_columns("step", "train_runtime", "total_flos"):
            return None
        data = {"log_history": _history(log)}
    history = data.get("log_history", [])
    totals = next((entry for entry in [data, *history[::-1]] if "train_runtime" in entry), None)
    if totals is None:
        raise ValueError(
            "it holds no timings. The Trainer logs `train_runtime` only when training ends: "
            "name the trainer_state.json that it saved then, and not a checkpoint's."
        )
    runtime_s, last = totals["train_runtime"], totals.get("step") or data.get("global_step")
    if isinstance(runtime_s, str):
        raise ValueError(f"has a bad value for `train_runtime`: {runtime_s!r:.60} is text.")
    per_s, steps_per_s = totals.get("train_samples_per_second"), totals.get("train_steps_per_second")
    loss = totals.get("train_loss")
    note = f"'train_runtime' was read in seconds. The whole run took {runtime_s:,} s"
    found = partial(Found, "training", training=f"{NAME} {runtime_s} {loss}", exact=bool(last))
    if last:
        first = _first_step(history, totals, last)
        step_s, note = runtime_s / (last - first), f"{note}, which was divided by its {last - first:,} steps."
        if first:
            loss = loss and loss * last / (last - first)
            note += f" It resumed at step {first:,}, as its totals show against what it logged."
        # Its rates are of all the steps that were planned, even if it resumed or stopped early.
        items = per_s and per_s * runtime_s / max(last, data.get("max_steps") or 0)
        if "log_history" not in log.json and steps_per_s and not _is_rate_of(last, runtime_s, steps_per_s):
            items = per_s and per_s / steps_per_s
    elif steps_per_s:
        step_s, items = 1 / steps_per_s, per_s and per_s / steps_per_s
        note += (
            f". It gives no count of steps, only their rate, rounded to {steps_per_s}. "
            "That is too high if it resumed or stopped early, which only its trainer_state.json can show."
        )
    else:
        return [found(LogOrigin(timed="job", unit="jobs", note=f"{note}."), [Process(seconds=[runtime_s])])]
    process = Process(seconds=[step_s], items=[items] if items else None, loss=None if loss is None else [loss])
    return [found(LogOrigin(timed="share of a job", unit="samples" if items else "steps", note=note), [process])]


def _history(log: Log) -> list[dict[str, float]]:
    table = log.table
    columns = {name: table.numbers(table.find(words(name))) for name in _FIELDS}
    steps = table.counts(table.find("step"))
    columns["step"] = [int(step) if step is not None and math.isfinite(step) else None for step in steps]
    rows = (zip(columns, cells, strict=True) for cells in zip(*columns.values(), strict=True))
    history = [{name: cell for name, cell in row if cell is not None} for row in rows]
    if sum("train_loss" in entry for entry in history) > 1:
        raise ValueError("it holds the totals of several trainings. Save each one's history in a file of its own.")
    return [entry for entry in history if "step" in entry]


def _is_rate_of(steps: int, runtime_s: float, steps_per_s: float) -> bool:
    """The Trainer rounds it to three decimals."""
    return abs(steps / runtime_s - steps_per_s) <= 1e-3


def _first_step(history: list[dict[str, Any]], totals: dict[str, Any], last: int) -> int:
    """The step at which the timed process began.

    The Trainer sums the losses of that process alone, but divides them by all steps to give `train_loss`. Each logged
    loss is the mean since the one before, so the sum shows how many of them are that process's.
    """
    logged = {entry["step"]: entry["loss"] for entry in history if "loss" in entry and 0 < entry["step"] <= last}
    if "train_loss" not in totals:
        return _began_again(history)
    if not logged or not all(0 <= loss < math.inf for loss in [*logged.values(), totals["train_loss"]]):
        return 0
    wanted, steps = totals["train_loss"] * last, sorted(logged)
    unlogged = (last - steps[-1]) * logged[steps[-1]]
    sums, total = {}, unlogged
    for before, step in zip([0, *steps][-2::-1], steps[::-1], strict=True):
        total += (step - before) * logged[step]
        sums[before] = total
    if wanted >= sums[0] * (1 - _SLACK) - unlogged / 2 - _ROUNDING * last:
        return 0
    # The steps between which it began. The losses of the last steps may not be logged, and the others are rounded.
    slack = unlogged / 4 + _ROUNDING * last
    earliest, latest = (_step_with(sum_, sums, logged, last) for sum_ in (wanted + slack, wanted - slack))
    if latest >= last or (last - earliest) > _ROUGHEST * (last - latest):
        raise ValueError(
            "it resumed from a checkpoint, as `train_loss` shows against the logged losses, but they do not show at "
            "which step. So `train_runtime` is the time of an unknown number of steps."
        )
    likeliest = _step_with(wanted, sums, logged, last)
    return round(
        min((step for step in steps if earliest <= step <= latest), key=lambda s: abs(s - likeliest), default=likeliest)
    )


def _step_with(wanted: float, sums: dict[int, float], logged: dict[int, float], last: int) -> float:
    """The step after which the losses add up to `wanted`. `sums` has that total for each logged step, latest first."""
    if wanted <= 0:
        return last
    for (before, total), step in zip(sums.items(), sorted(logged, reverse=True), strict=True):
        if total >= wanted and logged[step]:
            return before + (total - wanted) / logged[step]
    return 0


def _began_again(history: list[dict[str, Any]]) -> int:
    """Where it counts tokens, the Trainer logs `train_runtime` with each loss, from zero again after it resumes."""
    timed = [entry for entry in history if "train_runtime" in entry]
    falls = [a["step"] for a, b in pairwise(timed) if b["train_runtime"] < a["train_runtime"]]
    return int(falls[-1]) if falls else 0
