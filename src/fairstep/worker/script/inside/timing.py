"""Times the steps that the worker asks a rank for."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import pairwise
from typing import Any
from unittest.mock import patch

import torch
from torch.utils.data.dataloader import _BaseDataLoaderIter

from fairstep.protocol import Break, Seconds, State, Steps
from fairstep.worker.script.inside.finder import StepFinder
from fairstep.worker.script.inside.models import Models
from fairstep.worker.script.inside.step import Step, Stepping
from fairstep.worker.timing.devices import device_in_use
from fairstep.worker.timing.heating import heat
from fairstep.worker.timing.queueing import QueueMeter, busiest_threads
from fairstep.worker.timing.usage import UpdateCounter, UsageMeter, count_helpers
from fairstep.worker.training.losses import kept, number


def device_of(models: Models) -> torch.device:
    """That of its largest weight."""
    largest = max(models.parameters(), key=torch.Tensor.numel, default=None)
    return torch.device("cpu") if largest is None else largest.device


class Timer:
    def __init__(self, finder: StepFinder, first: Step, ranks: int) -> None:
        """The `first` step has been made already."""
        self.device = device_in_use(device_of(finder.models))
        self._finder, self._timeline = finder, finder.timeline
        self._ahead = [first]
        """Steps that were made before they were asked for."""
        if self.device:
            self._timeline.wait = self.device.wait
            self._timeline.mark_again(first)
        self._has_rows = bool(first.rows)
        self._usage, self._updates = UsageMeter(), UpdateCounter(finder.models, finder.models.optimizers, False)
        self._threads: list[int] = []
        self._graphs = self._peak_bytes = 0
        self._is_alone = ranks == 1

    def run(self, steps: int, split: bool, metered: list[int] | None) -> Stepping[Steps]:
        """The time of a step still holds its `breaks`, since another rank's may be longer."""
        made, self._ahead = self._ahead[:steps], self._ahead[steps:]
        step_ns, compiled_in = [step.ns for step in made], [0] if made and self._has_compiled() else []
        queue = self._queue_meter(steps, metered) if metered and not self.device and self._is_alone else None
        wanted, has_events = steps - len(made), self.device and not self.device.events_wait and not split
        events = self._events(wanted + 1) if has_events else []
        with self._splitting() if split else nullcontext():
            for event in events[1:] or [None] * wanted:
                if queue:
                    queue.before_step(len(made))
                made.append(step := (yield))
                if event:
                    event.record()
                elif self.device:
                    self._timeline.mark_again(step)
                step.losses = kept(step.losses)
                if step.ran_compiled and self._has_compiled():
                    compiled_in.append(len(made) - 1)
        if queue:
            queue.before_step(steps)
        if self.device:
            self.device.wait()
        by_events = [round(before.elapsed_time(after) * 1e6) for before, after in pairwise(events)]
        step_ns += by_events or [step.ns for step in made[len(step_ns) :]]
        waits = queue.waits() if queue else None
        if waits and waits[-1].queued_s is None:
            self._threads = []  # One of them may have been replaced.
        return replace(self._described(made, step_ns, split), compiled_in=compiled_in, waits=waits)

    def note_made(self, step: Step) -> None:
        step.losses = kept(step.losses)
        self._ahead.append(step)

    def heat(self, seconds: float) -> Seconds:
        if not self.device:
            return Seconds()
        self.device_peak_bytes()
        spent_s = heat(self.device, seconds)
        self.device.take_peak_bytes()
        return Seconds(spent_s)

    def device_peak_bytes(self) -> int | None:
        if self.device:
            self._peak_bytes = max(self._peak_bytes, self.device.take_peak_bytes())
        return self._peak_bytes or None

    def _described(self, made: list[Step], step_ns: list[int], split: bool) -> Steps:
        parts = [step.parts_ns(with_waiting=not (self._is_alone or self.device)) for step in made] if split else []
        losses = list(map(loss_of, made))
        return Steps(
            threads=torch.get_num_threads(),
            helpers=count_helpers(),
            path=["compile" if step.ran_compiled and self._graphs else "eager" for step in made],
            usage=replace(self._usage.take(), updates=self._updates.take(len(made))),
            state=State(graph_breaks=sum(_counters("graph_break").values())),
            step_ns=[max(1, ns) for ns in step_ns],
            loss=None
            if None in losses
            else [one if one is not None and math.isfinite(one) else None for one in losses],
            items=[float(step.rows or 1) if self._has_rows else 1.0 for step in made],
            parts_ns={name: [own[name] for own in parts] for name in set().union(*parts)} or None,
            breaks=[Break(place, *chore) for place, step in enumerate(made) for chore in step.chores_ns.items()],
        )

    def _events(self, count: int) -> list[Any]:
        assert self.device
        events = [self.device.event() for _ in range(count)]
        for event in events:
            event.record()  # It is only made now, which would otherwise fall into a step.
        self.device.wait()
        events[0].record()
        return events

    def _queue_meter(self, steps: int, metered: list[int]) -> QueueMeter:
        self._threads = self._threads or busiest_threads(torch.get_num_threads())
        return QueueMeter(steps, metered, self._threads)

    def _has_compiled(self) -> bool:
        """Since it was last asked."""
        before, self._graphs = self._graphs, _counters("stats").get("unique_graphs", 0)
        return self._graphs != before

    @contextmanager
    def _splitting(self) -> Iterator[None]:
        timeline = self._timeline

        def timing_data(next_batch: Callable[[Any], Any]) -> Callable[[Any], Any]:
            def timed(batches: Any) -> Any:
                if timeline.is_in_a_break or not timeline.is_on_its_thread or not torch.is_grad_enabled():
                    return next_batch(batches)
                part = timeline.part
                timeline.mark("data")
                try:
                    return next_batch(batches)
                finally:
                    timeline.mark(part)

            return timed

        with patch.object(_BaseDataLoaderIter, "__next__", timing_data(_BaseDataLoaderIter.__next__)):
            timeline.is_split = True
            yield
            timeline.is_split = False


def _counters(kind: str) -> dict[str, int]:
    """torch.compile's own."""
    dynamo = sys.modules.get("torch._dynamo.utils")
    return dynamo.counters[kind] if dynamo else {}


def loss_of(step: Step) -> float | None:
    """All that the step differentiated, which is its loss however it is spread over batches."""
    losses = [loss for loss in step.losses if loss is not None]
    return sum(map(number, losses)) if losses else None
