"""Times a microbenchmark."""

from typing import Any

import torch

from fairstep.observations import Inspection
from fairstep.protocol import Capabilities, Setup, Started, StepFacts
from fairstep.worker.inspection.steps import watch_steps
from fairstep.worker.program import UnsupportedError
from fairstep.worker.starting import Launch, program
from fairstep.worker.timing.devices import Accelerator
from fairstep.worker.timing.loop import TimedProgram
from fairstep.worker.timing.usage import count_helpers
from fairstep.worker.training.precision import torch_dtype
from fairstep.workload import Kernel

_CAPABILITIES = Capabilities(uses_torch=True, inspectable=True, fairstep_clock=True, trusted=True)
_SAMPLED = 4096
_LEAST_SPAN_NS = 1_000_000


@program(order=30)
def start(launch: Launch) -> "KernelProgram | None":
    if not isinstance(launch.built, Kernel):
        return None
    return KernelProgram(launch.built, launch.request.setup, launch.device, launch.request.portable)


class KernelProgram(TimedProgram):
    def __init__(self, kernel: Kernel, setup: Setup, device: Accelerator | None, checking: bool) -> None:
        """In the parity check, a sample of the result stands where a loss would."""
        super().__init__(device, _LEAST_SPAN_NS, has_losses=checking)
        if setup.mode != "eager":
            raise UnsupportedError(f"A microbenchmark is timed as it is written, and has no `mode: {setup.mode}`.")
        if setup.fused or setup.channels_last:
            raise UnsupportedError("A microbenchmark has no optimizer to fuse, and no model to lay out.")
        self._kernel, self._checking = kernel, checking
        self._call = kernel.prepare(self._place, torch_dtype(setup.dtype))

    def describe(self) -> Started:
        return Started(
            capabilities=_CAPABILITIES,
            kind="kernel",
            device=self._device.describe() if self._device else None,
            parameters=0,
            unit=self._kernel.unit,
            epoch_items=None,
            optimizer="none",
            working_set_bytes=self._kernel.working_set_bytes,
        )

    def inspect(self, most_steps: int | None = None) -> Inspection:
        return watch_steps(lambda: (self._call, [], float(self._kernel.items)), self._place, most_steps)

    def _take_steps(self, steps: int, split: bool) -> StepFacts:
        call, items = self._call, float(self._kernel.items)

        def step() -> tuple[Any, Any]:
            result = call()
            return None, _sample(result) if self._checking else 0.0

        self._time(step, steps, float, lambda _: items, varying=False)
        return StepFacts(threads=torch.get_num_threads(), helpers=count_helpers(), usage=self._usage.take())


def _sample(result: Any) -> torch.Tensor:
    flat = torch.as_tensor(result).flatten()
    return flat[:: max(1, len(flat) // _SAMPLED)].float().abs().mean()
