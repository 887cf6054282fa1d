"""Streams through buffers, doing next to no arithmetic."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

from fairstep import Kernel

MIB = 2**20
BUFFERS = {"copy": 2, "add": 3, "sum": 1}
"""Each is read or written once, so this is also the bytes moved for each byte of one buffer."""
LIMITS = {"mib": {"least": 1}}


def build(op: Literal["copy", "add", "sum"] = "copy", mib: int = 256) -> Kernel:
    """`mib` is the size of each buffer."""

    def prepare(device: torch.device, dtype: torch.dtype) -> Callable[[], Tensor]:
        # Written all over: pages that never were would all be one page of zeros, which stays in cache.
        block = (torch.rand(MIB // dtype.itemsize) / MIB).to(device, dtype)
        a, *others = (block.repeat(mib) for _ in range(BUFFERS[op]))
        if op == "copy":
            return lambda: others[0].copy_(a)
        return (lambda: torch.add(a, others[0], out=others[1])) if op == "add" else a.sum

    moved = BUFFERS[op] * mib * MIB
    return Kernel(prepare, items=moved, unit="bytes", working_set_bytes=moved)
