"""The evidence of what a workload's steps really do. None of it is gathered inside a timed step."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any
from unittest.mock import patch

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from fairstep.observations import Inputs, Inspection
from fairstep.worker.inspection.census import Prepare, without_fast_path
from fairstep.worker.inspection.fingerprints import arrays_in, shapes_of
from fairstep.worker.inspection.rows import Rows
from fairstep.worker.inspection.watch import Watch, WatchedStep
from fairstep.worker.inspection.weights import Weights

_MOST_STEPS = 4
_PATIENCE_S = (math.inf, 4.0, 4.0, 0.2)
"""Before each step. It takes three to show that the work does not vary."""


def watch_steps(
    prepare: Prepare, place: torch.device, most_steps: int | None, weights: Weights | None = None
) -> Inspection:
    watch, began = Watch(place), time.monotonic()
    steps: list[WatchedStep] = []
    while (
        len(steps) < min(most_steps or _MOST_STEPS, _MOST_STEPS) and time.monotonic() - began <= _PATIENCE_S[len(steps)]
    ):
        steps.append(_watch_one(prepare, watch, weights))
    return watch.findings(steps, weights.record(watch.parameters_used) if weights else None)


def _watch_one(prepare: Prepare, watch: Watch, weights: Weights | None) -> WatchedStep:
    step, batches, items = prepare()
    shapes, before = shapes_of(batches), watch.products.total()
    watch.rows, watch.checked_overflow = list(map(Rows, batches)), False
    with weights.noting_gradients() if weights else nullcontext(), watching(watch):
        step()
    inputs = kind_of_inputs(batches, multiplied=watch.zero_flops > 0)
    # A step that makes its own data may be given a placeholder.
    is_ignored = all(rows.is_followed and not rows.read for rows in watch.rows)
    return WatchedStep(
        product_flops=watch.products.total() - before,
        shapes=shapes,
        batches=len(batches),
        items=items,
        rows=sum(rows.count for rows in watch.rows),
        rows_read=sum(rows.read or 0 for rows in watch.rows) or None,
        inputs=None if inputs != "varied" and is_ignored else inputs,
        scales_loss=watch.checked_overflow,
    )


def kind_of_inputs(data: Any, multiplied: bool) -> Inputs | None:
    """Labels may all be zero, and so may a mask, which is neither the first tensor nor `multiplied` by anything."""
    if not (tensors := [tensor for tensor in arrays_in(data) if tensor.numel() > 1]):
        return None
    values, most = list(map(_constant_value, tensors)), max(map(torch.Tensor.numel, tensors))
    largest = [value for value, tensor in zip(values, tensors, strict=True) if tensor.numel() == most]
    if 0 in largest and None not in largest:
        return "zero" if values[0] == 0 or multiplied else "varied"
    return "varied" if None in values else "constant"


@contextmanager
def watching(watch: Watch, after_update: Callable[..., Any] = register_optimizer_step_post_hook) -> Iterator[None]:
    def noting(name: str, result: object = None) -> Callable[..., object]:
        def noted(*_: object, **__: object) -> object:
            watch.waits[name] += 1
            return result

        return noted

    with ExitStack() as stack:
        stack.enter_context(register_optimizer_step_pre_hook(lambda *_: setattr(watch, "in_optimizer", True)))
        stack.enter_context(after_update(lambda *_: setattr(watch, "in_optimizer", False)))
        # None of these goes through the dispatcher.
        owners = (torch.cuda, torch.cuda.Stream, torch.cuda.Event, torch.mps, getattr(torch, "accelerator", None))
        for owner in filter(None, owners):
            stack.enter_context(patch.object(owner, "synchronize", noting("synchronize")))
        stack.enter_context(patch.object(torch._tensor_str, "_str", noting("print", "tensor(...)")))
        stack.enter_context(without_fast_path())
        stack.enter_context(watch)
        yield


def _constant_value(tensor: torch.Tensor) -> float | None:
    if tensor.layout != torch.strided or tensor.is_complex():
        return None
    return float(tensor.max()) if tensor.max() == tensor.min() else None
