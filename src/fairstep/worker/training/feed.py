"""Brings batches to the step: restarts them at their end, and takes them to the device."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from fairstep.worker.process.affinity import Affinity
from fairstep.worker.program import UnsupportedError
from fairstep.worker.structure import leaves, tensors_in, with_tensors
from fairstep.worker.timing.devices import Accelerator
from fairstep.workload import Workload

RESIDENT_SHARE = 0.25
"""Of the device's free memory, what data may take unasked."""


class ItemCounter:
    """Where `items` is one number, a batch with fewer rows than the first is counted as that much less."""

    def __init__(self, items: float | Callable[[Any], float]) -> None:
        self.varies = True
        """False once it is known that every batch counts the same."""
        self._items = items
        self._rows: int | None = None

    def __call__(self, batch: Any) -> float:
        if callable(self._items):
            if not 0 < (count := float(self._items(batch))) < math.inf:
                raise ValueError(f"Workload.items gave {count} for a batch. It must be positive.")
            return count
        if self._rows is None:
            self._rows, *others = _first_shape(batch)
            # Otherwise its first dimension is not what `items` counts: it may be time, or a graph's nodes.
            fits = self._rows > 1 and self._items % self._rows == 0
            self.varies = fits and (self._items == self._rows or self._items not in others)
        rows = _first_shape(batch)[0] if self.varies else 0
        return self._items * rows / self._rows if 0 < rows < self._rows else float(self._items)


def _first_shape(batch: Any) -> Sequence[int]:
    for leaf in leaves(batch):
        if isinstance(leaf, torch.Tensor | np.ndarray):
            return [0] if getattr(leaf, "is_nested", False) else leaf.shape or [0]
    return [0]


def endless(batches: Iterable[Any], affinity: Affinity) -> Iterator[Any]:
    def epochs() -> Iterator[Iterator[Any]]:
        nothing = object()
        while True:
            # A loader starts its workers and threads in iter(), or for its first batch.
            with affinity.unbound():
                epoch = iter(batches)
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

    return itertools.chain.from_iterable(epochs())


class DeviceFeed:
    """Items are counted in the host's copy of a batch, since reading the device's would wait for it."""

    def __init__(self, workload: Workload, device: Accelerator, on_device: bool | None, affinity: Affinity) -> None:
        self.resident = _stays_on_device(workload.batches, device, on_device)
        self.last_batch: Any = None
        self._items = 0.0
        # Resident data is sent once, and not from pinned memory, which would stay allocated.
        send = (lambda tensor: tensor.to(device.place)) if self.resident else device.send
        batches = workload.batches if self.resident else endless(workload.batches, affinity)
        count = ItemCounter(workload.items)
        counted = ((with_tensors(send, batch), count(batch)) for batch in batches)
        self._counted = endless(list(counted), affinity) if self.resident else counted

    def next_batch(self) -> Any:
        self.last_batch, items = next(self._counted)
        self._items += items
        return self.last_batch

    def take_items(self) -> float:
        """Those of the batches since the last call."""
        items, self._items = self._items, 0.0
        return items


def _stays_on_device(batches: Iterable[Any], device: Accelerator, asked: bool | None) -> bool:
    # A loader may shuffle or augment anew in each epoch, so a copy of its first would be other work.
    if not isinstance(batches, Sequence):
        if asked:
            raise UnsupportedError("`data_on_device: true` needs a workload whose `batches` is a list.")
        return False
    if asked is not None:
        return asked
    return sum(map(_size_bytes, tensors_in(list(batches)))) <= RESIDENT_SHARE * device.free_bytes()


def _size_bytes(tensor: torch.Tensor) -> int:
    """A sparse tensor has no `nbytes`, and is taken to have two indices for each value."""
    return tensor.nbytes if tensor.layout == torch.strided else (tensor.element_size() + 16) * _values(tensor).numel()


def _values(tensor: torch.Tensor) -> torch.Tensor:
    return tensor._values() if tensor.is_sparse else tensor.values()
