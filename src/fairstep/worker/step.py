"""One optimizer update, put together once so that no step pays for a feature that its workload does not use."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.amp.grad_scaler import GradScaler

from fairstep.worker.timing import Step
from fairstep.workload import Workload

Call = Callable[..., Any]


class Stopwatch:
    """Adds up the time that each part of a step takes."""

    def __init__(self, clock_ns: Callable[[], int]) -> None:
        self.spent_ns: Counter[str] = Counter()
        self._clock_ns = clock_ns

    def timed(self, part: str, call: Call) -> Call:
        clock_ns, spent_ns = self._clock_ns, self.spent_ns

        def timed_call(*arguments: Any) -> Any:
            began = clock_ns()
            result = call(*arguments)
            elapsed_ns = clock_ns() - began
            spent_ns[part] += elapsed_ns
            return result

        return timed_call


@dataclass(frozen=True)
class Recipe:
    """A workload's parts, as one arm calls them."""

    workload: Workload
    forward: Call
    """The workload's `loss`, or its `step` if it trains by that, under the arm's dtype and mode."""
    optimizer: Any
    """None where the task is evaluation."""
    schedule: Any = None
    scaler: GradScaler | None = None

    @property
    def batches_per_step(self) -> int:
        return 1 if self.optimizer is None else self.workload.accumulate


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

    if optimizer is None:
        return whole_steps(part("forward", recipe.forward), model).__next__
    if recipe.workload.step:
        return whole_steps(part("update", _followed_by(recipe.forward, recipe.schedule)), model, optimizer).__next__

    forward = part("forward", recipe.forward)
    backward = part("backward", _scaled_backward(scaler) if scaler else lambda loss: loss.backward())
    clear = part("optimizer", optimizer.zero_grad)
    update = part("optimizer", _followed_by(_update(recipe), recipe.schedule))

    def plain_steps() -> Iterator[tuple[Any, Any]]:
        while True:
            clear()
            batch = data()
            loss = forward(model, batch)
            backward(loss)
            update()
            yield batch, loss

    def accumulating_steps() -> Iterator[tuple[Any, Any]]:
        while True:
            clear()
            batches, losses = [], []
            for _ in range(count):
                batches.append(data())
                loss = forward(model, batches[-1])
                backward(loss / count)
                losses.append(loss.detach())
            update()
            yield batches, losses

    return (plain_steps() if count == 1 else accumulating_steps()).__next__


def _scaled_backward(scaler: Any) -> Call:
    return lambda loss: scaler.scale(loss).backward()


def _update(recipe: Recipe) -> Call:
    optimizer, scaler, norm = recipe.optimizer, recipe.scaler, recipe.workload.clip_norm
    parameters = list(recipe.workload.model.parameters()) if norm else []

    def update() -> None:
        if norm:
            if scaler:
                scaler.unscale_(optimizer)
            torch.nn.utils.clip_grad_norm_(parameters, norm)
        if scaler:
            scaler.step(optimizer)
            scaler.update()
        else:
            optimizer.step()

    return update if norm or scaler else optimizer.step


def _followed_by(update: Call, schedule: Any) -> Call:
    if schedule is None:
        return update

    def scheduled(*arguments: Any) -> Any:
        result = update(*arguments)
        schedule.step()
        return result

    return scheduled
