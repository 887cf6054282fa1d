"""The evidence of what a workload's steps really do. None of it is gathered inside a timed step."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch

from fairstep.worker.census import without_fast_path
from fairstep.worker.fingerprints import arrays_in, checksum, fingerprint, shapes_of
from fairstep.worker.watch import Watch

Message = dict[str, Any]
Prepare = Callable[[], tuple[Callable[[], object], Any]]
"""Makes a step's data. Returns the rest of the step, and that data."""
_MOST_STEPS = 4
_PATIENCE_S = (math.inf, 4.0, 4.0, 0.2)
"""Before each step. It takes three to show that the work does not vary."""
_MOST_BATCHES, _MOST_NAMES = 50, 3
# These choose an implementation, which a workload may well do by device.
_HOW_NOT_WHAT = ("params", "param_names", "fused", "foreach", "capturable", "differentiable")


def watch_steps(prepare: Prepare, place: torch.device, optimizer: Any = None) -> Message:
    watch, flops, shapes, inputs = Watch(place), list[int](), [], set()
    began = time.monotonic()
    while len(flops) < _MOST_STEPS and time.monotonic() - began <= _PATIENCE_S[len(flops)]:
        step, data = prepare()
        shapes.append(shapes_of(data))
        before = watch.products.total()
        with _watching(watch, optimizer):
            step()
        flops.append(watch.products.total() - before)
        inputs.add(_kind_of_inputs(data, multiplied=watch.zero_flops > 0))
    kind = next((kind for kind in ("varied", "constant", "zero") if kind in inputs), None)
    return watch.findings(len(flops)) | {"product_flops": flops, "shapes": shapes, "inputs": kind}


def _kind_of_inputs(data: Any, multiplied: bool) -> str | None:
    """Labels may all be zero, and so may a mask, which is neither the first tensor nor `multiplied` by anything."""
    if not (tensors := [tensor for tensor in arrays_in(data) if tensor.numel() > 1]):
        return None
    values, most = list(map(_constant_value, tensors)), max(map(torch.Tensor.numel, tensors))
    largest = [value for value, tensor in zip(values, tensors, strict=True) if tensor.numel() == most]
    if 0 in largest and None not in largest:
        return "zero" if values[0] == 0 or multiplied else "varied"
    return "varied" if None in values else "constant"


class Origin:
    """What the parity check starts from: the weights, the batches and the optimizer's settings."""

    def __init__(self, model: Any) -> None:
        self._record: Message = {"weights": fingerprint(list(model.parameters())), "batches": []}

    def note_optimizer(self, optimizer: Any) -> None:
        groups = getattr(optimizer, "param_groups", [])
        self._record["optimizer"] = {"class": type(optimizer).__name__} | {
            f"{key}{f' of group {number}' * (len(groups) > 1)}": str(_plain(value))
            for number, group in enumerate(groups, 1)
            for key, value in group.items()
            if key not in _HOW_NOT_WHAT
        }

    def noting(self, next_batch: Callable[[], Any]) -> Callable[[], Any]:
        def noted() -> Any:
            batch = next_batch()
            if len(self._record["batches"]) < _MOST_BATCHES:
                self._record["batches"].append(fingerprint(batch))
            return batch

        return noted

    def record(self) -> Message:
        return self._record


class Weights:
    """Which parameters have moved since the start, and which get a gradient."""

    def __init__(self, model: Any) -> None:
        self._named = dict(model.named_parameters())
        self._checksums = {name: checksum(parameter) for name, parameter in self._named.items()}
        self._with_gradient: set[str] = set()
        self._with_zero_gradient: set[str] = set()

    def noting(self, prepare: Prepare, optimizer: Any) -> Prepare:
        """A workload's own `step` may clear the gradients before it returns, so they are read at the update too."""

        def prepared() -> tuple[Callable[[], object], Any]:
            step, data = prepare()

            def noted_step() -> None:
                with optimizer.register_step_pre_hook(lambda *_: self._note_gradients()):
                    step()
                self._note_gradients()

            return noted_step, data

        return prepared if isinstance(optimizer, torch.optim.Optimizer) else prepare

    def record(self, optimizer: Any) -> Message:
        held = {id(parameter) for group in getattr(optimizer, "param_groups", []) for parameter in group["params"]}
        trained = {name for name, parameter in self._named.items() if parameter.requires_grad and id(parameter) in held}
        moved = {name for name, parameter in self._named.items() if checksum(parameter) != self._checksums[name]}
        ungraded = trained - self._with_gradient
        # Weight decay moves a parameter whose gradient is zero. One that has none may have had one before.
        idle = (ungraded - moved) | (ungraded & self._with_zero_gradient)
        idle = {name for name in idle if not _remembers_a_gradient(optimizer, self._named[name])}
        counts = {"trained": trained, "moved": moved, "ungraded": ungraded, "idle": idle}
        largest = sorted(ungraded, key=lambda name: (-self._named[name].numel(), name))
        sizes = {key: sum(self._named[name].numel() for name in names) for key, names in counts.items()}
        return sizes | {"ungraded_names": largest[:_MOST_NAMES]}

    def _note_gradients(self) -> None:
        with torch.utils._python_dispatch._disable_current_modes():
            for name, parameter in self._named.items():
                if (gradient := parameter.grad) is not None:
                    is_zero = not (gradient._values() if gradient.is_sparse else gradient).any()
                    (self._with_zero_gradient if is_zero else self._with_gradient).add(name)


def _remembers_a_gradient(optimizer: Any, parameter: torch.Tensor) -> bool:
    """As of an expert to which the inspected batches sent nothing."""
    state = optimizer.state.get(parameter, {})
    return any(
        key in state and state[key] is not None and state[key].any() for key in ("exp_avg_sq", "momentum_buffer")
    )


@contextmanager
def _watching(watch: Watch, optimizer: Any) -> Iterator[None]:
    def noting(name: str, result: object = None) -> Callable[..., object]:
        def noted(*_: object, **__: object) -> object:
            watch.waits[name] += 1
            return result

        return noted

    with ExitStack() as stack:
        if isinstance(optimizer, torch.optim.Optimizer):
            stack.enter_context(optimizer.register_step_pre_hook(lambda *_: setattr(watch, "in_optimizer", True)))
            stack.enter_context(optimizer.register_step_post_hook(lambda *_: setattr(watch, "in_optimizer", False)))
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


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if isinstance(value, float) or (isinstance(value, torch.Tensor) and value.numel() == 1):
        return float(f"{float(value):.6g}")
    return value if isinstance(value, int | str | None) else type(value).__name__
