"""Times a microbenchmark."""

from typing import Any

import torch

from fairstep.worker.inspection.steps import watch_steps
from fairstep.worker.runner import Message, Runner
from fairstep.worker.setup import Setup, UnsupportedError
from fairstep.worker.timing.devices import Accelerator
from fairstep.worker.training.precision import TORCH_DTYPES
from fairstep.workload import Kernel

_SAMPLED = 4096
_LEAST_SPAN_NS = 1_000_000


class KernelRunner(Runner):
    def __init__(self, kernel: Kernel, setup: Setup, device: Accelerator | None, checking: bool) -> None:
        super().__init__(device, _LEAST_SPAN_NS)
        if setup.mode != "eager":
            raise UnsupportedError(f"A microbenchmark is timed as it is written, and has no `mode: {setup.mode}`.")
        self._kernel, self._checking = kernel, checking
        self._call = kernel.prepare(self._place, TORCH_DTYPES[setup.dtype])

    def describe(self) -> Message:
        kernel = self._kernel
        return super().describe() | {
            "kind": "kernel",
            "parameters": 0,
            "unit": kernel.unit,
            "epoch_items": None,
            "optimizer": "none",
            "working_set_bytes": kernel.working_set_bytes,
        }

    def run(self, steps: int, split: bool = False) -> Message:
        """In the parity check, a sample of the result stands where a loss would."""
        call, items = self._call, float(self._kernel.items)

        def step() -> tuple[Any, Any]:
            result = call()
            return None, _sample(result) if self._checking else 0.0

        reply = self._reply(self._time(step, steps, float, lambda _: items, varying=False))
        return reply if self._checking else reply | {"loss": None}

    def inspect(self) -> Message:
        return watch_steps(lambda: (self._call, [], float(self._kernel.items)), self._place)


def _sample(result: Any) -> torch.Tensor:
    flat = torch.as_tensor(result).flatten()
    return flat[:: max(1, len(flat) // _SAMPLED)].float().abs().mean()
