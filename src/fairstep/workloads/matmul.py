"""One matrix product, M×K by K×N."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch

from fairstep import Kernel

LIMITS = {"size": {"least": 1}, "m": {"least": 1}, "k": {"least": 1}, "n": {"least": 1}}


def build(
    size: int = 1024,
    m: int | None = None,
    k: int | None = None,
    n: int | None = None,
    library: Literal["torch", "numpy"] = "torch",
) -> Kernel:
    """`size` is any side that is not given. numpy may be linked to another BLAS than torch."""
    m, k, n = m or size, k or size, n or size

    def prepare(device: torch.device, dtype: torch.dtype) -> Callable[[], Any]:
        # Random, since a chip draws less power on zeros and ones, and may then clock higher.
        a, b = ((torch.rand(shape) - 0.5).to(device, dtype) for shape in ((m, k), (k, n)))
        out = torch.empty(m, n, device=device, dtype=dtype)
        if library == "torch":
            return lambda: torch.mm(a, b, out=out)
        if (device.type, dtype) != ("cpu", torch.float32):
            raise ValueError("numpy multiplies on the CPU and in fp32. Give `library: numpy` only such arms.")
        left, right, product = a.numpy(), b.numpy(), out.numpy()
        return lambda: np.matmul(left, right, out=product)

    return Kernel(prepare, items=2 * m * k * n, unit="FLOPs")
