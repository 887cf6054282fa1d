"""One optimizer update, put together once so that no step pays for a feature that its workload does not use."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.amp.grad_scaler import GradScaler

from fairstep.worker.timing.loop import Step, Stopwatch
from fairstep.worker.training.losses import kept
from fairstep.worker.training.optimizers import listed
from fairstep.workload import Workload

Call = Callable[..., Any]


@dataclass(frozen=True)
class Recipe:
    """A workload's parts, as one arm calls them."""

    workload: Workload
    forward: Call
    """The workload's `loss`, or its `step` if it trains by that, under the arm's dtype and mode."""
    optimizer: Any = None
    """As the workload gave it: one, several or none."""
    schedule: Callable[[Any], None] | None = None
    """It is given the step's loss."""
    scaler: GradScaler | None = None
    trains: bool = True

    @property
    def batches_per_step(self) -> int:
        return self.workload.accumulate if self.trains else 1


def make_step(recipe: Recipe, next_batch: Call, stopwatch: Stopwatch | None = None) -> Step:
    """The loops are generators, so that a step frees the last one's batch and graph where any training loop would."""
    part = stopwatch.timed if stopwatch else lambda _, call: call
    model, optimizer, scaler = recipe.workload.model, recipe.optimizer, recipe.scaler
    count, data = recipe.batches_per_step, part("data", next_batch)

    def whole_steps(whole: Call, *arguments: Any) -> Iterator[tuple[Any, Any]]:
        while True:
            batch = data()
            loss = whole(*arguments, batch)
            yield batch, loss

    if not recipe.trains:
        return whole_steps(part("forward", recipe.forward), model).__next__
    if recipe.workload.step:
        return whole_steps(part("update", _followed_by(recipe.forward, recipe.schedule)), model, optimizer).__next__

    forward = part("forward", recipe.forward)
    backward = part("backward", _scaled_backward(scaler) if scaler else lambda loss: loss.backward())
    clear = part("optimizer", _all_of([one.zero_grad for one in listed(optimizer)]))
    update = part("optimizer", _update(recipe))
    schedule = part("optimizer", recipe.schedule) if recipe.schedule else None

    def plain_steps() -> Iterator[tuple[Any, Any]]:
        while True:
            clear()
            batch = data()
            loss = forward(model, batch)
            backward(loss)
            update()
            if schedule:
                schedule(loss)
            yield batch, loss

    def accumulating_steps() -> Iterator[tuple[Any, Any]]:
        while True:
            clear()
            batches, losses = [], []
            for _ in range(count):
                batches.append(data())
                loss = forward(model, batches[-1])
                backward(loss / count)
                losses.append(kept(loss))
            update()
            if schedule:
                schedule(losses)
            yield batches, losses

    return (plain_steps() if count == 1 else accumulating_steps()).__next__


def _scaled_backward(scaler: Any) -> Call:
    return lambda loss: scaler.scale(loss).backward()


def _update(recipe: Recipe) -> Call:
    optimizers, scaler, norm = listed(recipe.optimizer), recipe.scaler, recipe.workload.clip_norm
    parameters = list(recipe.workload.model.parameters()) if norm else []
    calls: list[Call] = []
    if norm and scaler:
        calls += [partial(scaler.unscale_, optimizer) for optimizer in optimizers]
    if norm:
        calls.append(partial(torch.nn.utils.clip_grad_norm_, parameters, norm))
    if scaler:
        return _all_of([*calls, *(partial(scaler.step, optimizer) for optimizer in optimizers), scaler.update])
    return _all_of([*calls, *(optimizer.step for optimizer in optimizers)])


def _all_of(calls: list[Call]) -> Call:
    def call_all() -> None:
        for call in calls:
            call()

    return calls[0] if len(calls) == 1 else call_all


def _followed_by(step: Call, schedule: Callable[[Any], None] | None) -> Call:
    if schedule is None:
        return step

    def scheduled(*arguments: Any) -> Any:
        loss = step(*arguments)
        schedule(loss)
        return loss

    return scheduled
