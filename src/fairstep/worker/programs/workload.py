"""Runs a workload's steps as an arm asks: on its device, in its dtype, and eagerly, compiled or graphed."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from fairstep.worker import toolchain
from fairstep.worker.inspection.census import take_census
from fairstep.worker.inspection.fingerprints import shapes_of
from fairstep.worker.inspection.steps import watch_steps
from fairstep.worker.inspection.strays import first_stray
from fairstep.worker.inspection.weights import Origin, Weights, count_parameters, has_its_sizes
from fairstep.worker.process.affinity import Affinity
from fairstep.worker.runner import Message, Runner
from fairstep.worker.setup import Setup, UnsupportedError
from fairstep.worker.timing import compiling
from fairstep.worker.timing.devices import Accelerator
from fairstep.worker.timing.graphs import Graphed
from fairstep.worker.timing.loop import Step, Steps, mean_loss, number
from fairstep.worker.timing.paths import PathLog
from fairstep.worker.timing.usage import UpdateCounter
from fairstep.worker.training import optimizers, precision
from fairstep.worker.training.feed import DeviceFeed, ItemCounter, endless
from fairstep.worker.training.portable import PortableRandomness
from fairstep.worker.training.rounding import RoundedOtherwise
from fairstep.worker.training.step import Call, Recipe, make_step
from fairstep.workload import Workload

WEIGHTS = "weights.pt"
_Evidence = TypeVar("_Evidence")


def _if_possible(gather: Callable[[], _Evidence]) -> _Evidence | None:
    """Evidence that cannot be had is unknown, and must not stop a workload that trains."""
    try:
        return gather()
    except Exception:
        return None


class Training(Runner):
    def __init__(
        self,
        workload: Workload,
        affinity: Affinity,
        setup: Setup = Setup(),  # noqa: B008
        device: Accelerator | None = None,
        checking: bool = False,
        own_optimizers: Sequence[Any] = (),
    ) -> None:
        """`own_optimizers` are those that the workload made as it was built."""
        super().__init__(device)
        for parameter in workload.model.parameters():
            if parameter.device.type != "cpu":
                raise ValueError(f"The model is on {parameter.device}. Build it on the CPU.")
        self._rounding = RoundedOtherwise(setup.rounded_as) if setup.rounded_as else contextlib.nullcontext()
        self._items = ItemCounter(workload.items)
        workload.model.to(self._place).train(setup.task == "train")
        self._workload, self._setup = workload, setup
        self._portable = PortableRandomness() if checking else None
        self._rehearsed = False
        self._paths = PathLog()
        self._compiler = compiling.CompileWatch(affinity, setup.cache, self._paths.note_compilation)
        self._feed = DeviceFeed(workload, device, setup.data_on_device, affinity) if device else None
        next_batch = self._feed.next_batch if self._feed else endless(workload.batches, affinity).__next__
        if self._portable:
            next_batch = self._portable.aside(next_batch)
        self._recipe = eager = self._eager_recipe()
        known = [*optimizers.listed(eager.optimizer), *(own_optimizers if workload.step and eager.trains else ())]
        self._optimizers = list({id(optimizer): optimizer for optimizer in known}.values())
        self._updates = _if_possible(lambda: UpdateCounter(workload.model, self._optimizers, "graph" in setup.mode))
        self._weights: Weights | None = None
        self._awaits_sizes = not has_its_sizes(workload.model)
        if not self._awaits_sizes:
            self._note_weights()
        self._origin = _if_possible(lambda: Origin(self._optimizers)) if checking and setup.inspected else None
        if self._origin:
            next_batch = self._origin.noting(next_batch)
        fast = replace(eager, forward=self._forward(compiled=True)) if "compile" in setup.mode else eager
        self._graphed = None
        if "graph" in setup.mode:
            if device is None:
                raise UnsupportedError("A CPU has no graphs to capture.")
            self._graphed = Graphed(device, fast, eager, self._paths, setup.mode)
        build = self._graphed.step if self._graphed else partial(make_step, fast)
        self._step, self._split_step = build(next_batch), build(next_batch, self._stopwatch)
        self._next_batch, self._eager_step = next_batch, make_step(eager, next_batch)

    def describe(self) -> Message:
        workload = self._workload
        return super().describe() | {
            "parameters": count_parameters(workload.model),
            "unit": str(workload.unit),
            "epoch_items": None if workload.epoch_items is None else float(workload.epoch_items),
            "optimizer": optimizers.describe(self._optimizers),
            "data_on_device": self._feed.resident if self._feed else None,
        }

    def run(self, steps: int, split: bool = False) -> Message:
        parts: Message = {}
        with self._grad_mode():
            if self._portable:
                with self._rounding:
                    timed = self._check(steps, self._portable)
            elif split:
                timed, parts = self._split(steps, lambda: self._steps(self._split_step, 1))
            else:
                timed = self._steps(self._step, steps)
        reply = self._reply(timed, sum(thread.is_alive() for thread in self._compiler.threads))
        batch = self._feed.last_batch if self._feed else timed.last_batch
        batch = batch[-1] if batch is not None and self._recipe.batches_per_step > 1 and not self._feed else batch
        reply["usage"] |= {
            "updates": _if_possible(partial(self._updates.take, steps)) if self._updates else None,
            "shapes": _if_possible(lambda: shapes_of(batch)) or None,
        }
        state = self._state()
        if self._awaits_sizes:
            self._awaits_sizes = False
            self._note_weights()
            state["parameters"] = count_parameters(self._workload.model)
        return reply | parts | self._paths.take(timed.step_ns) | {"state": state}

    def untimed_step(self, watching: contextlib.AbstractContextManager[Any]) -> tuple[float, float]:
        """Its loss and items, which are read outside `watching`, as they are off the clock."""
        with self._grad_mode():
            with watching:
                batch, loss = self._eager_step()
            return (number if self._recipe.batches_per_step == 1 else mean_loss)(loss), self._count(batch)

    def inspect(self) -> Message:
        """Runs a few more steps, eagerly. So it is a trial's last act but for the census."""
        origin = self._origin.record(self._weights) if self._origin and self._weights else None
        # With the same draws on every arm, work that varies at random varies alike.
        drawing = self._portable.stepping() if self._portable else contextlib.nullcontext()
        with self._grad_mode(), torch.compiler.set_stance("force_eager"), drawing:
            found = watch_steps(self._step_with_its_data_made, self._place, self._weights)
        return found | {"origin": origin}

    def census(self) -> Message:
        with self._grad_mode(), torch.compiler.set_stance("force_eager"):
            counted: Message = take_census(self._step_with_its_data_made, self._place, self._clock_ns)
        if self._workload.flops and self._setup.task == "train":
            counted["counted_flops"] = counted["flops"]
            counted |= {"flops": float(self._workload.flops), "flops_rule": self._workload.flops_rule or "as declared"}
        return counted

    def stray(self) -> Message:
        """It leaves the model without values, so nothing can follow it."""
        workload, model = self._workload, self._workload.model

        def step(batch: Any) -> object:
            if workload.step and self._recipe.trains:
                return workload.step(model, workload.optimizer(model), batch)
            return workload.loss(model, batch)

        return {"place": first_stray(model, self._next_batch(), step)}

    def chore(self, chore: str) -> Message:
        """The seconds that one evaluation or checkpoint takes. None if the workload has no way to evaluate."""
        began = self._clock_ns()
        if chore == "checkpoint":
            states = [part.state_dict() for part in (self._workload.model, *self._optimizers)]
            with tempfile.TemporaryFile() as file:
                torch.save(states, file)
                file.flush()
                os.fsync(file.fileno())
        elif self._workload.evaluate:
            self._evaluated()
        else:
            return {"seconds": None}
        return {"seconds": (self._clock_ns() - began) / 1e9}

    def save(self) -> Message:
        torch.save(self._workload.model.state_dict(), Path.home() / WEIGHTS)
        return {"file": WEIGHTS}

    def evaluate(self, weights: str | None = None) -> Message:
        """`weights` is a file that any arm of this workload saved."""
        model = self._workload.model
        if weights and weights.endswith(".pt"):
            model.load_state_dict(torch.load(weights, map_location="cpu"))
        elif weights:
            torch.nn.utils.vector_to_parameters(torch.from_numpy(np.fromfile(weights, np.float32)), model.parameters())
        if self._workload.evaluate is None:
            return {"metrics": None}
        if not isinstance(found := self._evaluated(), Mapping):
            raise TypeError(
                f"Workload.evaluate must return numbers by name, such as {{'loss': 0.1}}, not {found!r:.40}"
            )
        metrics = {str(name): float(value) for name, value in found.items()}
        return {"metrics": {name: value if np.isfinite(value) else None for name, value in metrics.items()}}

    def _note_weights(self) -> None:
        if self._setup.inspected:
            model, checking = self._workload.model, self._portable is not None
            self._weights = _if_possible(lambda: Weights(model, self._optimizers, fingerprinted=checking))

    def _step_with_its_data_made(self) -> tuple[Step, list[Any], float]:
        batches = [self._next_batch() for _ in range(self._recipe.batches_per_step)]
        items = self._count(batches if len(batches) > 1 else batches[0])
        return make_step(self._recipe, iter(batches).__next__), batches, items

    def _evaluated(self) -> Any:
        assert self._workload.evaluate
        self._workload.model.eval()
        try:
            return self._workload.evaluate(self._workload.model)
        finally:
            self._workload.model.train(self._setup.task == "train")

    def _eager_recipe(self) -> Recipe:
        workload, forward = self._workload, self._forward(compiled=False)
        if self._setup.task == "eval":
            return Recipe(workload, forward, trains=False)
        optimizer = workload.optimizer(workload.model)
        scaler = precision.loss_scaler(self._setup.dtype, self._place)
        if scaler and workload.step:
            raise UnsupportedError("fp16 needs loss scaling, which cannot reach into a workload's own `step`.")
        if not (workload.step or optimizers.listed(optimizer)):
            raise TypeError("Workload.optimizer must return an optimizer, or a list of them. It returned none.")
        schedule = optimizers.scheduling(workload.schedule, optimizer) if workload.schedule else None
        return Recipe(workload, forward, optimizer, schedule, scaler)

    def _forward(self, compiled: bool) -> Call:
        """The optimizer stays outside compiled code. So does a workload's own `step`, whose model alone is compiled."""
        setup, own = self._setup, self._workload.step if self._setup.task == "train" else None
        call: Call = own or self._workload.loss
        if compiled:
            toolchain.find_compiler()
            backend = compiling.noting_backend(self._paths.noting("compile"), setup.cache)
            if own:
                model = torch.compile(self._workload.model, backend=backend)
                call = lambda _, optimizer, batch: own(model, optimizer, batch)  # noqa: E731
            else:
                call = torch.compile(call, backend=backend)
        return precision.autocasting(call, setup.dtype, self._place, "graph" in setup.mode)

    def _grad_mode(self) -> Any:
        return torch.inference_mode() if self._setup.task == "eval" else contextlib.nullcontext()

    def _steps(self, step: Step, steps: int) -> Steps:
        # Watching costs a call a step, so plain eager arms go without.
        if self._setup.mode != "eager" or self._paths.compiled_at_all:
            step = self._paths.watching(step)
        single = self._recipe.batches_per_step == 1
        return self._time(step, steps, number if single else mean_loss, self._count, self._items.varies)

    def _count(self, batch: Any) -> float:
        if self._feed:
            return self._feed.take_items()
        return self._items(batch) if self._recipe.batches_per_step == 1 else sum(map(self._items, batch))

    def _check(self, steps: int, portable: PortableRandomness) -> Steps:
        """Compiled and captured code cannot draw portable numbers, so it is checked only if a first step drew none."""
        whole = Steps([], [], [])
        for _ in range(steps):
            eagerly = self._setup.mode == "eager" or portable.drew or not self._rehearsed
            with portable.stepping() if eagerly else contextlib.nullcontext():
                whole.extend(self._steps(self._eager_step if eagerly else self._step, 1))
            self._rehearsed = True
        return whole

    def _state(self) -> Message:
        scaler = self._recipe.scaler
        return {
            "fallback": self._graphed.fallback if self._graphed else None,
            "graph_breaks": compiling.graph_breaks(),
            "loss_scale": scaler.get_scale() if scaler else None,
        }
