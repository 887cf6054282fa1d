"""Asks an environment which BLAS it runs, and how that scales."""

from contextlib import closing

from fairstep.measure.workers.process import Placement, WorkerProcess
from fairstep.measure.workers.supervisor import Supervisor
from fairstep.observations import Probe
from fairstep.protocol import TakeProbe

_PATIENCE_S = 300
_MOST_TRIES = 3
_CLEAR_GAIN = 1.2


def probe_environment(placement: Placement, cache_bytes: int | None = None) -> Probe:
    """Raises WorkerError if the environment cannot run the probe."""
    probes: list[Probe] = []
    with closing(Supervisor(placement.launcher)) as supervisor:
        while len(probes) < _MOST_TRIES and all(map(_in_doubt, probes)):
            with closing(WorkerProcess(supervisor, placement)) as worker:
                probes.append(worker.ask(TakeProbe(placement.threads, placement.device, cache_bytes), _PATIENCE_S))
    return max(probes, key=lambda probe: probe.gflops)


def _in_doubt(probe: Probe) -> bool:
    """Threads that work and gain little may only have met a slow moment of the host."""
    return probe.working_threads != 1 and probe.threads > 1 and probe.gflops < _CLEAR_GAIN * probe.gflops_one_thread
