"""Adds rounding errors of a known size to a run, to show how far such errors take its losses."""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from fairstep.protocol import DTYPES
from fairstep.worker.inspection.census import is_product
from fairstep.worker.structure import tensors_in

_REDUCTIONS = ("sum", "mean")


class RoundedOtherwise(TorchDispatchMode):
    """Products and sums are where libraries, devices and thread counts round differently."""

    def __init__(self, dtype: str) -> None:
        super().__init__()
        self._unit = DTYPES[dtype].rounding
        self._generators: dict[torch.device, torch.Generator] = {}

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        out = func(*args, **kwargs or {})
        if is_product(func) or func.overloadpacket.__name__ in _REDUCTIONS:
            for tensor in tensors_in(out)[: None if "backward" in func.overloadpacket.__name__ else 1]:
                if tensor.is_floating_point() and tensor.layout == torch.strided:
                    self._nudge(tensor)
        return out

    def _nudge(self, tensor: torch.Tensor) -> None:
        if tensor.device not in self._generators:  # Its own, so that the workload's draws stay as they were.
            self._generators[tensor.device] = torch.Generator(tensor.device).manual_seed(0)
        unit = max(self._unit, torch.finfo(tensor.dtype).eps)
        errors = torch.empty_like(tensor).uniform_(-unit, unit, generator=self._generators[tensor.device])
        tensor.addcmul_(tensor, errors)
