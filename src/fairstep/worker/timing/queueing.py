"""How long other programs kept a step's threads waiting for their cores, by the kernel's own accounting.

Linux counts, for each thread, the time that it ran and the time that it could have run but had no core. A loader's
worker that borrows a compute thread's core makes that thread wait too. That is the arm's own cost, so all that its
other threads and processes ran is taken off the wait.
"""

import contextlib
import multiprocessing
import os
from pathlib import Path


class QueueMeter:
    """For one run of steps. Create it beforehand, since finding the threads takes longer than reading them."""

    def __init__(self) -> None:
        self._compute, self._helpers = _threads()
        self._before: tuple[int, int] | None = None

    def start(self) -> None:
        self._before = self._read()

    def queued_s(self) -> float | None:
        """Since `start`. None where threads are not bound, or the kernel does not count."""
        if self._before is None or (now := self._read()) is None:
            return None
        waited_ns, helped_ns = (after - before for after, before in zip(now, self._before, strict=True))
        return round(max(0, waited_ns - max(0, helped_ns)) / 1e9, 6)

    def _read(self) -> tuple[int, int] | None:
        compute = list(map(_counts, self._compute))
        if not compute or not all(ran_ns for ran_ns, _ in compute):
            return None
        return sum(waited_ns for _, waited_ns in compute), sum(_counts(file)[0] for file in self._helpers)


def _threads() -> tuple[list[str], list[str]]:
    """The counters of the first thread that is bound to each core, and those of all others."""
    own = Path("/proc/self/task")
    if not own.is_dir():
        return [], []
    compute: dict[int, str] = {}
    helpers = []
    for number in sorted(map(int, os.listdir(own)), key=lambda number: (number != os.getpid(), number)):  # noqa: PTH208
        with contextlib.suppress(OSError):
            cpu, *more = os.sched_getaffinity(number)
            if more or cpu in compute:
                helpers.append(f"{own}/{number}/schedstat")
            else:
                compute[cpu] = f"{own}/{number}/schedstat"
    for child in multiprocessing.active_children():
        with contextlib.suppress(OSError):
            helpers += map(str, Path(f"/proc/{child.pid}/task").glob("*/schedstat"))
    return list(compute.values()), helpers


def _counts(file: str) -> tuple[int, int]:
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
