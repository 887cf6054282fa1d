"""What other programs took of the cores that a case's arms use, beyond what any idle host of its size shows."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from fairstep.records.model import HostFacts, Sample, is_gvisor
from fairstep.records.run import Trial

# Loads are in cores: 1.0 is one core, fully used.
DISTURBED_FROM = 0.2
HEAVY = 0.5
WIDESPREAD_SHARE = 0.1
"""Of a host's cores."""
_BACKGROUND_PER_CPU = 0.005
"""Timer ticks and the kernel's own threads. The bars above allow for two CPUs' worth."""
_PER_EFFICIENCY_CORE = 0.125
"""Where nothing is bound, the system keeps its chores on those cores, and the arms' threads off them."""


@dataclass(frozen=True)
class Load:
    host: HostFacts
    cpus: frozenset[int] = frozenset()
    """Those that the arms were bound to. With none, they went wherever there was room."""
    on_gpus_alone: bool = False

    @classmethod
    def of(cls, host: HostFacts, trials: Iterable[Trial]) -> "Load":
        started = [trial for trial in trials if trial.ready]
        on_cpu = [trial for trial in started if trial.ready and not trial.ready.device]
        return cls(host, frozenset(cpu for trial in on_cpu for cpu in trial.opened.cpus or []), not on_cpu)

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

    def _taken_s(self, sample: Sample, cpus: Collection[int]) -> float:
        host = self.host
        if self.on_gpus_alone:  # A few threads feed a GPU, and the system finds them free cores.
            spare = max(0.0, WIDESPREAD_SHARE * len(host.cores) - DISTURBED_FROM)
            return self.anywhere_s(sample) - spare * sample.span_s
        # Some containers show a /proc/stat in which the CPUs are numbered anew.
        if not cpus or not self.is_counted(sample) or max(cpus) >= len(sample.busy_s):
            allowed = _background(host.logical_cpus) + _PER_EFFICIENCY_CORE * host.efficiency_cores
            return self._beyond(sample, self.foreign_s(sample), allowed)
        return self._beyond(sample, sum(sample.busy_s[cpu] for cpu in cpus) - sample.own_s, _background(len(cpus)))

    def _beyond(self, sample: Sample, taken_s: float, allowed: float) -> float:
        """Threads wait for each other, so one heavy program is no background, however many cores there are."""
        busiest_s = max(sample.others_s.values(), default=0.0)
        heavy_s = busiest_s if busiest_s >= HEAVY * sample.span_s else 0.0
        rest_s = taken_s - allowed * sample.span_s
        return max(rest_s, min(taken_s, heavy_s)) if heavy_s else rest_s


def _background(cpus: int) -> float:
    return _BACKGROUND_PER_CPU * max(0, cpus - 2)
