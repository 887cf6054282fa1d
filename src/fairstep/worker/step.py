"""One optimizer update, put together once so that no step pays for a feature that its workload does not use."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import torch

from fairstep.workload import Workload

Call = Callable[..., Any]
Step = Callable[[], tuple[Any, Any]]
"""Makes one update. Returns its batch and loss, or a list of each where batches are accumulated."""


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


def make_step(
    workload: Workload, optimizer: Any, schedule: Any, next_batch: Call, stopwatch: Stopwatch | None = None
) -> Step:
    """The loops are generators, so that a step frees the last one's batch and graph where any training loop would."""
    part = stopwatch.timed if stopwatch else lambda _, call: call
    model, count, data = workload.model, workload.accumulate, part("data", next_batch)

    def own_steps(own: Call) -> Iterator[tuple[Any, Any]]:
        while True:
            batch = data()
            loss = own(model, optimizer, batch)
            yield batch, loss

    if workload.step:
        return own_steps(part("update", _followed_by(workload.step, schedule))).__next__

    forward, backward = part("forward", workload.loss), part("backward", lambda loss: loss.backward())
    clear = part("optimizer", optimizer.zero_grad)
    update = part("optimizer", _followed_by(_clipping(workload, optimizer.step), schedule))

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


def _clipping(workload: Workload, update: Call) -> Call:
    if (norm := workload.clip_norm) is None:
        return update
    parameters = list(workload.model.parameters())

    def clipped() -> None:
        torch.nn.utils.clip_grad_norm_(parameters, norm)
        update()

    return clipped


def _followed_by(update: Call, schedule: Any) -> Call:
    if schedule is None:
        return update

    def scheduled(*arguments: Any) -> Any:
        result = update(*arguments)
        schedule.step()
        return result

    return scheduled
