"""Brings batches to the step: restarts them at their end, and takes them to the device."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from copy import copy
from typing import Any

import torch

from fairstep.worker.affinity import Affinity
from fairstep.worker.devices import Accelerator
from fairstep.worker.setup import UnsupportedError
from fairstep.workload import Workload

RESIDENT_SHARE = 0.25
"""Of the device's free memory, what data may take unasked."""


def mapped(convert: Callable[[Any], Any], batch: Any) -> Any:
    """The same structure, with `convert` applied to all that is not a container."""
    if isinstance(batch, Mapping):
        converted = copy(batch) if isinstance(batch, MutableMapping) else {}
        converted.update({key: mapped(convert, value) for key, value in batch.items()})
        return converted
    if isinstance(batch, list | tuple):
        values = [mapped(convert, value) for value in batch]
        return getattr(batch, "_make", type(batch))(values)
    return convert(batch)


def with_tensors(convert: Callable[[torch.Tensor], torch.Tensor], batch: Any) -> Any:
    return mapped(lambda value: convert(value) if isinstance(value, torch.Tensor) else value, batch)


def leaves(batch: Any) -> list[Any]:
    if isinstance(batch, Mapping | list | tuple):
        return [leaf for value in (batch.values() if isinstance(batch, Mapping) else batch) for leaf in leaves(value)]
    return [batch]


def tensors_in(batch: Any) -> list[torch.Tensor]:
    return [leaf for leaf in leaves(batch) if isinstance(leaf, torch.Tensor)]


def count_items(workload: Workload, batch: Any) -> float:
    count = float(workload.items(batch) if callable(workload.items) else workload.items)
    if not 0 < count < math.inf:
        raise ValueError(f"Workload.items gave {count} for a batch. It must be positive.")
    return count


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
        self._items = 0.0
        # Resident data is sent once, and not from pinned memory, which would stay allocated.
        send = (lambda tensor: tensor.to(device.place)) if self.resident else device.send
        source = workload.batches if self.resident else endless(workload.batches, affinity)
        counted = ((with_tensors(send, batch), count_items(workload, batch)) for batch in source)
        self._counted = endless(list(counted), affinity) if self.resident else counted

    def next_batch(self) -> Any:
        batch, items = next(self._counted)
        self._items += items
        return batch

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
    return sum(tensor.nbytes for tensor in tensors_in(list(batches))) <= RESIDENT_SHARE * device.free_bytes()
