"""Makes Snakemake stop at once when it is told to, or when `fairstep run` has gone.

By itself it answers SIGTERM by waiting for its running job, which may take hours, and SIGINT likewise unless the job
got that too.
"""

import contextlib
import os
import select
import signal
import subprocess
import threading
from collections.abc import Iterator

from fairstep.interrupts import accept_ctrl_c

PIPE_VARIABLE = "FAIRSTEP_PARENT_PIPE"
"""The descriptor of a pipe whose other end `fairstep run` holds."""
_jobs: set["subprocess.Popen[bytes]"] = set()
stopping = threading.Event()


def watch() -> None:
    """Snakemake sets its own handlers later, but Python also writes each signal's number to this pipe."""
    if threading.current_thread() is not threading.main_thread():
        return
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, _interrupt_once)
    given = [int(os.environ.pop(PIPE_VARIABLE))] if PIPE_VARIABLE in os.environ else []
    threading.Thread(target=_stop_when_told, args=([signals, *given],), daemon=True).start()
    accept_ctrl_c()


@contextlib.contextmanager
def tied(job: "subprocess.Popen[bytes]") -> Iterator[None]:
    _jobs.add(job)
    try:
        if stopping.is_set():
            _release(job)
        yield
    finally:
        _jobs.discard(job)


def _interrupt_once(*_: object) -> None:
    """Ctrl-C also ends `fairstep run`, and the signal that this causes must not break off the clean-up."""
    signal.signal(signal.SIGINT, lambda *_: None)
    raise KeyboardInterrupt


def _stop_when_told(pipes: list[int]) -> None:
    while (heard := os.read(select.select(pipes, [], [])[0][0], 1)) and heard[0] not in (signal.SIGINT, signal.SIGTERM):
        pass
    stopping.set()
    if not heard or heard[0] != signal.SIGINT:
        # This is what makes it cancel the jobs that it has submitted to a cluster.
        ignored = signal.getsignal(signal.SIGINT) == signal.SIG_IGN
        os.kill(os.getpid(), signal.SIGTERM if ignored else signal.SIGINT)
    for job in list(_jobs):
        _release(job)


def _release(job: "subprocess.Popen[bytes]") -> None:
    """A job stops when its standard input closes."""
    with contextlib.suppress(OSError):
        if job.stdin:
            job.stdin.close()
