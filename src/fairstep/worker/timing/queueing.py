"""How long a step's threads waited for their cores, by the kernel's own accounting.

Linux counts, for each thread, the time that it ran and the time that it could have run but had no core. A loader's
worker that borrows a compute thread's core makes that thread wait too, and so does a thread or a program that the step
starts. That is the arm's own cost, so all that its other threads and processes ran is taken off the wait.

In a virtual machine, Linux also counts how long the hypervisor kept each core from running, which is its steal time.
"""

import contextlib
import multiprocessing
import os
import resource
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

from fairstep.protocol import Wait

_MOST_HELPED = 0.1
"""Of the time. Helpers that run for longer could hide another program's share of the wait."""
# The low bits of the id of a clock of CPU time, as Linux's posix-timers.h has them. Python has no call that makes one.
_OF_A_PROCESS, _OF_A_THREAD = 2, 6
_STEAL_COLUMN = 8


class _Reading(NamedTuple):
    at_ns: int
    waited_ns: int
    main_waited_ns: int
    helped_ns: int


class QueueMeter:
    """For one run of steps. Create it beforehand, since finding the threads takes longer than reading them."""

    def __init__(self, steps: int, blocks: list[int], unbound: list[int] | None = None) -> None:
        """`blocks` has the sizes of those that end the run. `unbound` are compute threads without own cores."""
        if unbound is None:
            by_cpu = _compute_threads()
            self._cpus, self._compute = list(by_cpu), list(by_cpu.values())
        else:
            self._cpus, self._compute = list(os.sched_getaffinity(0)) if unbound else [], unbound
        # Not at each block's edge: on a large machine, this takes long enough to disturb the next step.
        self._stolen_s = _stolen_s(self._cpus)
        self._loaders = {child.pid for child in multiprocessing.active_children() if child.pid}
        self._edges = {steps - after for after in accumulate([0, *reversed(blocks)])}
        self._readings: list[_Reading | None] = []

    def before_step(self, number: int) -> None:
        """Also call it after the last."""
        if number in self._edges:
            self._edges.remove(number)
            self._readings.append(self._read())

    def waits(self) -> list[Wait]:
        """Nothing is known where threads are not bound, the kernel does not count, or helpers blur the count."""
        waits = [Wait(*_queued_s(*ends)) for ends in pairwise(self._readings)]
        since = [now - self._stolen_s.get(cpu, now) for cpu, now in _stolen_s(self._cpus).items()]
        if waits and since:
            waits[-1] = replace(waits[-1], stolen_s=round(max(0.0, *since), 6))
        return waits

    def _read(self) -> _Reading | None:
        counts = [_numbers(f"/proc/self/task/{thread}/schedstat") for thread in self._compute]
        if not counts or not all(own and own[0] for own in counts):
            return None
        computed_ns = sum(_ran_ns(thread, _OF_A_THREAD) for thread in self._compute)
        helped_ns = time.process_time_ns() - computed_ns
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        helped_ns += round(1e9 * (ended.ru_utime + ended.ru_stime))
        # Not every kernel lists a process's children.
        helped_ns += sum(_ran_ns(pid, _OF_A_PROCESS) for pid in self._loaders.union(_descendants(os.getpid())))
        return _Reading(time.perf_counter_ns(), sum(own[1] for own in counts), counts[0][1], helped_ns)


def _queued_s(before: _Reading | None, after: _Reading | None) -> tuple[float | None, float | None]:
    """Of all compute threads, and of the main one."""
    if before is None or after is None:
        return None, None
    helped_ns = max(0, after.helped_ns - before.helped_ns)
    if helped_ns > _MOST_HELPED * (after.at_ns - before.at_ns):
        return None, None
    all_ns, main_ns = after.waited_ns - before.waited_ns, after.main_waited_ns - before.main_waited_ns
    return round(max(0, all_ns - helped_ns) / 1e9, 6), round(max(0, main_ns - helped_ns) / 1e9, 6)


def _stolen_s(cpus: list[int]) -> dict[int, float]:
    """So far, for those that the kernel lists."""
    try:
        lines = Path("/proc/stat").read_text().splitlines() if cpus else []
    except OSError:
        return {}
    ticks = {row[0]: row[_STEAL_COLUMN] for row in map(str.split, lines) if len(row) > _STEAL_COLUMN}
    return {cpu: int(ticks[f"cpu{cpu}"]) / os.sysconf("SC_CLK_TCK") for cpu in cpus if f"cpu{cpu}" in ticks}


def busiest_threads(count: int) -> list[int]:
    """This one, and then those that have run longest, apart from Python's own. None where the kernel does not count."""
    ran_ns = {int(file.parent.name): _numbers(str(file)) for file in Path("/proc/self/task").glob("*/schedstat")}
    of_python = {thread.native_id for thread in threading.enumerate()}
    others = sorted((one for one in ran_ns if one not in of_python and any(ran_ns[one][:1])), key=ran_ns.__getitem__)
    return [threading.get_native_id(), *others[::-1][: count - 1]] if ran_ns else []


def _compute_threads() -> dict[int, int]:
    """The first thread that is bound to each core. The main one comes first."""
    by_cpu: dict[int, int] = {}
    own = (int(file.parent.name) for file in Path("/proc/self/task").glob("*/schedstat"))
    for thread in sorted(own, key=lambda thread: (thread != os.getpid(), thread)):
        with contextlib.suppress(OSError):
            cpu, *more = os.sched_getaffinity(thread)
            if not more:
                by_cpu.setdefault(cpu, thread)
    return by_cpu


def _descendants(pid: int) -> Iterator[int]:
    for child in _numbers(f"/proc/{pid}/task/{pid}/children"):
        yield child
        yield from _descendants(child)


def _ran_ns(number: int, kind: int) -> int:
    """Up to this moment, whereas a running thread's schedstat is only as new as the last tick. 0 if it has ended."""
    try:
        return time.clock_gettime_ns(~number << 3 | kind)
    except OSError:
        return 0


def _numbers(file: str) -> list[int]:
    """There are none if its thread has ended."""
    try:
        descriptor = os.open(file, os.O_RDONLY)
        try:
            return list(map(int, os.read(descriptor, 4096).split()))
        finally:
            os.close(descriptor)
    except OSError:
        return []
