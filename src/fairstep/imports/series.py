"""Turns logged rows into the times of steps, without warm-up, evaluations or pauses."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from fairstep import limits
from fairstep.imports.found import Found, noted, require_few
from fairstep.records.imported import LogOrigin, Process
from fairstep.records.plausible import LARGEST, SMALLEST
from fairstep.stats.warmup import Trace

Kind = Literal["each", "total", "interval"]
"""A row's time is that of one step, of all steps so far, or of those since the row before."""
Phase = Literal["train", "warm-up", "evaluation"]

DIFFERENT = 1.25
"""Rows whose medians are this far apart are not taken for one arm."""
_FEW_PARTS, _FAR_APART = 10, 3
_SLOW = 3
_FEWEST_RECURRENCES = 3
_UNEVEN = 4
_BIAS = 0.01
_FEWEST_FOR_WARMUP = 12
_PAUSE_RATIO, _PAUSE_S = 5, 60
_RESAMPLED = "Its rows are unevenly spaced, so their time was shared out over equal spans of steps."


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    seconds: float
    step: float | None = None
    epoch: float | None = None
    items: float | None = None
    loss: float | None = None
    phase: Phase = "train"
    clock: float | None = None
    """A running total that the log keeps, whether or not it is what is read."""
    steps: float = 1
    """How many steps `seconds` is the mean of."""


