"""How long a step's threads waited for their cores, by the kernel's own accounting.

Linux counts, for each thread, the time that it ran and the time that it could have run but had no core. A loader's
worker that borrows a compute thread's core makes that thread wait too. That is the arm's own cost, so all that its
other threads and processes ran is taken off the wait.
"""

import contextlib
import multiprocessing
import os
import time
from pathlib import Path

_MOST_HELPED = 0.1
"""Of the time. Helpers that run for longer could hide another program's share of the wait."""


class QueueMeter:
    """For one run of steps. Create it beforehand, since finding the threads takes longer than reading them."""

    def __init__(self) -> None:
        self._compute, self._helpers = _threads()
        self._before: tuple[int, int, int] | None = None

    def start(self) -> None:
        self._before = self._read()

    def queued_s(self) -> float | None:
        """Since `start`. None where threads are not bound, the kernel does not count, or helpers blur the count."""
        if self._before is None or (now := self._read()) is None:
            return None
        span_ns, waited_ns, helped_ns = (after - before for after, before in zip(now, self._before, strict=True))
        if helped_ns > _MOST_HELPED * span_ns:
            return None
        return round(max(0, waited_ns - max(0, helped_ns)) / 1e9, 6)

    def _read(self) -> tuple[int, int, int] | None:
        compute = list(map(_counts, self._compute))
        if not compute or not all(ran_ns for ran_ns, _ in compute):
            return None
        helped_ns = sum(_counts(file)[0] for file in self._helpers)
        return time.perf_counter_ns(), sum(waited_ns for _, waited_ns in compute), helped_ns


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
