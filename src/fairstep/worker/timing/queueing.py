"""How long a step's threads waited for their cores, by the kernel's own accounting.

Linux counts, for each thread, the time that it ran and the time that it could have run but had no core. A loader's
worker that borrows a compute thread's core makes that thread wait too. That is the arm's own cost, so all that its
other threads and processes ran is taken off the wait.
"""

import contextlib
import multiprocessing
import os
import time
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

_MOST_HELPED = 0.1
"""Of the time. Helpers that run for longer could hide another program's share of the wait."""


class _Reading(NamedTuple):
    at_ns: int
    waited_ns: int
    helped_ns: int


class QueueMeter:
    """For one run of steps. Create it beforehand, since finding the threads takes longer than reading them."""

    def __init__(self, steps: int, blocks: list[int]) -> None:
        """`blocks` has the sizes of those that end the run."""
        self._compute, self._helpers = _threads()
        self._edges = {steps - after for after in accumulate([0, *reversed(blocks)])}
        self._readings: list[_Reading | None] = []

    def before_step(self, number: int) -> None:
        """Also call it after the last."""
        if number in self._edges:
            self._edges.remove(number)
            self._readings.append(self._read())

    def queued_s(self) -> list[float | None]:
        """None where threads are not bound, the kernel does not count, or helpers blur the count."""
        return [_queued_s(*ends) for ends in pairwise(self._readings)]

    def _read(self) -> _Reading | None:
        compute = list(map(_counts, self._compute))
        if not compute or not all(ran_ns for ran_ns, _ in compute):
            return None
        helped_ns = sum(_counts(file)[0] for file in self._helpers)
        return _Reading(time.perf_counter_ns(), sum(waited_ns for _, waited_ns in compute), helped_ns)


def _queued_s(before: _Reading | None, after: _Reading | None) -> float | None:
    if before is None or after is None:
        return None
    helped_ns = max(0, after.helped_ns - before.helped_ns)
    if helped_ns > _MOST_HELPED * (after.at_ns - before.at_ns):
        return None
    return round(max(0, after.waited_ns - before.waited_ns - helped_ns) / 1e9, 6)


def _threads() -> tuple[list[Path], list[Path]]:
    """The counters of the first thread that is bound to each core, and those of all others."""
    compute: dict[int, Path] = {}
    helpers = []
    own = {int(file.parent.name): file for file in Path("/proc/self/task").glob("*/schedstat")}
    for number in sorted(own, key=lambda number: (number != os.getpid(), number)):
        with contextlib.suppress(OSError):
            cpu, *more = os.sched_getaffinity(number)
            if more or cpu in compute:
                helpers.append(own[number])
            else:
                compute[cpu] = own[number]
    for child in multiprocessing.active_children():
        helpers += Path(f"/proc/{child.pid}/task").glob("*/schedstat")
    return list(compute.values()), helpers


def _counts(file: Path) -> tuple[int, int]:
    """The nanoseconds that a thread has run, and has waited. Both are 0 if it has ended."""
    try:
        descriptor = os.open(file, os.O_RDONLY)
        try:
            ran, waited, *_ = os.read(descriptor, 100).split()
        finally:
            os.close(descriptor)
    except (OSError, ValueError):
        return 0, 0
    return int(ran), int(waited)
