"""Asks an environment which BLAS it runs, and how that scales."""

from contextlib import closing

from fairstep.measure.process import Placement, WorkerError, WorkerProcess
from fairstep.measure.site import Site
from fairstep.records.model import Probe

_PATIENCE_S = 300


def probe_environment(placement: Placement) -> Probe | None:
    """None if the probe fails. The audit then says "unknown", and the trials show what is broken."""
    with closing(Site(placement.launcher)) as site:
        worker = WorkerProcess(site, placement)
        worker.send(op="probe", threads=placement.threads)
        try:
            return Probe.model_validate(worker.receive(_PATIENCE_S))
        except WorkerError:
            return None
