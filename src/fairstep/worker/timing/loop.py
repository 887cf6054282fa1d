"""Clocks steps: on the CPU by its clock, and on an accelerator by events in its queue."""

import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import torch

from fairstep.worker.timing.devices import Accelerator

Step = Callable[[], tuple[Any, Any]]
"""Makes one update. Returns its batch and loss, or a list of each where batches are accumulated."""
_SMALL_BYTES = 512
"""The least that CUDA's allocator hands out."""


class Steps(NamedTuple):
    step_ns: list[int]
    loss: list[float]
    items: list[float]
    last_batch: Any = None

    def extend(self, more: "Steps") -> None:
        self.step_ns.extend(more.step_ns)
        self.loss.extend(more.loss)
        self.items.extend(more.items)


def time_on_host(
    step: Step, steps: int, read: Callable[[Any], float], count: Callable[[Any], float], varying: bool
) -> Steps:
    """Counting items and reading the loss happen between steps, off the clock."""
    clock_ns = time.perf_counter_ns
    step_ns, losses, counts = [], [], []
    for _ in range(steps):
        batch = loss = None  # The step holds them too, and frees them on the clock.
        began = clock_ns()
        batch, loss = step()
        ended = clock_ns()
        step_ns.append(ended - began)
        losses.append(read(loss))
        if varying:
            counts.append(count(batch))
    return Steps(step_ns, losses, counts or [count(batch)] * steps, batch)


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

    def time(self, step: Step, steps: int, read: Callable[[Any], float], take_items: Callable[[], float]) -> Steps:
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
        return Steps(step_ns, list(map(read, losses)), counts)


def waiting_clock(device: Accelerator | None) -> Callable[[], int]:
    """For passes that are not counted: it stalls the queue at every reading."""
    if device is None:
        return time.perf_counter_ns

    def clock_ns() -> int:
        device.wait()
        return time.perf_counter_ns()

    return clock_ns


def kept(loss: Any) -> Any:
    """A loss that holds neither its graph nor a buffer. The scalar of `mse_loss` owns all the unreduced errors."""
    if isinstance(loss, list):
        return list(map(kept, loss))
    if not isinstance(loss, torch.Tensor):
        return loss
    # A copy costs a launch, so it is made only where it frees something.
    return loss.detach().clone() if loss.untyped_storage().nbytes() > _SMALL_BYTES else loss.detach()


def number(loss: Any) -> float:
    try:
        value = loss.tolist()  # It disturbs the next step less than item(), which goes through the dispatcher.
    except AttributeError:
        if loss is None:
            raise TypeError("Workload.step must return the loss") from None
        return float(loss)
    return value if type(value) is float else float(loss.item())


def mean_loss(losses: Any) -> float:
    return sum(map(number, losses)) / len(losses)
