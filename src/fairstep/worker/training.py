"""Builds a workload, and times its steps."""

import contextlib
import importlib.util
import itertools
import math
import multiprocessing
import os
import random
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fairstep.worker.affinity import Affinity
from fairstep.worker.portable import PortableRandomness
from fairstep.worker.step import Step, Stopwatch, make_step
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
        schedule = workload.schedule(self._optimizer) if workload.schedule else None
        next_batch = itertools.chain.from_iterable(self._epochs()).__next__
        self._stopwatch = Stopwatch(clock_ns)
        self._step = make_step(workload, self._optimizer, schedule, next_batch)
        self._split_step = make_step(workload, self._optimizer, schedule, next_batch, self._stopwatch)
        for parameter in workload.model.parameters():
            if parameter.device.type != "cpu":
                raise ValueError(f"The model is on {parameter.device}. Build it on the CPU.")

    def describe(self) -> dict[str, Any]:
        settings = getattr(self._optimizer, "defaults", {})
        variant = next((name for name in ("fused", "foreach") if settings.get(name)), "default")
        epoch_items = self._workload.epoch_items
        return {
            "parameters": sum(parameter.numel() for parameter in self._workload.model.parameters()),
            "unit": str(self._workload.unit),
            "epoch_items": None if epoch_items is None else float(epoch_items),
            "optimizer": f"{type(self._optimizer).__name__} ({variant})",
        }

    def run(self, steps: int, split: bool = False) -> dict[str, Any]:
        """Time each step, and with `split` each of its parts too."""
        with PortableRandomness() if self._portable else contextlib.nullcontext():
            series = self._split(steps) if split else self._time(self._step, steps)
        helpers = max(len(multiprocessing.active_children()), threading.active_count() - 1)
        return series | {"threads": torch.get_num_threads(), "helpers": helpers}

    def time_chore(self, chore: str) -> float | None:
        """The seconds that one evaluation or checkpoint takes. None if the workload has no way to evaluate."""
        workload, began = self._workload, self._clock_ns()
        if chore == "checkpoint":
            with tempfile.TemporaryFile() as file:
                torch.save({"model": workload.model.state_dict(), "optimizer": self._optimizer.state_dict()}, file)
                file.flush()
                os.fsync(file.fileno())
        elif workload.evaluate:
            workload.model.eval()
            workload.evaluate(workload.model)
            workload.model.train()
        else:
            return None
        return (self._clock_ns() - began) / 1e9

    def _time(self, step: Step, steps: int) -> dict[str, Any]:
        """Counting items and reading the loss happen between steps, off the clock."""
        clock_ns, single, items = self._clock_ns, self._workload.accumulate == 1, self._workload.items
        read = _number if single else _mean_loss
        count: Callable[[Any], float] = self._items if single else lambda batches: sum(map(self._items, batches))
        varying = callable(items)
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
        return {
            "step_ns": step_ns,
            "loss": [value if math.isfinite(value) else None for value in losses],
            "items": counts or [count(batch)] * steps,
        }

    def _split(self, steps: int) -> dict[str, Any]:
        series: dict[str, list[Any]] = defaultdict(list)
        parts_ns: dict[str, list[int]] = defaultdict(list)
        for _ in range(steps):
            self._stopwatch.spent_ns.clear()
            for key, values in self._time(self._split_step, 1).items():
                series[key] += values
            for part, spent_ns in self._stopwatch.spent_ns.items():
                parts_ns[part].append(spent_ns)
        return {**series, "parts_ns": parts_ns}

    def _items(self, batch: Any) -> float:
        items = self._workload.items
        count = float(items(batch) if callable(items) else items)
        if not 0 < count < math.inf:
            raise ValueError(f"Workload.items gave {count} for a batch. It must be positive.")
        return count

    def _epochs(self) -> Iterator[Iterator[Any]]:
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
            opening = iter([first])
            del first
            yield opening
            yield epoch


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
    try:
        number = loss.tolist()  # It disturbs the next step less than item(), which goes through the dispatcher.
    except AttributeError:
        if loss is None:
            raise TypeError("Workload.step must return the loss") from None
        return float(loss)
    return number if type(number) is float else float(loss.item())


def _mean_loss(losses: list[Any]) -> float:
    return sum(map(_number, losses)) / len(losses)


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
