"""What else the host does while we time.

The kernel's counters are cumulative, so reading them between blocks covers every timed step and disturbs none.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from fairstep.hosts.awake import slept_s
from fairstep.hosts.sensors import Sensors
from fairstep.hosts.sysfs import read_text
from fairstep.records.model import Sample
from fairstep.stats.busy.disturbance import SLEPT

PERIOD_S = 0.5
NAMED_PROGRAMS = 3


@dataclass(frozen=True)
class _Reading:
    t_s: float
    idle_s: dict[int, float]
    steal_s: dict[int, float]
    """These two are by CPU, and empty if the kernel has never counted any."""
    own_s: float
    others_s: dict[psutil.Process, float]
    counters: dict[str, float]


class Telemetry:
    """Samples of one round, each covering the time since the one before."""

    def __init__(
        self, round_number: int, clock: Callable[[], float], cpus: Iterable[int] = (), pids: Iterable[int] = ()
    ) -> None:
        """`cpus` are those whose clock and governor matter. `pids` count as ours, with their descendants."""
        self._roots = {os.getpid(), *pids}
        self._sensors = Sensors(cpus)
        self._round = round_number
        self._clock = clock
        self._last = self._read()

    def due(self) -> bool:
        return self._clock() - self._last.t_s >= PERIOD_S

    def sample(self) -> Sample:
        before, now = self._last, self._read()
        self._last = now
        span_s = now.t_s - before.t_s
        idle_s, steal_s = _since(before.idle_s, now.idle_s), _since(before.steal_s, now.steal_s)
        # Linux times idleness exactly but samples busy time at its ticks, so busy is taken as the rest.
        busy_s = {cpu: span_s - idle - steal_s.get(cpu, 0) for cpu, idle in idle_s.items()}
        used_s = Counter({process: s - before.others_s.get(process, 0.0) for process, s in now.others_s.items()})
        others_s: dict[str, float] = defaultdict(float)
        pids: dict[str, int] = {}
        for process, seconds in (+used_s).most_common():
            others_s[name := _name(process)] += seconds
            pids.setdefault(name, process.pid)
        busiest = Counter(others_s).most_common(NAMED_PROGRAMS)
        return Sample(
            round=self._round,
            t_s=round(now.t_s, 4),
            span_s=round(span_s, 4),
            busy_s=_by_cpu(busy_s),
            steal_s=_by_cpu(steal_s) or None,
            own_s=round(now.own_s - before.own_s, 4),
            others_s={name: round(seconds, 4) for name, seconds in busiest},
            pids={name: pids[name] for name, _ in busiest},
            memory_available_bytes=psutil.virtual_memory().available,
            clock_mhz=self._sensors.clock_mhz(),
            temperature_c=self._sensors.temperature_c(),
            governor=self._sensors.governor(),
            on_battery=self._sensors.on_battery(),
            counters={
                name: round(now.counters[name] - then, 6)
                for name, then in before.counters.items()
                if name in now.counters
            },
        )

    def _read(self) -> _Reading:
        processes = [p for p in psutil.process_iter(["ppid", "cpu_times"]) if p.info["cpu_times"] is not None]
        ours = _family(self._roots, processes)
        own_s, others_s = 0.0, {}
        for process in processes:
            times = process.info["cpu_times"]
            if process.pid in ours:
                own_s += times.user + times.system + times.children_user + times.children_system
            else:
                others_s[process] = times.user + times.system
        cpus = _cpu_times()
        steal_s = {number: getattr(cpu, "steal", 0.0) for number, cpu in cpus.items()}
        return _Reading(
            t_s=self._clock(),
            idle_s={number: cpu.idle + getattr(cpu, "iowait", 0.0) for number, cpu in cpus.items()},
            steal_s=steal_s if any(steal_s.values()) else {},
            own_s=own_s,
            others_s=others_s,
            counters=self._sensors.counters() | {SLEPT: slept_s()},
        )


def allowed_cpus() -> set[int]:
    return set(os.sched_getaffinity(0)) if psutil.LINUX else set()


def _cpu_times() -> dict[int, Any]:
    """By the CPUs' own numbers. /proc/stat leaves out those that are offline, and psutil drops its labels."""
    times = psutil.cpu_times(percpu=True)
    if not any(map(any, times)):  # As under gVisor.
        return {}
    labels = re.findall(r"^cpu(\d+)", read_text(Path(getattr(psutil, "PROCFS_PATH", "/proc"), "stat")), re.MULTILINE)
    return dict(zip(map(int, labels), times, strict=True) if len(labels) == len(times) else enumerate(times))


def _family(roots: set[int], processes: list[psutil.Process]) -> set[int]:
    family = set(roots)
    while joining := {process.pid for process in processes if process.info["ppid"] in family} - family:
        family |= joining
    return family


def _name(process: psutil.Process) -> str:
    """Slow to read, so only the processes that did something are asked."""
    try:
        return process.name() or "?"
    except psutil.Error:
        return "?"


def _since(before: dict[int, float], now: dict[int, float]) -> dict[int, float]:
    return {cpu: now[cpu] - then for cpu, then in before.items() if cpu in now}


def _by_cpu(seconds: dict[int, float]) -> list[float]:
    return [round(seconds.get(cpu, 0.0), 4) for cpu in range(max(seconds, default=-1) + 1)]
