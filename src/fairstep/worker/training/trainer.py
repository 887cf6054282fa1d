"""A workload, made ready to step as an arm asks: on its device, in its dtype, and eagerly, compiled or graphed."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from fairstep.protocol import Setup, State
from fairstep.worker import toolchain
from fairstep.worker.process.affinity import Affinity
from fairstep.worker.program import UnsupportedError
from fairstep.worker.timing import compiling
from fairstep.worker.timing.devices import Accelerator, place_of
from fairstep.worker.timing.graphs import Graphed
from fairstep.worker.timing.loop import Step, Stopwatch
from fairstep.worker.timing.paths import PathLog
from fairstep.worker.training import optimizers, precision, tweaks
from fairstep.worker.training.feed import DeviceFeed, ItemCounter, endless
from fairstep.worker.training.losses import mean_loss, number
from fairstep.worker.training.step import Call, Recipe, make_step
from fairstep.workload import Workload


class Trainer:
    def __init__(
        self, workload: Workload, setup: Setup, device: Accelerator | None, affinity: Affinity, made: Sequence[Any]
    ) -> None:
        """`made` are the optimizers that the workload made as it was built."""
        for parameter in workload.model.parameters():
            if parameter.device.type != "cpu":
                raise ValueError(f"The model is on {parameter.device}. Build it on the CPU.")
        self.workload, self.setup, self.place = workload, setup, place_of(device)
        self.items = ItemCounter(workload.items)
        workload.model.to(self.place).train(setup.task == "train")
        if setup.channels_last:
            tweaks.to_channels_last(workload.model)
        self.paths = PathLog()
        self.compiler = compiling.CompileWatch(affinity, setup.cache, self.paths.note_compilation)
        self.feed = DeviceFeed(workload, device, setup.data_on_device, affinity) if device else None
        self.next_batch = self.feed.next_batch if self.feed else endless(workload.batches, affinity).__next__
        self.recipe = eager = self._eager_recipe()
        known = [*optimizers.listed(eager.optimizer), *(made if workload.step and eager.trains else ())]
        self.optimizers = list({id(optimizer): optimizer for optimizer in known}.values())
        if setup.fused:
            tweaks.check_fused(self.optimizers)
        self.read_loss = number if eager.batches_per_step == 1 else mean_loss
        self._fast = replace(eager, forward=self._forward(compiled=True)) if "compile" in setup.mode else eager
        self._graphed = None
        if "graph" in setup.mode:
            if device is None:
                raise UnsupportedError("A CPU has no graphs to capture.")
            self._graphed = Graphed(device, self._fast, eager, self.paths, setup.mode)

    def step(self, next_batch: Call, stopwatch: Stopwatch | None = None) -> Step:
        """In the arm's mode."""
        if self._graphed:
            return self._graphed.step(next_batch, stopwatch)
        return make_step(self._fast, next_batch, stopwatch)

    def grad_mode(self) -> Any:
        return torch.inference_mode() if self.setup.task == "eval" else contextlib.nullcontext()

    def count_items(self, batch: Any) -> float:
        """Of what a step returned. On an accelerator they were counted as the batch was sent."""
        if self.feed:
            return self.feed.take_items()
        return self.items(batch) if self.recipe.batches_per_step == 1 else sum(map(self.items, batch))

    def last_batch(self, returned: Any) -> Any:
        if self.feed:
            return self.feed.last_batch
        return returned[-1] if returned is not None and self.recipe.batches_per_step > 1 else returned

    def state(self) -> State:
        scaler = self.recipe.scaler
        return State(
            fallback=self._graphed.fallback if self._graphed else None,
            graph_breaks=compiling.graph_breaks(),
            loss_scale=scaler.get_scale() if scaler else None,
        )

    def _eager_recipe(self) -> Recipe:
        workload, forward = self.workload, self._forward(compiled=False)
        if self.setup.task == "eval":
            return Recipe(workload, forward, trains=False)
        optimizer = workload.optimizer(workload.model)
        scaler = precision.loss_scaler(self.setup.dtype, self.place)
        if scaler and workload.step:
            raise UnsupportedError("fp16 needs loss scaling, which cannot reach into a workload's own `step`.")
        if not (workload.step or optimizers.listed(optimizer)):
            raise TypeError("Workload.optimizer must return an optimizer, or a list of them. It returned none.")
        schedule = optimizers.scheduling(workload.schedule, optimizer) if workload.schedule else None
        return Recipe(workload, forward, optimizer, schedule, scaler)

    def _forward(self, compiled: bool) -> Call:
        """The optimizer stays outside compiled code. So does a workload's own `step`, whose model alone is compiled."""
        setup, own = self.setup, self.workload.step if self.setup.task == "train" else None
        call: Call = own or self.workload.loss
        if compiled:
            toolchain.find_compiler()
            backend = compiling.noting_backend(self.paths.noting("compile"), setup.cache)
            if own:
                model = torch.compile(self.workload.model, backend=backend)
                call = lambda _, optimizer, batch: own(model, optimizer, batch)  # noqa: E731
            else:
                call = torch.compile(call, backend=backend)
        return precision.autocasting(call, setup.dtype, self.place, "graph" in setup.mode)
