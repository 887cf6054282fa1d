"""The evidence of what a workload's steps really do. None of it is gathered inside a timed step."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any
from unittest.mock import patch

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from fairstep.worker.inspection.census import Prepare, without_fast_path
from fairstep.worker.inspection.fingerprints import arrays_in, shapes_of
from fairstep.worker.inspection.rows import Rows
from fairstep.worker.inspection.watch import Watch
from fairstep.worker.inspection.weights import Weights

Message = dict[str, Any]
_MOST_STEPS = 4
_PATIENCE_S = (math.inf, 4.0, 4.0, 0.2)
"""Before each step. It takes three to show that the work does not vary."""


def watch_steps(prepare: Prepare, place: torch.device, weights: Weights | None = None) -> Message:
    watch, inputs = Watch(place), set()
    steps: dict[str, list[Any]] = {key: [] for key in ("product_flops", "shapes", "items", "rows", "rows_read")}
    began, done, scales_loss = time.monotonic(), 0, True
    while done < _MOST_STEPS and time.monotonic() - began <= _PATIENCE_S[done]:
        step, batches, items = prepare()
        steps["shapes"].append(shapes_of(batches))
        steps["items"].append(items)
        before, watch.rows = watch.products.total(), list(map(Rows, batches))
        with weights.noting_gradients() if weights else nullcontext(), _watching(watch):
            step()
        scales_loss &= watch.checked_overflow
        watch.checked_overflow = False
        steps["product_flops"].append(watch.products.total() - before)
        steps["rows"].append(sum(rows.count for rows in watch.rows))
        steps["rows_read"].append(sum(rows.read or 0 for rows in watch.rows) or None)
        kind = _kind_of_inputs(batches, multiplied=watch.zero_flops > 0)
        # A step that makes its own data may be given a placeholder.
        is_ignored = all(rows.is_followed and not rows.read for rows in watch.rows)
        inputs.add(None if kind != "varied" and is_ignored else kind)
        done += 1
    kind = next((kind for kind in ("varied", "constant", "zero") if kind in inputs), None)
    counts = weights.record(watch.parameters_used) if weights else None
    return watch.findings(done) | steps | {"inputs": kind, "parameters": counts, "scales_loss": scales_loss}


def _kind_of_inputs(data: Any, multiplied: bool) -> str | None:
    """Labels may all be zero, and so may a mask, which is neither the first tensor nor `multiplied` by anything."""
    if not (tensors := [tensor for tensor in arrays_in(data) if tensor.numel() > 1]):
        return None
    values, most = list(map(_constant_value, tensors)), max(map(torch.Tensor.numel, tensors))
    largest = [value for value, tensor in zip(values, tensors, strict=True) if tensor.numel() == most]
    if 0 in largest and None not in largest:
        return "zero" if values[0] == 0 or multiplied else "varied"
    return "varied" if None in values else "constant"


@contextmanager
def _watching(watch: Watch) -> Iterator[None]:
    def noting(name: str, result: object = None) -> Callable[..., object]:
        def noted(*_: object, **__: object) -> object:
            watch.waits[name] += 1
            return result

        return noted

    with ExitStack() as stack:
        stack.enter_context(register_optimizer_step_pre_hook(lambda *_: setattr(watch, "in_optimizer", True)))
        stack.enter_context(register_optimizer_step_post_hook(lambda *_: setattr(watch, "in_optimizer", False)))
        # None of these goes through the dispatcher.
        for owner in (torch.cuda, torch.cuda.Stream, torch.cuda.Event, torch.mps, torch.accelerator):
            stack.enter_context(patch.object(owner, "synchronize", noting("synchronize")))
        stack.enter_context(patch.object(torch._tensor_str, "_str", noting("print", "tensor(...)")))
        stack.enter_context(without_fast_path())
        stack.enter_context(watch)
        yield


def _constant_value(tensor: torch.Tensor) -> float | None:
    if tensor.layout != torch.strided or tensor.is_complex():
        return None
    return float(tensor.max()) if tensor.max() == tensor.min() else None
