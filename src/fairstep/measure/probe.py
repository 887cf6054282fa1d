"""Asks an environment which BLAS it runs, and how that scales."""

from contextlib import closing

from fairstep.measure.process import Placement, WorkerProcess
from fairstep.measure.site import Site
from fairstep.records.model import Probe

_PATIENCE_S = 300


def probe_environment(placement: Placement) -> Probe:
    """Raises WorkerError if the environment cannot run the probe."""
    with closing(Site(placement.launcher)) as site:
        worker = WorkerProcess(site, placement)
        worker.send(op="probe", threads=placement.threads)
        return Probe.model_validate(worker.receive(_PATIENCE_S))
