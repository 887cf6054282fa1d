"""Answers the requests for a `Workload`: times its steps, checks them, and gathers the audit's evidence."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import torch

from fairstep.observations import Census, Inspection
from fairstep.protocol import Capabilities, ChoreName, File, Metrics, Seconds, Setup, Started, StepFacts, Stray
from fairstep.worker.inspection.census import take_census
from fairstep.worker.inspection.fingerprints import shapes_of
from fairstep.worker.inspection.steps import watch_steps
from fairstep.worker.inspection.strays import first_stray
from fairstep.worker.inspection.weights import OriginLog, Weights, count_parameters, has_its_sizes
from fairstep.worker.process.affinity import Affinity
from fairstep.worker.starting import Launch, program
from fairstep.worker.timing.devices import Accelerator
from fairstep.worker.timing.loop import Step, TimedProgram
from fairstep.worker.timing.usage import UpdateCounter, count_helpers
from fairstep.worker.training import chores, optimizers, tweaks
from fairstep.worker.training.portable import PortableRandomness
from fairstep.worker.training.rounding import RoundedOtherwise
from fairstep.worker.training.step import make_step
from fairstep.worker.training.trainer import Trainer
from fairstep.workload import Workload

WEIGHTS = "weights.pt"
_CAPABILITIES = Capabilities(
    has_model=True, evaluates=True, uses_torch=True, inspectable=True, fairstep_clock=True, trusted=True
)
_Evidence = TypeVar("_Evidence")


@program(order=40)
def start(launch: Launch) -> "WorkloadProgram | None":
    if not isinstance(built := launch.built, Workload):
        return None
    request = launch.request
    return WorkloadProgram(built, launch.affinity, request.setup, launch.device, request.portable, launch.optimizers)


class WorkloadProgram(TimedProgram):
    def __init__(
        self,
        workload: Workload,
        affinity: Affinity,
        setup: Setup = Setup(),  # noqa: B008
        device: Accelerator | None = None,
        checking: bool = False,
        own_optimizers: Sequence[Any] = (),
    ) -> None:
        super().__init__(device)
        self._workload, self._setup = workload, setup
        self._trainer = trainer = Trainer(workload, setup, device, affinity, own_optimizers)
        self._rounding = RoundedOtherwise(setup.rounded_as) if setup.rounded_as else contextlib.nullcontext()
        self._portable = PortableRandomness() if checking else None
        self._rehearsed = False
        self._updates = _if_possible(lambda: UpdateCounter(workload.model, trainer.optimizers, "graph" in setup.mode))
        self._weights: Weights | None = None
        self._is_lazy = not has_its_sizes(workload.model)
        self._late_parameters: int | None = None
        if not self._is_lazy:
            self._note_weights()
        self._origin = _if_possible(lambda: OriginLog(trainer.optimizers)) if checking and setup.inspected else None
        next_batch = self._portable.aside(trainer.next_batch) if self._portable else trainer.next_batch
        self._next_batch = next_batch = self._origin.noting(next_batch) if self._origin else next_batch
        self._step, self._split_step = trainer.step(next_batch), trainer.step(next_batch, self._stopwatch)
        self._eager_step = make_step(trainer.recipe, next_batch)

    def describe(self) -> Started:
        workload, feed = self._workload, self._trainer.feed
        return Started(
            capabilities=_CAPABILITIES,
            device=self._device.describe() if self._device else None,
            parameters=count_parameters(workload.model),
            unit=str(workload.unit),
            epoch_items=None if workload.epoch_items is None else float(workload.epoch_items),
            optimizer=optimizers.describe(self._trainer.optimizers),
            data_on_device=feed.resident if feed else None,
            tweakable=[*tweaks.tweakable(workload.model.parameters(), self._trainer.optimizers), "compile"],
        )

    def untimed_step(self, watching: contextlib.AbstractContextManager[Any]) -> tuple[float, float]:
        """Its loss and items, which are read outside `watching`, as they are off the clock."""
        with self._trainer.grad_mode():
            with watching:
                batch, loss = self._eager_step()
            return self._trainer.read_loss(loss), self._trainer.count_items(batch)

    def inspect(self, most_steps: int | None = None) -> Inspection:
        """Runs a few more steps, eagerly. So it is a trial's last act but for the census."""
        origin = self._origin.record(self._weights) if self._origin and self._weights else None
        # With the same draws on every arm, work that varies at random varies alike.
        drawing = self._portable.stepping() if self._portable else contextlib.nullcontext()
        with self._trainer.grad_mode(), torch.compiler.set_stance("force_eager"), drawing:
            seen = watch_steps(self._step_with_its_data_made, self._place, most_steps, self._weights)
        return replace(seen, origin=origin)

    def take_census(self) -> Census:
        with self._trainer.grad_mode(), torch.compiler.set_stance("force_eager"):
            counted = take_census(self._step_with_its_data_made, self._place, self._clock_ns)
        if not (declared := self._workload.flops) or self._setup.task != "train":
            return counted
        rule = self._workload.flops_rule or "as declared"
        return replace(counted, counted_flops=counted.flops, flops=float(declared), flops_rule=rule)

    def find_stray(self) -> Stray:
        """It leaves the model without values, so nothing can follow it."""
        workload, model = self._workload, self._workload.model

        def step(batch: Any) -> object:
            if workload.step and self._trainer.recipe.trains:
                return workload.step(model, workload.optimizer(model), batch)
            return workload.loss(model, batch)

        return Stray(first_stray(model, self._next_batch(), step))

    def time_chore(self, chore: ChoreName) -> Seconds:
        began = self._clock_ns()
        if chore == "checkpoint":
            chores.write_checkpoint(self._trainer)
        elif self._workload.evaluate:
            chores.evaluate(self._trainer)
        else:
            return Seconds()
        return Seconds((self._clock_ns() - began) / 1e9)

    def save_weights(self) -> File:
        torch.save(self._workload.model.state_dict(), Path.home() / WEIGHTS)
        return File(WEIGHTS)

    def evaluate(self, weights: str | None = None) -> Metrics:
        if weights:
            chores.load_weights(self._workload.model, weights)
        return Metrics(chores.as_metrics(chores.evaluate_aside(self._trainer)) if self._workload.evaluate else None)

    def _take_steps(self, steps: int, split: bool) -> StepFacts:
        trainer, counter = self._trainer, self._updates
        with trainer.grad_mode():
            if self._portable:
                with self._rounding:
                    self._check(steps, self._portable)
            elif split:
                self._time_parts(steps, lambda: self._steps(self._split_step, 1))
            else:
                self._steps(self._step, steps)
        last_batch = None if self._portable or split else self._timed.last_batch
        helpers = count_helpers(idle_threads=sum(thread.is_alive() for thread in trainer.compiler.threads))
        usage = replace(
            self._usage.take(),
            updates=_if_possible(lambda: counter.take(steps)) if counter else None,
            shapes=_if_possible(lambda: shapes_of(trainer.last_batch(last_batch))) or None,
        )
        if self._is_lazy and self._late_parameters is None:
            self._note_weights()
            self._late_parameters = count_parameters(self._workload.model)
        path, compiled_in = trainer.paths.take(self._timed.slowest_step)
        state = replace(trainer.state(), parameters=self._late_parameters)
        return StepFacts(
            threads=torch.get_num_threads(),
            helpers=helpers,
            path=path,
            compiled_in=compiled_in,
            usage=usage,
            state=state,
        )

    def _steps(self, step: Step, steps: int) -> None:
        trainer = self._trainer
        # Watching costs a call a step, so plain eager arms go without.
        if self._setup.mode != "eager" or trainer.paths.compiled_at_all:
            step = trainer.paths.watching(step)
        self._time(step, steps, trainer.read_loss, trainer.count_items, trainer.items.varies)

    def _check(self, steps: int, portable: PortableRandomness) -> None:
        """Compiled and captured code cannot draw portable numbers, so it is checked only if a first step drew none."""
        for _ in range(steps):
            eagerly = self._setup.mode == "eager" or portable.drew or not self._rehearsed
            with portable.stepping() if eagerly else contextlib.nullcontext():
                self._steps(self._eager_step if eagerly else self._step, 1)
            self._rehearsed = True

    def _note_weights(self) -> None:
        if self._setup.inspected:
            model, checking = self._workload.model, self._portable is not None
            self._weights = _if_possible(lambda: Weights(model, self._trainer.optimizers, fingerprinted=checking))

    def _step_with_its_data_made(self) -> tuple[Step, list[Any], float]:
        recipe = self._trainer.recipe
        batches = [self._next_batch() for _ in range(recipe.batches_per_step)]
        items = self._trainer.count_items(batches if len(batches) > 1 else batches[0])
        return make_step(recipe, iter(batches).__next__), batches, items


def _if_possible(gather: Callable[[], _Evidence]) -> _Evidence | None:
    """Evidence that cannot be had is unknown, and must not stop a workload that trains."""
    try:
        return gather()
    except Exception:
        return None
