"""Which rows of a batch the operations of a step read."""

from typing import Any

import torch

from fairstep.worker.structure import tensors_in


class Rows:
    """Of one batch. Its rows are those of its largest tensor, and one is read if it is in any tensor that has them."""

    def __init__(self, batch: Any) -> None:
        tensors = [t for t in tensors_in(batch) if t.layout == torch.strided and not t.is_nested and t.dim()]
        self.count = len(max(tensors, key=torch.Tensor.numel)) if tensors else 0
        # In a transposed tensor the rows are interleaved, and cannot be told apart by their addresses.
        self._tensors = [
            t for t in tensors if len(t) == self.count and t.numel() and t.stride(0) == max(t.stride()) > 0
        ]
        self._read: set[int] = set()

    @property
    def read(self) -> int | None:
        """None if no operation was seen to read any, as where they go through numpy."""
        return len(self._read) or None

    @property
    def is_followed(self) -> bool:
        return bool(self._tensors)

    def note(self, name: str, args: tuple[Any, ...]) -> None:
        """Of an operation that is no view."""
        if len(self._read) == self.count:
            return
        for place, operand in enumerate(tensors_in(args)):
            for tensor in self._tensors:
                if operand.layout == torch.strided and operand.numel() and _share_memory(operand, tensor):
                    chosen = _chosen(name, args) if place == 0 and operand.is_set_to(tensor) else None
                    self._read |= _spanned(operand, tensor) if chosen is None else {n % self.count for n in chosen}


def _share_memory(one: torch.Tensor, other: torch.Tensor) -> bool:
    return bool(vars(torch._C)["_is_alias_of"](one, other))  # torch's stubs do not list it.


def _chosen(name: str, args: tuple[Any, ...]) -> list[int] | None:
    """The rows that an operation picks by their numbers. A mask has looked at them all."""
    numbers = None
    if name == "index":
        numbers = args[1][0]
    elif name == "index_select" and args[1] == 0:
        numbers = args[2]
    return None if numbers is None or numbers.dtype in (torch.bool, torch.uint8) else numbers.flatten().tolist()


def _spanned(view: torch.Tensor, whole: torch.Tensor) -> set[int]:
    """The rows of `whole` in which a view of its storage has elements."""
    row = whole.stride(0)
    starts, reach = {int(view.storage_offset() - whole.storage_offset())}, 0
    for size, stride in zip(view.shape, view.stride(), strict=True):
        if stride >= row:
            starts = {start + stride * n for start in starts for n in range(size)}
        else:
            reach += (size - 1) * stride
    return {n for start in starts for n in range(max(0, start // row), min(len(whole), (start + reach) // row + 1))}
