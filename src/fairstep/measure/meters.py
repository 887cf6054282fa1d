"""What is read around and during a block, from outside the worker: energy, and the state of its GPU."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from fairstep.hosts.gpus import GpuMeter, nvml
from fairstep.hosts.sensors import PackageEnergy
from fairstep.hosts.telemetry import PERIOD_S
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


class Metering:
    """What the meters see of one run of steps, from now until `stop`."""

    def __init__(self, meters: Meters, gpu: str | None, clock: Callable[[], float]) -> None:
        self._meters, self._gpu, self._clock = meters, gpu, clock
        self._readings: list[GpuReading] = []
        self._watts: dict[str, float] = {}
        self.began_s, self.span_s = clock(), 0.0
        self._before_j = meters.totals_j(gpu)

    def read_gpu_while(self, is_busy_after: Callable[[float], bool], deadline_s: float) -> None:
        """Afterwards would be too late: an idle GPU boosts."""
        while self._gpu and self._clock() < deadline_s and is_busy_after(PERIOD_S):
            self._readings.append(self._meters.read(self._gpu, round(self._clock(), 6)))

    def stop(self) -> None:
        after_j, self.span_s = self._meters.totals_j(self._gpu), self._clock() - self.began_s
        self._watts = {part: (after_j[part] - j) / self.span_s for part, j in self._before_j.items() if part in after_j}

    def energy_j(self, seconds: float) -> dict[str, float]:
        return {part: round(watts * seconds, 6) for part, watts in self._watts.items()}

    def readings_in(self, t_s: float, seconds: float) -> list[GpuReading]:
        return [reading for reading in self._readings if t_s <= reading.t_s < t_s + seconds]
