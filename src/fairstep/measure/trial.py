"""A trial while it runs: one fresh worker of one arm, whose replies go into the trial's log."""

import math
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from fairstep import limits, protocol
from fairstep.hosts.cgroups import room_bytes
from fairstep.measure.context import Context
from fairstep.measure.meters import Metering
from fairstep.measure.spec import TrialSpec, arm_label
from fairstep.measure.workers.errors import WorkerError
from fairstep.measure.workers.parents import Parent
from fairstep.measure.workers.process import WorkerProcess
from fairstep.measure.workers.replies import check_steps
from fairstep.observations import Probe
from fairstep.protocol import Capabilities, ChoreName, Memory, Reply, Request, RunSteps, State, Steps, Wait
from fairstep.records.capabilities import capabilities_of
from fairstep.records.model import Block, Chore, Closed, Opened, Phase, Ready, Replay, Soak, Usage
from fairstep.records.trial import TrialWriter
from fairstep.stats.counted import TRACED

_GROWING: tuple[Phase, ...] = ("check", "twin", "first", "warmup", "train")
_MAY_COMPILE: tuple[Phase, ...] = ("check", "twin", "first")
_COUNTED: tuple[Phase, ...] = ("timed", "anchor")
_MOST_REPEATS = 50


class LiveTrial:
    def __init__(self, context: Context, spec: TrialSpec, parent: Parent | None) -> None:
        task, supervisor = context.task, context.supervisors[spec.placement.launcher]
        self.arm = spec.arm
        self.steps, self.traced_steps, self.traced_s = 0, 0, 0.0
        self.compiling_s = self.timed_s = self.breaks_s = 0.0
        self._context, self._stem = context, context.writer.unused_stem(spec.file_stem(task))
        self._gpu: str | None = None
        self._holding = ExitStack()
        self._state, self._memory = State(), Memory()
        self._replay: Replay | None = None
        began_s = self._now()
        self._start = replace(spec.request(task, supervisor.scratch, context.budget_s), room_bytes=self._room())
        opened = Opened(
            arm=spec.arm.name,
            role=spec.role,
            seed=spec.seed,
            round=spec.round,
            t_s=began_s,
            cpus=spec.placement.cpus,
            started_alone=spec.alone,
            parent=parent.number if parent else None,
            parent_s=round(parent.start_s, 6) if parent else 0.0,
            rounded_as=self._start.setup.rounded_as,
            replayed=self._start.setup.replayed,
            own_params=spec.own_params,
        )
        writer = TrialWriter(context.writer, f"{self._stem}.jsonl", opened)
        self.log, self.note = writer.trial, writer.note
        self._worker = WorkerProcess(supervisor, spec.placement, task.folder, parent.worker if parent else None)
        self._is_running = True
        self._worker.send(self._start)

    @property
    def capabilities(self) -> Capabilities:
        return capabilities_of(self.arm, self.log.ready)

    def wait_until_ready(self) -> None:
        started = self._worker.receive(self._start, self._context.patience_s)
        ahead_s = started.script.ahead_s if started.script else 0.0
        self.note(Ready(wall_s=max(0.0, self._now() - self.log.opened.t_s - ahead_s), **vars(started)))
        if started.device and started.device.uuid:
            self._gpu = started.device.uuid
            self._holding.enter_context(self._context.meters.using(self._gpu))

    def run(self, *parts: tuple[Phase, int], split: bool = False) -> None:
        """Run the given numbers of steps without a break, and log each part under its phase.

        A step that compiles is start-up, whenever it comes. Timed steps around it do not count, and are run again.
        """
        phases = [phase for phase, steps in parts for _ in range(steps)]
        metered = [steps for phase, steps in parts if phase in _COUNTED and self.capabilities.fairstep_clock]
        for _ in range(_MOST_REPEATS):
            room_bytes = self._room() if phases[0] in _GROWING else None
            reply, metering = self._metered(RunSteps(len(phases), split, metered or None, room_bytes=room_bytes))
            if not reply.compiled_in or phases[0] in _MAY_COMPILE:
                return self._log_blocks(reply, parts, metering)
            uncounted: Phase = phases[-1] if phases[-1] in ("warmup", "train") else "settle"
            runs = groupby(range(len(phases)), set(reply.compiled_in).__contains__)
            self._log_blocks(reply, [("compile" if hit else uncounted, len(list(run))) for hit, run in runs], metering)
            if uncounted == "train":
                return None
        raise WorkerError(
            f"It never stopped compiling: it compiled again in {_MOST_REPEATS} consecutive groups of steps."
        )

    def heat_device(self, seconds: float) -> None:
        if (spent_s := self._ask(protocol.HeatDevice(seconds), seconds).seconds) is not None:
            self.note(Soak(seconds=spent_s))

    def note_memory(self) -> None:
        self._memory = self._ask(protocol.ReadMemory())

    def time_chore(self, name: ChoreName) -> None:
        if (seconds := self._ask(protocol.TimeChore(name)).seconds) and 0 < seconds < math.inf:
            self.note(Chore(name=name, seconds=seconds))

    def take_census(self) -> None:
        if census := self._ask(protocol.TakeCensus(room_bytes=self._room())):
            self.note(census)

    def inspect(self, most_steps: int | None = None) -> None:
        most_steps = most_steps if self.capabilities.fairstep_clock else None
        if inspection := self._ask(protocol.Inspect(most_steps, room_bytes=self._room())):
            self.note(inspection)

    def probe(self) -> Probe:
        """Of the libraries as this very process has them. Nothing can follow it."""
        return self._ask(protocol.TakeProbe(0, self.arm.device, self._context.host.cache_bytes))

    def replay(self, steps: int) -> None:
        """One more stretch."""
        reply = self._ask(protocol.ReplaySteps(steps, room_bytes=self._room()))
        so_far = self._replay.stretches if self._replay else []
        self._replay = Replay(build=reply.build, stretches=[*so_far, reply.stretch])

    def keep_trace(self, steps: int) -> None:
        if file := self._ask(protocol.TraceSteps(steps)).file:
            name = f"traces/{arm_label(self._context.task, self.arm)}.json"
            self._context.writer.keep_text(name, self._worker.read_text(file))

    def evaluate(self) -> dict[str, float | None] | None:
        return self._ask(protocol.Evaluate()).metrics

    def read_printed(self, pattern: str) -> list[tuple[int, str]]:
        return self._ask(protocol.ReadPrinted(pattern, limits.PATTERN_SECONDS)).matches

    def last_lines(self, count: int) -> list[str]:
        return (self._worker.last_words() or "").splitlines()[-count:]

    def save_weights(self) -> Path:
        """The file lasts until the case ends."""
        if not (file := self._ask(protocol.SaveWeights()).file):
            raise WorkerError("It has no weights to save.")
        return (self._worker.home / file).replace(self._worker.home.with_suffix(Path(file).suffix or ".weights"))

    def close(self, error: str | None = None) -> None:
        if self.log.closed:
            return
        self.end_worker()
        closed = Closed(
            error=error,
            peak_memory_bytes=self._memory.peak_bytes,
            device_peak_bytes=self._memory.device_peak_bytes,
            replay=self._replay,
            **vars(self._state),
        )
        self.note(closed)

    def end_worker(self) -> None:
        """Another can then have its memory, while its log stays open."""
        self._holding.close()
        if self._is_running and (printed := self._worker.close()):
            self._context.writer.keep_text(f"{self._stem}.output.txt", printed)
        self._is_running = False

    def _metered(self, request: RunSteps) -> tuple[Steps, Metering]:
        expected_s = request.steps * max(self.log.blocks[-1].step_ns) / 1e9 if self.log.blocks else 0.0
        metering = Metering(self._context.meters, self._gpu, self._context.clock)
        deadline_s = metering.began_s + self._context.patience_s + 2 * expected_s
        self._worker.send(request)
        metering.read_gpu_while(self._worker.is_busy_after, deadline_s)
        reply = self._worker.receive(request, max(1.0, deadline_s - self._now()))
        metering.stop()
        if not self.capabilities.fairstep_clock:
            check_steps(reply, request.steps, metering.span_s, is_warm=bool(self.log.blocks))
        if reply.state and reply.state != State():
            self._state = reply.state
        for one in reply.breaks if self.capabilities.own_loop else ():
            self.note(Chore(name=one.chore, seconds=one.ns / 1e9, step=self.steps + one.step + 1))
            self.breaks_s += one.ns / 1e9
        self.steps += request.steps
        return reply, metering

    def _log_blocks(self, reply: Steps, parts: Iterable[tuple[Phase, int]], metering: Metering) -> None:
        own_clock = not self.capabilities.fairstep_clock
        path = self.arm.mode if own_clock else reply.path or "eager"
        waits = iter(reply.waits or [] if self.capabilities.fairstep_clock else [])
        first, t_s, total_ns = 0, metering.began_s, sum(reply.step_ns)
        usage = Usage(steps=len(reply.step_ns), seconds=total_ns / 1e9, **vars(reply.usage)) if reply.usage else None
        for phase, steps in parts:
            if not steps:
                continue
            span = slice(first, first + steps)
            spent_s = sum(reply.step_ns[span]) / 1e9
            block = Block(
                phase=phase,
                t_s=round(t_s, 6),
                threads=reply.threads,
                helpers=reply.helpers,
                step_ns=reply.step_ns[span],
                parts_ns=reply.parts_ns and {part: ns[span] for part, ns in reply.parts_ns.items()},
                loss=reply.loss and reply.loss[span],
                items=reply.items[span],
                paths={path: steps} if isinstance(path, str) else Counter(path[span]),
                energy_j=metering.energy_j(spent_s),
                gpu=metering.readings_in(t_s, spent_s),
                usage=usage if span.stop == len(reply.step_ns) else None,
                waited_s=(metering.span_s * spent_s * 1e9 / total_ns or None) if own_clock else None,
                **vars(next(waits, Wait()) if phase in _COUNTED else Wait()),
            )
            self.note(block)
            first, t_s = span.stop, t_s + spent_s
            if phase == "compile":
                self.compiling_s += spent_s
            if phase == "timed":
                self.timed_s += spent_s
            if phase in TRACED:
                self.traced_steps, self.traced_s = self.traced_steps + steps, self.traced_s + spent_s

    def _room(self) -> int | None:
        """A GPU's driver maps far more than it uses, and its own memory runs out harmlessly."""
        return room_bytes() if self.arm.device == "cpu" else None

    def _ask(self, request: Request[Reply], expected_s: float = 0.0) -> Reply:
        return self._worker.ask(request, self._context.patience_s + 2 * expected_s)

    def _now(self) -> float:
        return round(self._context.clock(), 6)
