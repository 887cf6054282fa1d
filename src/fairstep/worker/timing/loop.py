"""Clocks steps: on the CPU by its clock, and on an accelerator by events in its queue."""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch

from fairstep.protocol import File, Memory, Seconds, StepFacts, Steps
from fairstep.worker.process import memory
from fairstep.worker.program import Program
from fairstep.worker.timing.devices import Accelerator, place_of, waiting_clock
from fairstep.worker.timing.heating import heat
from fairstep.worker.timing.queueing import QueueMeter
from fairstep.worker.timing.usage import UsageMeter
from fairstep.worker.training.losses import kept

Step = Callable[[], tuple[Any, Any]]
"""Makes one update. Returns its batch and loss, or a list of each where batches are accumulated."""
TRACE = "trace.json"


@dataclass
class Timed:
    step_ns: list[int] = field(default_factory=list)
    loss: list[float] = field(default_factory=list)
    items: list[float] = field(default_factory=list)
    last_batch: Any = None
    parts_ns: dict[str, list[int]] = field(default_factory=dict)

    def slowest_step(self) -> int:
        return self.step_ns.index(max(self.step_ns))


class TimedProgram(Program):
    """A program whose steps run in this process, on Fairstep's clock. It gives them to `_time` in `_take_steps`."""

    def __init__(self, device: Accelerator | None, least_span_ns: int = 0, has_losses: bool = True) -> None:
        self._device, self._place, self._has_losses = device, place_of(device), has_losses
        self._timer = DeviceTimer(device, least_span_ns) if device else None
        self._clock_ns = waiting_clock(device)
        self._stopwatch = Stopwatch(self._clock_ns)
        self._usage = UsageMeter()
        self._timed = Timed()
        self._device_peak_bytes = 0
        self._queue: QueueMeter | None = None

    def run(self, steps: int, split: bool = False, metered: list[int] | None = None) -> Steps:
        self._queue = QueueMeter(steps, metered) if metered and not self._device else None
        facts = self._take_steps(steps, split)
        timed, self._timed = self._timed, Timed()
        losses = [loss if math.isfinite(loss) else None for loss in timed.loss] if self._has_losses else None
        return Steps(
            **vars(facts),
            step_ns=timed.step_ns,
            loss=losses,
            items=timed.items,
            parts_ns=timed.parts_ns or None,
            waits=self._queue.waits() if self._queue else None,
        )

    def heat(self, seconds: float) -> Seconds:
        assert self._device
        self._note_peak()
        spent_s = heat(self._device, seconds)
        self._device.take_peak_bytes()
        return Seconds(spent_s)

    def read_memory(self) -> Memory:
        self._note_peak()
        return Memory(memory.peak_bytes(), self._device_peak_bytes or None)

    def trace(self, steps: int) -> File:
        with torch.profiler.profile(record_shapes=True, acc_events=True) as profile:
            for _ in range(steps):
                with torch.profiler.record_function("step"):
                    self.run(1)
        profile.export_chrome_trace(str(Path.home() / TRACE))
        return File(TRACE)

    def _take_steps(self, steps: int, split: bool) -> StepFacts:
        raise NotImplementedError

    def _time(
        self, step: Step, steps: int, read: Callable[[Any], float], count: Callable[[Any], float], varying: bool
    ) -> None:
        """On an accelerator, `count` is called after each step without its batch."""
        self._timed.last_batch = None  # Or the next step would not free it.
        if self._timer:
            more = self._timer.time(step, steps, read, lambda: count(None))
        else:
            more = time_on_host(step, steps, read, count, varying, self._queue, len(self._timed.step_ns))
        self._timed.step_ns += more.step_ns
        self._timed.loss += more.loss
        self._timed.items += more.items
        self._timed.last_batch = more.last_batch

    def _time_parts(self, steps: int, time_one: Callable[[], None]) -> None:
        for _ in range(steps):
            self._stopwatch.spent_ns.clear()
            time_one()
            for part, spent_ns in self._stopwatch.spent_ns.items():
                self._timed.parts_ns.setdefault(part, []).append(spent_ns)

    def _note_peak(self) -> None:
        if self._device:
            self._device_peak_bytes = max(self._device_peak_bytes, self._device.take_peak_bytes())


def time_on_host(
    step: Step,
    steps: int,
    read: Callable[[Any], float],
    count: Callable[[Any], float],
    varying: bool,
    queue: QueueMeter | None = None,
    done: int = 0,
) -> Timed:
    """Counting items and reading the loss happen between steps, off the clock. `done` is the run's steps so far."""
    clock_ns = time.perf_counter_ns
    step_ns, losses, counts = [], [], []
    for number in range(done, done + steps):
        if queue:
            queue.before_step(number)
        batch = loss = None  # The step holds them too, and frees them on the clock.
        began = clock_ns()
        batch, loss = step()
        ended = clock_ns()
        step_ns.append(ended - began)
        losses.append(read(loss))
        if varying:
            counts.append(count(batch))
    if queue:
        queue.before_step(done + steps)
    return Timed(step_ns, losses, counts or [count(batch)] * steps, batch)


class DeviceTimer:
    """Waits before a block and after it, and never in between, so the host runs ahead as in real training.

    A step lasts from the event before it to the one after it. That holds the time in which the device stood idle
    for the host too, so the steps add up to the block's wall time.
    """

    def __init__(self, device: Accelerator, least_span_ns: int = 0) -> None:
        """Steps shorter than `least_span_ns` share an event and its time, since an event costs as much as a launch."""
        self._device = device
        self._least_span_ns = least_span_ns
        self._events: list[Any] = []
        self._together = 1

    def time(self, step: Step, steps: int, read: Callable[[Any], float], take_items: Callable[[], float]) -> Timed:
        together = steps if self._device.events_wait else self._together
        groups = [min(together, steps - first) for first in range(0, steps, together)]
        while len(self._events) <= len(groups):
            self._events.append(self._device.event())
            self._events[-1].record()  # It is only made now, which would otherwise fall into a step.
        events, losses, counts = self._events[: len(groups) + 1], [], []
        self._device.wait()
        events[0].record()
        for size, event in zip(groups, events[1:], strict=True):
            for _ in range(size):
                losses.append(kept(step()[1]))
                counts.append(take_items())
            event.record()
        self._device.wait()
        spans_ns = [before.elapsed_time(after) * 1e6 for before, after in pairwise(events)]
        step_ns = [max(1, round(ns / size)) for ns, size in zip(spans_ns, groups, strict=True) for _ in range(size)]
        self._together = max(1, self._least_span_ns // min(step_ns))
        return Timed(step_ns, list(map(read, losses)), counts)


class Stopwatch:
    """Adds up the time that each part of a step takes."""

    def __init__(self, clock_ns: Callable[[], int]) -> None:
        self.spent_ns: Counter[str] = Counter()
        self._clock_ns = clock_ns

    def timed(self, part: str, call: Callable[..., Any]) -> Callable[..., Any]:
        clock_ns, spent_ns = self._clock_ns, self.spent_ns

        def timed_call(*arguments: Any) -> Any:
            began = clock_ns()
            result = call(*arguments)
            elapsed_ns = clock_ns() - began
            spent_ns[part] += elapsed_ns
            return result

        return timed_call