@dataclass
class Series:
    """The rows of one arm."""

    kind: Kind = "each"
    own_counter: bool = False
    """Whether only a new process can make the steps begin again."""
    finds_warmup: bool = True
    _runs: list[list[Process]] = field(default_factory=list)
    _restarts: list[int] = field(default_factory=list)
    _pauses: list[tuple[int, float]] = field(default_factory=list)
    _recurring: list[Row] = field(default_factory=list)
    _stray_warmups: int = 0
    """Those of runs that got no further."""
    _is_resampled: bool = False

    def add(self, rows: list[Row]) -> "Series":
        """They are of one process, unless they show otherwise."""
        require_few(len(parts := split(rows, self.kind)), limits.IMPORT_PROCESSES, "processes")
        self._restarts += [part[0].line for part in parts[1:]]
        timed = [list(_steps_of(_evenly(part) if self.kind == "total" else part, self.kind)) for part in parts]
        known = [row.seconds for part in timed for row in part if row.phase == "train"]
        usual_s = statistics.median(known) if len(known) > 2 else math.inf
        self._runs.append([])
        for before, part, steps in zip([None, *parts], parts, timed, strict=False):
            if before and (self.own_counter or _clock_began_again(before[-1], part[0])):
                self._runs.append([])
            if process := self._process(steps, usual_s):
                self._runs[-1].append(process)
        return self

    def found(self, workload: str, origin: LogOrigin, arm: str | None = None) -> list[Found]:
        if not (parts := [process for run in self._runs for process in run]):
            raise ValueError(
                "it holds no timings of training steps: there are too few rows, or its clock stands still."
            )
        origin = noted(origin, self._pause_note(), self._recurring_note(), _RESAMPLED if self._is_resampled else None)
        origin = origin.model_copy(update={"warmups": self._stray_warmups})
        if not self._restarts:
            return [Found(workload, origin, parts, arm)]
        medians = [statistics.median(part.seconds) for part in parts]
        more = f" and {len(self._restarts) - 1:,} more" if len(self._restarts) > 1 else ""
        again = f"It begins again at line {self._restarts[0]}{more}"
        # Many parts are more likely epochs, and some of those differ by chance.
        if max(medians) > (DIFFERENT if len(parts) <= _FEW_PARTS else _FAR_APART) * min(medians):
            origin = noted(origin, f"{again}. The parts differ in speed, so each is an arm.")
            return [Found(workload, origin, [part], arm, number) for number, part in enumerate(parts, 1)]
        spread = (
            f"{again}. The parts are taken together, and their medians are {min(medians):.3g} to {max(medians):.3g} s."
        )
        return [Found(workload, noted(origin, spread), [_joined(run) for run in self._runs if run], arm)]

    def _process(self, rows: list[Row], usual_s: float) -> Process | None:
        if rows and not rows[0].seconds:  # Many scripts log once before the first step.
            rows = rows[1:]
        if bad := next((r for r in rows if not (SMALLEST if r.phase == "train" else 0) <= r.seconds <= LARGEST), None):
            raise ValueError(f"line {bad.line}: a step cannot take {bad.seconds:g} s.")
        warmups = [row.seconds for row in rows if row.phase == "warm-up"]
        evaluations = [row.seconds for row in rows if row.phase == "evaluation"]
        rows = [row for row in rows if row.phase == "train"]
        if self.kind != "each" and len(rows) > 2:
            rows = rows[:1] + list(self._without_pauses(rows))
        if self.finds_warmup and rows and not warmups:
            warmups, rows = self._without_warmup(rows, usual_s)
        if self.kind == "each" and not self.own_counter and (recurring := _recurring(rows)):
            self._recurring += recurring
            lines = {row.line for row in recurring}
            rows = [row for row in rows if row.line not in lines]
        if not rows:
            self._stray_warmups += len(warmups)
            return None
        counts_items = any(row.items is not None for row in rows)
        if counts_items and (bad := next((row for row in rows if not SMALLEST <= (row.items or 0) <= LARGEST), None)):
            raise ValueError(f"line {bad.line}: its count of items is missing, or not above zero.")
        if self.kind == "each":
            rows = [row for row in rows for _ in range(round(row.steps))]
        elif _is_biased(rows):
            rows, self._is_resampled = _resampled(rows), True
        losses = [row.loss for row in rows]
        return Process(
            seconds=[row.seconds for row in rows],
            items=[row.items or 0 for row in rows] if counts_items else None,
            loss=None if None in losses else [loss if math.isfinite(loss or 0) else None for loss in losses],
            warmup_s=warmups,
            evaluation_s=evaluations,
        )

    def _without_warmup(self, rows: list[Row], usual_s: float) -> tuple[list[float], list[Row]]:
        """The times of the warm-up, and the other rows."""
        cut = _slow_start([row.seconds for row in rows], usual_s)
        if self.own_counter and self.kind == "each" and len(rows) > 1:
            # A process that resumed has a first step too, whatever its number.
            cut = max(cut, int(rows[0].step in (0, 1) or gap(rows[0], rows[1]) == 1))
        warmups, kept = [row.seconds for row in rows[:cut]], []
        # A log of only some steps has each epoch's first, which starts the loader, and so has too many of those.
        is_sampled = self.kind == "each" and usual_gap(rows) > 1
        for row in rows[cut:]:
            if is_sampled and row.step in (0, 1) and row.seconds > _SLOW * usual_s:
                warmups.append(row.seconds)
            else:
                kept.append(row)
        return warmups, kept

    def _without_pauses(self, rows: list[Row]) -> Iterator[Row]:
        """All after the first, which is judged as warm-up."""
        usual_s = statistics.median(row.seconds for row in rows)
        for row in rows[1:]:
            lost_s = (row.seconds - usual_s) * row.steps
            if row.seconds > _PAUSE_RATIO * usual_s and lost_s > _PAUSE_S:
                self._pauses.append((row.line, lost_s))
            else:
                yield row

    def _pause_note(self) -> str | None:
        if not self._pauses:
            return None
        lost_s, (line, _) = sum(seconds for _, seconds in self._pauses), self._pauses[0]
        if len(self._pauses) == 1:
            return f"A pause of {lost_s:,.0f} s before line {line} is left out."
        return (
            f"{len(self._pauses):,} pauses, of {lost_s:,.0f} s in all, are left out. The first is before line {line}."
        )

    def _recurring_note(self) -> str | None:
        if not self._recurring:
            return None
        usual_s = statistics.median(row.seconds for row in self._recurring)
        return (
            f"{len(self._recurring):,} slow rows, of about {usual_s:.3g} s each, come at a fixed period as evaluations "
            f"do. They are left out, since a log of only some steps has too many of them. The first is line "
            f"{self._recurring[0].line}."
        )


def gap(before: Row, row: Row) -> float:
    """In steps."""
    return 1 if before.step is None or row.step is None else row.step - before.step


def is_same_step(before: Row, row: Row) -> bool:
    return row.step is not None and (row.epoch, row.step, row.phase) == (before.epoch, before.step, before.phase)


def goes_back(before: Row, row: Row) -> bool:
    if before.epoch is not None and row.epoch is not None and before.epoch != row.epoch:
        return row.epoch < before.epoch
    return before.step is not None and row.step is not None and row.step < before.step


def split(rows: list[Row], kind: Kind) -> list[list[Row]]:
    """At each row where the steps begin again, or a running total does."""
    parts: list[list[Row]] = []
    last: dict[Phase, Row] = {}
    for row in rows:
        before = last.get(row.phase) if row.phase != "evaluation" else None
        falls = before and kind == "total" and row.seconds < before.seconds and row.epoch == before.epoch
        if not parts or falls or (before and goes_back(before, row)):
            parts.append([])
            last = {}
        parts[-1].append(row)
        last[row.phase] = row
    return parts


