"""One untimed step of a workload on this machine, before another is paid for."""

import os
from contextlib import closing

from fairstep.environments.launchers import Access
from fairstep.errors import FairstepError
from fairstep.hosts.cgroups import room_bytes
from fairstep.measure.preparation import prepared_home
from fairstep.measure.process import OutOfMemoryError, Placement, WorkerError, WorkerProcess
from fairstep.measure.site import Site
from fairstep.measure.trial import start_request
from fairstep.measure.watching import touched
from fairstep.suite.task import Task

_PATIENCE_S = 1800
_WITHOUT = "If it cannot run on this machine at all, give the host `local_check: false`."


def rehearse(task: Task, placement: Placement) -> None:
    """On the CPU, in fp32 and eagerly. Raises FairstepError."""
    with (
        closing(Site(placement.launcher, Access(task.readable), prepared_home(task))) as site,
        closing(WorkerProcess(site, placement, task.folder)) as worker,
    ):
        try:
            worker.send(
                **start_request(task, task, {}, portable=True), setup={"task": task.task}, room_bytes=room_bytes()
            )
            worker.receive(_PATIENCE_S)
            worker.send(op="run", steps=1, split=False)
            reply = worker.receive(_PATIENCE_S)
        except OutOfMemoryError:
            raise FairstepError(f"Nothing was rented: {task.name} does not fit in memory here. {_WITHOUT}") from None
        except WorkerError as error:
            problem = f"Nothing was rented: a step of {task.name} failed here. {_WITHOUT}"
            raise FairstepError(f"{problem}\n{error.traceback or error}") from None
        opened = {path.resolve() for how, path in touched(task, task, site).stamps if how == "read" and path.is_file()}
    if reply["loss"] and None in reply["loss"]:
        raise FairstepError(f"Nothing was rented: the first loss of {task.name} is not finite.")
    # What `prepare` has made here, it will make there.
    unsent = [] if task.preparation else sorted(filter(task.is_unsent, opened))
    if unsent:
        names = ", ".join(os.path.relpath(path, task.folder) for path in unsent[:5])
        raise FairstepError(f"Nothing was rented: {task.name} reads {names}, which is sent only if `files` lists it.")
