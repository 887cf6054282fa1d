"""The real measuring loop, on a simulated clock and workers whose step times are known."""

import itertools
import math
import random
from types import SimpleNamespace

from made_up import HOST, SCRUBBER, audited, describe, probe
from stand_in_worker import StandInWorker

from fairstep.measure import case as measuring
from fairstep.measure import meters, rounds, trial
from fairstep.measure.resuming import find_resumed
from fairstep.measure.workers import parents
from fairstep.measure.workers.errors import OutOfMemoryError
from fairstep.measure.workers.process import Placement
from fairstep.records import model
from fairstep.records.writing import AttemptWriter
from fairstep.suite.task import Task

BURST_S = 0.02
HOG = ("hog", 4242)


class Launcher:
    environment = model.Environment(name="simulated", lock_digest="a" * 64, runtime="apptainer")


def steady(seconds):
    return lambda step, ran_s: seconds


def noisy(seconds, seed=0, deviation=0.04):
    draw = random.Random(seed)
    return lambda step, ran_s: seconds * draw.lognormvariate(0, deviation)


def having(cost, **attributes):
    vars(cost).update(attributes)
    return cost


class Bursts:
    """Another program, which wants a core for 20 ms at a time and for this share of all time."""

    def __init__(self, cores=0.0, seed=0):
        self.cores, self._draw = cores, random.Random(seed)
        self._from_s, self._to_s = (0.0, math.inf) if cores >= 1 else (0.0, 0.0)

    def waited_s(self, now_s, work_s):
        """During a burst, a step gets half of its core."""
        waited_s = 0.0
        while self.cores and work_s > 1e-12:
            while self._to_s <= now_s:
                self._from_s = self._to_s + self._draw.expovariate(self.cores / (1 - self.cores) / BURST_S)
                self._to_s = self._from_s + BURST_S
            is_shared = now_s >= self._from_s
            done_s = min(work_s, (self._to_s - now_s) / 2 if is_shared else self._from_s - now_s)
            now_s, work_s = now_s + done_s * (1 + is_shared) + 1e-12, work_s - done_s
            waited_s += done_s * is_shared
        return waited_s


class Loop:
    """`measure(a=f, b=g)`, where f(step, seconds that this worker has run) is that step's time in seconds.

    An f with a `thaw` or `start` method is told of those too. Arms with the same f share a parent. An f may also have
    `memory`, its share of all there is, `is_spared`, if other programs find a core that it does not use, and
    `serial_from_s`, the length from which a step is the work of one thread. `pauses` is what a hypervisor adds.
    """

    def __init__(self, folder, replace, seed=0):
        """`replace` sets an attribute until the loop is done with."""
        self.folder, self.now, self.statuses = folder, SimpleNamespace(s=0.0), []
        self.load, self.counts_waits, self.killed_at_s = Bursts(), False, math.inf
        self.forks, self.living, self.host, self.hindrances = True, [], HOST, {}
        self.pauses, self.stolen_s, self.draw = lambda work_s: 0.0, 0.0, random.Random(seed)
        draw = random.Random(seed)
        for owner in (trial, parents):
            replace(owner, "WorkerProcess", lambda *given: Worker(self, *given))
        replace(measuring, "Supervisor", lambda *_: SimpleNamespace(close=lambda: None, scratch=folder, pids=[]))
        replace(rounds, "Telemetry", lambda number, clock, *_: Telemetry(self, number, clock))
        replace(meters, "PackageEnergy", lambda: SimpleNamespace(total_j=lambda: None))
        replace(random, "SystemRandom", lambda: draw)

    def measure(self, budget_s=60, target_error=0.0, forks=True, arms=None, whole_trials=False, waivers=(), **costs):
        """A second call makes a second attempt, or goes on with one that was killed."""
        self.forks, self.statuses = forks, []
        arms = [model.Arm(name=name, env="simulated", **(arms or {}).get(name, {})) for name in costs]
        shared = {"params": {}, "arms": arms}
        asked = {"budget_s": budget_s, "target_error": target_error, "whole_trials": whole_trials}
        case = model.Case(key="c", workload="w", workload_digest="d", **asked, **shared)
        paths = {"file": self.folder, "folder": self.folder, "code_files": []}
        task = Task(name="w", digest="d", function="build", **shared, **paths)
        entrants = {
            name: measuring.Entrant(Placement(Launcher, 2, None, cost), probe()) for name, cost in costs.items()
        }
        resumed = find_resumed(
            self.folder / "cases/c", task, measuring.setting_of(self.host, entrants), self.hindrances
        )
        writer = AttemptWriter(self.folder / "cases/c", SCRUBBER, resumed and resumed.folder)
        told, clock = self.statuses.append, lambda: self.now.s
        measuring.measure_case(task, case, entrants, {}, self.host, writer, told, clock, resumed=resumed)
        describe(self.folder, [case], waivers=waivers)
        return audited(self.folder)


