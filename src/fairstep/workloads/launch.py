"""Operations on one number, called from Python. Their time is all overhead, the host's as much as the device's."""

from collections.abc import Callable

import torch
from torch import Tensor

from fairstep import Kernel

OPERATIONS = 1000


def build() -> Kernel:
    def prepare(device: torch.device, dtype: torch.dtype) -> Callable[[], Tensor]:
        x, one = (torch.ones(1, device=device, dtype=dtype) for _ in range(2))

        def launches() -> Tensor:
            for _ in range(OPERATIONS):
                x.mul_(one)
            return x

        return launches

    return Kernel(prepare, items=OPERATIONS, unit="operations")
