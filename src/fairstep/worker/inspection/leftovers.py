"""What building a workload leaves behind: its weights and data, by the operations that wrote them."""

import gc
from collections import Counter
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from fairstep.worker.structure import tensors_in


class Leftovers:
    """A layer that is built and thrown away only shifts the random stream, and leaves nothing."""

    def __init__(self) -> None:
        self._written: list[tuple[str, int, StorageWeakRef]] = []
        self._sent: list[torch.Tensor] = []

    def note(self, operation: str, out: Any) -> None:
        for tensor in tensors_in(out):
            if tensor.layout == torch.strided and tensor.numel() > 1:
                storage = StorageWeakRef(tensor.untyped_storage())  # type: ignore[no-untyped-call]
                self._written.append((operation, tensor.numel(), storage))

    def note_transfer(self, tensor: torch.Tensor) -> None:
        """It lives on in its copy on the device."""
        self._sent.append(tensor)

    def elements(self) -> dict[str, int]:
        """By operation, what it wrote to tensors that still exist."""
        gc.collect()
        kept: Counter[str] = Counter()
        for operation, elements, storage in self._written:
            if not storage.expired():  # type: ignore[no-untyped-call]
                kept[operation] += elements
        return dict(sorted(kept.items()))
