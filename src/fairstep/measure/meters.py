"""What is read around and during a block, from outside the worker: energy, and the state of its GPU."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from fairstep.hosts.gpus import GpuMeter, nvml
from fairstep.hosts.sensors import PackageEnergy
from fairstep.records.model import GpuReading


class Meters:
    """Shared by a case's trials."""

    def __init__(self, package_j: Callable[[], float | None] | None = None) -> None:
        self._package_j = package_j or PackageEnergy().total_j
        self._gpus: dict[str, GpuMeter | None] = {}
        self._trials: Counter[str] = Counter()
        self._stack = ExitStack()

    @contextmanager
    def using(self, uuid: str) -> Iterator[None]:
        """For as long as a trial holds this GPU, frozen or not."""
        if uuid not in self._gpus:
            self._gpus[uuid] = GpuMeter(uuid) if self._stack.enter_context(nvml()) else None
        self._trials[uuid] += 1
        try:
            yield
        finally:
            self._trials[uuid] -= 1

    def totals_j(self, uuid: str | None) -> dict[str, float]:
        gpu = self._gpus.get(uuid or "")
        totals = {"cpu": self._package_j(), "gpu": gpu.total_j() if gpu else None}
        return {part: joules for part, joules in totals.items() if joules is not None}

    def read(self, uuid: str, t_s: float) -> GpuReading:
        gpu = self._gpus[uuid]
        return gpu.read(t_s, self._trials[uuid]) if gpu else GpuReading(t_s=t_s, error="NVML cannot be loaded")

    def close(self) -> None:
        self._stack.close()
