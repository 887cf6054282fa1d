"""Captures a whole step once, and replays it for every batch of the same shape."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch

from fairstep.worker.structure import leaves, tensors_in, with_tensors
from fairstep.worker.timing.devices import Accelerator
from fairstep.worker.timing.loop import Step, Stopwatch
from fairstep.worker.timing.paths import PathLog
from fairstep.worker.training.optimizers import groups_of, listed
from fairstep.worker.training.step import Call, Recipe, make_step

REHEARSALS = 3
"""Steps before the capture, in which libraries and the optimizer set themselves up. They are real training steps."""


class Graphed:
    def __init__(self, device: Accelerator, captured: Recipe, eager: Recipe, paths: PathLog, path: str) -> None:
        """`eager` takes the batches of other shapes. It differs from `captured` where that is compiled."""
        self.fallback: str | None = None
        self._device = device
        self._captured, self._eager = (replace(recipe, schedule=None) for recipe in (captured, eager))
        self._schedule = eager.schedule
        self._on_replay, self._on_preparing = paths.noting(path), paths.note_compilation
        self._groups = groups_of(listed(eager.optimizer))
        # A graph would keep a number for ever, but reads a tensor anew at each replay.
        self._rates = [torch.zeros((), device=device.place) for _ in self._groups] if self._schedule else []
        self._rates_sent: list[float | None] = [None] * len(self._rates)
        self._form: list[Any] | None = None
        self._rehearsed = 0
        self._replay: Callable[[], None] | None = None
        self._static: list[Any] = []
        self._inputs: list[torch.Tensor] = []
        self._loss: Any = None
        self._settings: list[dict[str, Any]] = []
        for group in self._groups:
            if "capturable" in group and device.place.type == "cuda":
                group["capturable"] = True

    def step(self, next_batch: Call, stopwatch: Stopwatch | None = None) -> Step:
        part = stopwatch.timed if stopwatch else lambda _, call: call
        data, update = part("data", next_batch), part("update", self._update)
        count = range(self._eager.batches_per_step)
        return lambda: (None, update([data() for _ in count]))

    def _update(self, batches: list[Any]) -> Any:
        form = [(leaf.shape, leaf.dtype) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves(batches)]
        self._form = self._form or form
        if form != self._form:
            loss = _once(self._eager, batches)
        elif self._rehearsed < REHEARSALS:
            self._rehearsed += 1
            self._on_preparing()
            # On the very buffers that will be captured, or compiled code might find them different and compile again.
            self._static = self._static or with_tensors(torch.clone, batches)
            self._inputs = tensors_in(self._static)
            self._fill_inputs(batches)
            loss = _once(self._captured, self._static)
        else:
            loss = self._replayed(batches) if self._replayable() else _once(self._captured, batches)
        if self._schedule:
            self._schedule(loss)
        return loss

    def _replayable(self) -> bool:
        if self._replay is None and any(tensor.layout != torch.strided for tensor in self._inputs):
            self.fallback = "Its batches hold sparse tensors, which cannot be refilled in place."
        if self.fallback is None and self._replay is None:
            self._capture()
        if self.fallback is None and self._schedule and self._settings != self._baked_settings():
            self.fallback = "Its schedule changes more than the learning rate, which a graph cannot follow."
        return self.fallback is None

    def _capture(self) -> None:
        self._on_preparing()
        self._settings = self._baked_settings()

        def work() -> None:
            self._loss = _once(self._captured, self._static)

        for optimizer in listed(self._eager.optimizer):
            optimizer.zero_grad()  # So that the gradients are allocated within the graph.
        try:
            with self._rates_as_tensors():
                self._replay = self._device.capture(work)
        except RuntimeError as error:
            # Ending a broken capture raises too, and would hide what broke it.
            cause = str(error.__context__ or error).strip().partition("\n")[0]
            self.fallback = f"Its step could not be captured: {cause.rstrip('.')}."
            if (self._schedule or self._eager.scaler) and not all(group.get("fused") for group in self._groups):
                self.fallback += " With a schedule or in fp16, the optimizer may need `fused=True`."
            if scaler := self._eager.scaler:
                scaler._per_optimizer_states.clear()  # It may have stopped between unscaling and updating.

    def _replayed(self, batches: list[Any]) -> Any:
        assert self._replay
        self._fill_inputs(batches)
        for index, rate in enumerate(self._rates):
            if (wanted := float(self._groups[index]["lr"])) != self._rates_sent[index]:
                rate.fill_(wanted)
                self._rates_sent[index] = wanted
        self._replay()
        self._on_replay()
        return with_tensors(torch.clone, self._loss)  # The next replay overwrites it.

    def _fill_inputs(self, batches: list[Any]) -> None:
        for static, fresh in zip(self._inputs, tensors_in(batches), strict=True):
            static.copy_(fresh)

    def _baked_settings(self) -> list[dict[str, Any]]:
        return [{key: value for key, value in group.items() if key not in ("lr", "params")} for group in self._groups]

    @contextmanager
    def _rates_as_tensors(self) -> Iterator[None]:
        """For the capture alone, so that the schedule works on numbers and never reads the device."""
        numbers = [group["lr"] for group in self._groups]
        for group, rate in zip(self._groups, self._rates, strict=False):
            group["lr"] = rate
        try:
            yield
        finally:
            for group, number in zip(self._groups, numbers, strict=True):
                group["lr"] = number


def _once(recipe: Recipe, batches: list[Any]) -> Any:
    _, loss = make_step(recipe, iter(batches).__next__)()
    return with_tensors(torch.Tensor.detach, loss)
