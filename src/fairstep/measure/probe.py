"""Asks an environment which BLAS it runs, and how that scales."""

from fairstep.measure.process import Placement, WorkerError, WorkerProcess
from fairstep.records.model import Probe

_PATIENCE_S = 300


def probe_environment(placement: Placement) -> Probe | None:
    """None if the probe fails. The audit then says "unknown", and the trials show what is broken."""
    worker = WorkerProcess(placement)
    try:
        worker.send(op="probe", threads=placement.threads)
        return Probe.model_validate(worker.receive(_PATIENCE_S))
    except WorkerError:
        return None
    finally:
        worker.close()