def usual_gap(rows: list[Row]) -> float:
    return statistics.median([gap(*pair) for pair in alike(rows)] or [1])


def _recurring(rows: list[Row]) -> list[Row]:
    """In a log of only some steps, the rows at a fixed period, if every one of them is slow."""
    if usual_gap(rows) <= 1:
        return []
    limit_s = _SLOW * statistics.median(row.seconds for row in rows)
    slow = [row.step for row in rows if row.step is not None and row.seconds > limit_s]
    if len(slow) < _FEWEST_RECURRENCES or (period := statistics.mode(b - a for a, b in pairwise(slow))) <= 0:
        return []
    offset = statistics.mode(step % period for step in slow)
    due = [row for row in rows if row.step and row.step % period == offset]
    return due if len(due) >= _FEWEST_RECURRENCES and all(row.seconds > limit_s for row in due) else []


def _evenly(rows: list[Row]) -> list[Row]:
    """Without rows that come just after another, at the start or after an evaluation. They would weigh too much."""
    usual = usual_gap(rows)
    kept, last, has_begun = list[Row](), None, False
    for row in rows:
        if row.phase == "train" and last and (steps := gap(last, row)) > 0:
            if _UNEVEN * steps >= usual:
                has_begun = True
            elif has_begun:
                continue
            else:
                kept = []
        kept.append(row)
        last = row if row.phase == "train" else last
    return kept


def _steps_of(rows: list[Row], kind: Kind) -> Iterator[Row]:
    """Each with the time of one step. Of the rows that log one step, the first is taken."""
    before, since_s, waiting, spanned = None, rows[0].seconds, list[Row](), 0.0
    for row in rows:
        if row.phase == "evaluation":
            yield replace(row, seconds=max(0, row.seconds - since_s)) if kind == "total" else row
            since_s = row.seconds
            continue
        if before and is_same_step(before, row):
            continue
        steps = gap(before, row) if before else 1
        if kind == "each":
            yield row
        elif before is None or steps <= 0 or (kind == "total" and row.seconds < since_s):
            since_s, waiting, spanned = row.seconds, [], 0  # How many steps went before it is not known.
        elif kind == "interval":
            yield replace(row, seconds=row.seconds / steps, steps=steps)
        else:  # A coarse clock may stand still for several rows, which then share its next tick.
            waiting.append(row)
            spanned += steps
            if row.seconds > since_s:
                yield from (replace(one, seconds=(row.seconds - since_s) / spanned, steps=steps) for one in waiting)
                since_s, waiting, spanned = row.seconds, [], 0
        before = row


def _is_biased(rows: list[Row]) -> bool:
    """Whether the mean of the rows is not that of the steps, as where each evaluation ends a short span."""
    seconds = [row.seconds for row in rows]
    return abs(statistics.fmean(seconds) / statistics.fmean(seconds, [row.steps for row in rows]) - 1) > _BIAS


def _resampled(rows: list[Row]) -> list[Row]:
    """As many rows, with as much time in all, but each of the same number of steps."""
    steps = np.cumsum([0, *(row.steps for row in rows)])
    clock = np.cumsum([0, *(row.steps * row.seconds for row in rows)])
    edges, span = np.linspace(0, steps[-1], len(rows) + 1, retstep=True)
    seconds = np.diff(np.interp(edges, steps, clock)) / span
    places = np.searchsorted(steps, edges[1:]) - 1
    return [replace(rows[at], seconds=float(one), steps=float(span)) for at, one in zip(places, seconds, strict=True)]


def _clock_began_again(before: Row, row: Row) -> bool:
    return before.clock is not None and row.clock is not None and row.clock < before.clock / 2


def _slow_start(seconds: list[float], usual_s: float) -> int:
    first = int(seconds[0] > _SLOW * (statistics.median(seconds) if len(seconds) > 2 else usual_s))
    if len(seconds) < _FEWEST_FOR_WARMUP:
        return first
    found = Trace([max(1, round(one * 1e9)) for one in seconds[first:]]).warmup()
    return first + found.steps if found.ended else first


def _joined(parts: list[Process]) -> Process:
    series = {name: [getattr(part, name) for part in parts] for name in Process.model_fields if name != "arm"}
    whole = {name: [one for some in lists for one in some] for name, lists in series.items() if None not in lists}
    return Process.model_validate(whole)


def alike(rows: list[Row]) -> Iterator[tuple[Row, Row]]:
    """The neighbouring steps of training, where the second goes on from the first."""
    before = None
    for row in rows:
        if row.phase == "evaluation" or (before and is_same_step(before, row)):
            continue
        if before and not goes_back(before, row) and gap(before, row) > 0:
            yield before, row
        before = row