class Telemetry:
    def __init__(self, loop, number, clock):
        self._loop, self._number, self._clock, self._last_s = loop, number, clock, clock()

    def due(self):
        return self._clock() - self._last_s >= 0.5

    def sample(self):
        span_s, self._last_s = max(self._clock() - self._last_s, 1e-4), self._clock()
        used_s = self._loop.load.cores * span_s
        seen = {"busy_s": [used_s], "others_s": {HOG[0]: used_s}, "pids": dict([HOG])}
        stolen_s, self._loop.stolen_s = self._loop.stolen_s, 0.0
        calm = {"steal_s": [stolen_s] if stolen_s else None, "own_s": 0, "memory_available_bytes": 1}
        return model.Sample(round=self._number, t_s=self._last_s, span_s=span_s, **seen, **calm)


class Worker(StandInWorker):
    def __init__(self, loop, supervisor, placement, cwd, parent=None):
        self.loop, self.now = loop, loop.now
        self.cost, self.steps, self.ran_s, self.forked = placement.vars, itertools.count(), 0.0, bool(parent)

    def take(self, op, **arguments):
        self.op, self.request = op, arguments
        if op == "run":
            began_s, self.now.running = self.now.s, self.cost
            self.steps_run = self.run(**arguments)
            self.done_s, self.now.s = self.now.s, began_s

    def is_busy_after(self, seconds):
        self.now.s = min(self.now.s + seconds, self.done_s)
        return self.now.s < self.done_s

    def reply(self):
        now, loop = self.now, self.loop
        if now.s >= loop.killed_at_s:
            loop.killed_at_s = math.inf
            raise KeyboardInterrupt
        if self.op == "run":
            now.s, now.running = self.done_s, None
            return self.steps_run
        now.s += {"import": 1, "start": getattr(self.cost, "start_s", 0.05 if self.forked else 1)}.get(self.op, 0)
        if self.op == "start":
            loop.living.append(self)
            if sum(getattr(worker.cost, "memory", 0) for worker in loop.living) > 1:
                raise OutOfMemoryError("can't allocate memory", "Traceback")
            getattr(self.cost, "start", lambda: None)()
        ready = {"import_s": 0, "build_s": 0, "parameters": 1, "unit": "x", "epoch_items": None, "optimizer": ""}
        ready["device"] = getattr(self.cost, "device", None)
        now.s += self.request.get("seconds", 0)
        replies = {"import": {"forks": loop.forks, "at": 0}, "start": ready, "memory": {"peak_bytes": 1}}
        return replies.get(self.op, {"seconds": self.request["seconds"]} if self.op == "soak" else {})

    def run(self, steps, split, metered=None, room_bytes=None):
        step_ns, compiled_in, waits_s, stolen_s = [], [], [], 0.0
        getattr(self.cost, "thaw", lambda: None)()
        for step in itertools.islice(self.steps, steps):
            seconds = self.cost(step, self.ran_s)
            waited_s = 0.0 if hasattr(self.cost, "is_spared") else self.loop.load.waited_s(self.now.s, seconds)
            # The wait of the main thread, and that of all threads. In a serial step the others hold nothing up.
            main_s = waited_s * self.loop.draw.random()
            waits_s.append((main_s, waited_s + getattr(self.cost, "own_wait", 0) * seconds))
            seconds += main_s if seconds >= getattr(self.cost, "serial_from_s", math.inf) else waited_s
            paused_s = self.loop.pauses(seconds)
            seconds, stolen_s = seconds + paused_s, stolen_s + paused_s
            self.now.s, self.ran_s = self.now.s + seconds, self.ran_s + seconds
            if step in getattr(self.cost, "compiles", ()):
                compiled_in.append(len(step_ns))
            step_ns.append(round(seconds * 1e9))
        reply = {"step_ns": step_ns, "loss": [1.0] * steps, "items": [1] * steps, "threads": 2}
        reply |= {"parts_ns": {"data": [max(0, ns - 10**6) for ns in step_ns]}} if split else {}
        reply |= {"compiled_in": compiled_in, "path": "compile" if hasattr(self.cost, "compiles") else "eager"}
        self.loop.stolen_s += stolen_s
        if self.loop.counts_waits and metered:
            edges = itertools.accumulate([steps - sum(metered), *metered])
            sums = (map(sum, zip(*waits_s[first:end], strict=True)) for first, end in itertools.pairwise(edges))
            reply["waits"] = [{"main_queued_s": main, "queued_s": of_all} for main, of_all in sums]
            ticks = int(100 * stolen_s + self.loop.draw.random()) if stolen_s else 0
            reply["waits"][-1]["stolen_s"] = ticks / 100
        return reply | {"helpers": getattr(self.cost, "helpers", 0)}

    def close(self):
        if self in self.loop.living:
            self.loop.living.remove(self)
        return ""
