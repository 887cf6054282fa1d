"""The training step, and the loop that times it."""

import contextlib
import importlib.util
import math
import multiprocessing
import random
import sys
import threading
import time
from collections.abc import Callable, Iterator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fairstep.worker.affinity import Affinity
from fairstep.worker.portable import PortableRandomness
from fairstep.workload import Workload


class Training:
    def __init__(
        self,
        workload: Workload,
        affinity: Affinity,
        portable: bool = False,
        clock_ns: Callable[[], int] = time.perf_counter_ns,
    ) -> None:
        self._workload = workload
        self._affinity = affinity
        self._portable = portable
        self._clock_ns = clock_ns
        self._optimizer = workload.optimizer(workload.model)
        self._schedule = workload.schedule(self._optimizer) if workload.schedule else None
        self._parameters = list(workload.model.parameters())
        self._batches = self._endless_batches()
        self._data_ns = 0
        for parameter in self._parameters:
            if parameter.device.type != "cpu":
                raise ValueError(f"The model is on {parameter.device}. Build it on the CPU.")

    def describe(self) -> dict[str, Any]:
        settings = getattr(self._optimizer, "defaults", {})
        variant = next((name for name in ("fused", "foreach") if settings.get(name)), "default")
        epoch_items = self._workload.epoch_items
        return {
            "parameters": sum(parameter.numel() for parameter in self._parameters),
            "unit": str(self._workload.unit),
            "epoch_items": None if epoch_items is None else float(epoch_items),
            "optimizer": f"{type(self._optimizer).__name__} ({variant})",
        }

    def run(self, steps: int) -> dict[str, Any]:
        """Time each step. Counting items and reading the loss happen between steps, off the clock."""
        clock_ns, step = self._clock_ns, self._step
        step_ns, data_ns, losses, items = [], [], [], []
        with PortableRandomness() if self._portable else contextlib.nullcontext():
            for _ in range(steps):
                self._data_ns = 0
                began = clock_ns()
                parts = step()
                step_ns.append(clock_ns() - began)
                data_ns.append(self._data_ns)
                loss = sum(_number(loss) for _, loss in parts) / len(parts)
                losses.append(loss if math.isfinite(loss) else None)
                items.append(sum(self._items(batch) for batch, _ in parts))
                del parts
        return {
            "step_ns": step_ns,
            "data_ns": data_ns,
            "loss": losses,
            "items": items,
            "threads": torch.get_num_threads(),
            "helpers": max(len(multiprocessing.active_children()), threading.active_count() - 1),
        }

    def _step(self) -> list[tuple[Any, Any]]:
        """One update. Returns each batch that went into it, with its loss."""
        workload, optimizer = self._workload, self._optimizer
        parts = []
        if workload.step:
            batch = self._next_batch()
            parts.append((batch, workload.step(workload.model, optimizer, batch)))
        else:
            optimizer.zero_grad()
            for _ in range(workload.accumulate):
                batch = self._next_batch()
                loss = workload.loss(workload.model, batch)
                (loss if workload.accumulate == 1 else loss / workload.accumulate).backward()
                # Detached, so that freeing the graph is paid for inside the step.
                parts.append((batch, loss.detach()))
            if workload.clip_norm is not None:
                torch.nn.utils.clip_grad_norm_(self._parameters, workload.clip_norm)
            optimizer.step()
        if self._schedule:
            self._schedule.step()
        return parts

    def _next_batch(self) -> Any:
        began = self._clock_ns()
        batch = next(self._batches)
        self._data_ns += self._clock_ns() - began
        return batch

    def _items(self, batch: Any) -> float:
        items = self._workload.items
        count = float(items(batch) if callable(items) else items)
        if not 0 < count < math.inf:
            raise ValueError(f"Workload.items gave {count} for a batch. It must be positive.")
        return count

    def _endless_batches(self) -> Iterator[Any]:
        nothing = object()
        while True:
            # A loader starts its workers and threads in iter(), or for its first batch.
            with self._affinity.unbound():
                epoch = iter(self._workload.batches)
                first = next(epoch, nothing)
            if first is nothing:
                raise ValueError(
                    "Workload.batches is empty, or is a generator that has run out. "
                    "Give a list, a DataLoader, or a generator that never ends."
                )
            yield first
            del first
            yield from epoch


def start(
    affinity: Affinity,
    file: str,
    function: str,
    params: dict[str, Any],
    paths: list[str],
    seed: int,
    portable: bool,
) -> Training:
    # The first parallel operation starts the compute threads and binds them, the main thread too.
    torch.ones(1 << 17).sum()
    affinity.stop_passing_on()
    arguments = {name: Path(value) if name in paths else value for name, value in params.items()}
    with affinity.unbound(), PortableRandomness() if portable else contextlib.nullcontext():
        _seed(seed)  # A module may make data or a model as it is imported.
        build = getattr(_import(Path(file)), function)
        _seed(seed)
        workload = build(**arguments)
        if not isinstance(workload, Workload):
            raise TypeError(f"{function}() must return a fairstep.Workload, not {type(workload).__name__}")
        workload.model.train()
        return Training(workload, affinity, portable)


def _number(loss: Any) -> float:
    if loss is None:
        raise TypeError("Workload.step must return the loss")
    return float(loss.item() if isinstance(loss, torch.Tensor) else loss)


def _seed(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    # Where `np.random.default_rng()` gets its entropy when it is given no seed.
    vars(np.random.bit_generator)["randbits"] = random.Random(seed).getrandbits
    torch.manual_seed(seed)


def _import(file: Path) -> Any:
    """Import a workload as Python would run it: with its folder first on the path."""
    sys.path.insert(0, str(file.parent))
    name = file.stem if file.stem not in sys.modules else "fairstep_workload"
    loader = SourceFileLoader(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module
