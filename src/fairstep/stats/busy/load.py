"""What other programs took of the cores that a case's arms use, beyond what any idle host of its size shows."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from fairstep.records.model import HostFacts, Sample, is_gvisor
from fairstep.records.trial import Trial

# Loads are in cores: 1.0 is one core, fully used.
DISTURBED_FROM = 0.2
HEAVY = 0.5
WIDESPREAD_SHARE = 0.1
"""Of a host's cores."""
BURST, BURSTY_FROM = 0.35, 0.15
"""A load, and the share of the time from which it matters."""
_SHORTEST_BURST_S = 0.3  # The kernel counts in steps of 10 ms, which would make a burst of any shorter sample.
_BACKGROUND_PER_CPU = 0.005
"""Timer ticks and the kernel's own threads. The bars above allow for two CPUs' worth."""
_PER_EFFICIENCY_CORE = 0.125
"""The system keeps its chores on those cores, and threads that are not bound off them."""


@dataclass(frozen=True)
class Load:
    host: HostFacts
    cpus: frozenset[int] = frozenset()
    """Those that the arms ran on. None are known where threads cannot be bound."""
    devices: frozenset[str] = frozenset({"cpu"})
    """Of the arms: `cpu`, `gpu` or both. A GPU's arm is not bound, and may run on any CPU that we may use."""

    @classmethod
    def of(cls, host: HostFacts, trials: Iterable[Trial]) -> "Load":
        cpus, devices = set[int](), set[str]()
        for trial in (trial for trial in trials if trial.ready):
            devices.add("gpu" if trial.ready and trial.ready.device else "cpu")
            cpus.update(trial.opened.cpus or [])
        if "gpu" in devices and host.can_bind:
            cpus.update(*host.cores)
        return cls(host, frozenset(cpus), frozenset(devices))

    def is_counted(self, sample: Sample) -> bool:
        """Otherwise only the busiest programs are known. Earlier versions stored gVisor's zeros as a full load."""
        return bool(sample.busy_s) and not is_gvisor(self.host.kernel)

    def foreign_s(self, sample: Sample) -> float:
        return sample.foreign_s if self.is_counted(sample) else sum(sample.others_s.values())

    def anywhere_s(self, sample: Sample) -> float:
        return self._beyond(sample, self.foreign_s(sample), _background(self.host.logical_cpus))

    def taken_s(self, sample: Sample) -> float:
        return self._taken_s(sample, self.cpus)

    def with_siblings_s(self, sample: Sample) -> float:
        """Also of the other hardware threads of those cores."""
        return self._taken_s(sample, self.cpus.union(*(core for core in self.host.cores if self.cpus & set(core))))

    def busiest_s(self, sample: Sample) -> float:
        """What one program took, as far as that may have been of the arms' cores."""
        spare_s = (self._efficient_allowance() + self._gpu_allowance()) * sample.span_s
        return min(max(sample.others_s.values(), default=0.0), self._seen_s(sample, self.cpus)) - spare_s

    def stolen_s(self, sample: Sample) -> float:
        """What a hypervisor took from each of the arms' cores, on average."""
        own = [seconds for cpu, seconds in enumerate(sample.steal_s or []) if not self.cpus or cpu in self.cpus]
        return sum(own) / len(own) if own else 0.0

    def is_widespread(self, samples: Sequence[Sample]) -> bool:
        return in_cores(self.anywhere_s, samples) >= max(HEAVY, WIDESPREAD_SHARE * self.host.physical_cores)

    def share_in_bursts(self, samples: Sequence[Sample]) -> float:
        def burst_s(sample: Sample) -> float:
            is_burst = sample.span_s >= _SHORTEST_BURST_S and self.taken_s(sample) >= BURST * sample.span_s
            return sample.span_s if is_burst else 0.0

        return in_cores(burst_s, samples)

    def is_crowding(self, samples: Sequence[Sample]) -> bool:
        """Whether there was enough of it to spoil times that nothing else vouches for."""
        return (
            in_cores(self.taken_s, samples) >= DISTURBED_FROM
            or in_cores(self.with_siblings_s, samples) >= HEAVY
            or self.is_widespread(samples)
            or self.share_in_bursts(samples) >= BURSTY_FROM
        )

    def _taken_s(self, sample: Sample, cpus: Collection[int]) -> float:
        count = len(cpus) if self._is_by_cpu(sample, cpus) else self.host.logical_cpus
        allowed = _background(count) + self._efficient_allowance()
        return self._beyond(sample, self._seen_s(sample, cpus), allowed) - self._gpu_allowance() * sample.span_s

    def _seen_s(self, sample: Sample, cpus: Collection[int]) -> float:
        if not self._is_by_cpu(sample, cpus):
            return self.foreign_s(sample)
        return sum(sample.busy_s[cpu] for cpu in cpus) - sample.own_s

    def _is_by_cpu(self, sample: Sample, cpus: Collection[int]) -> bool:
        """Some containers show a /proc/stat in which the CPUs are numbered anew."""
        return bool(cpus) and self.is_counted(sample) and max(cpus) < len(sample.busy_s)

    def _efficient_allowance(self) -> float:
        counts_them = not self.cpus or "gpu" in self.devices
        return _PER_EFFICIENCY_CORE * self.host.efficiency_cores if counts_them else 0.0

    def _gpu_allowance(self) -> float:
        """A few threads feed a GPU, and the system finds them free cores."""
        return max(0.0, WIDESPREAD_SHARE * len(self.host.cores) - DISTURBED_FROM) if self.devices == {"gpu"} else 0.0

    def _beyond(self, sample: Sample, taken_s: float, allowed: float) -> float:
        """Threads wait for each other, so one heavy program is no background, however many cores there are."""
        busiest_s = max(sample.others_s.values(), default=0.0)
        heavy_s = busiest_s if busiest_s >= HEAVY * sample.span_s else 0.0
        rest_s = taken_s - allowed * sample.span_s
        return max(rest_s, min(taken_s, heavy_s)) if heavy_s else rest_s


def in_cores(seconds: Callable[[Sample], float], samples: Sequence[Sample]) -> float:
    span_s = sum(sample.span_s for sample in samples)
    return max(0.0, sum(map(seconds, samples)) / span_s) if span_s > 0 else 0.0


def _background(cpus: int) -> float:
    return _BACKGROUND_PER_CPU * max(0, cpus - 2)
