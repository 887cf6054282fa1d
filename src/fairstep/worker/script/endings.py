"""Why a script has not given the steps that it was asked for, in words."""

import contextlib
import signal
import struct
from collections.abc import Collection
from pathlib import Path

import psutil

from fairstep.protocol import Refusal
from fairstep.worker.program import says_out_of_memory
from fairstep.worker.script import meeting

_NOT_FOUND = 127
_NAME_IT = "If no optimizer or backward pass marks its steps, name a function that does, with --step FILE:FUNCTION."


def ending(home: Path, status: int | None, ranks: Collection[int]) -> Refusal:
    """`status` is the command's, or None if that has outlived its `ranks`, which are their ids."""
    failure, steps = meeting.read_note(home, meeting.FAILURE), _steps_made(home)
    # A wrapper may go on after its training has failed, or after some other program of its has.
    if failure and (status or not steps or failure["pid"] in ranks):
        if failure["error"].startswith("EOFError: EOF when reading"):
            return Refusal(error="It asked for input, and nobody can type any while it is measured.")
        return Refusal(error=failure["error"], out_of_memory=says_out_of_memory(failure["error"]))
    if status and status < 0:
        hint = " The machine may have run out of memory." if status == -signal.SIGKILL else ""
        return Refusal(error=f"It was killed by signal {-status} ({signal.strsignal(-status)}).{hint}")
    if status:
        cause = ", as when a program is not found" if status == _NOT_FOUND else ""
        return Refusal(error=f"It exited with status {status}{cause}.")
    if steps:
        return Refusal(error=f"It ended after {steps:,} steps.", ended_after=steps)
    if not any(home.glob(f"{meeting.HOOKED}*")):
        return Refusal(error="It ended without a training step, and Fairstep never saw it import torch.")
    return Refusal(error=f"It ended without a training step. {_NAME_IT}")


def never_stepped(seconds: float) -> Refusal:
    return Refusal(
        error=f"It had not begun to train after {seconds:.0f} s. If it is only slow to start, give it a budget that is "
        f"longer than its start. {_NAME_IT}",
        is_hung=True,
    )


def out_of_reach(home: Path) -> Refusal | None:
    """If a Python has loaded torch without Fairstep's hook. It would train to its end unseen."""
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error, OSError):
            if "python" not in Path(process.exe()).name or _has_arrived(home, process):
                continue
            if b"libtorch_python" in Path(f"/proc/{process.pid}/maps").read_bytes():
                return Refusal(
                    error="Its Python was started in a way that shuts Fairstep out. Remove any -I, -E or -S, and "
                    "where PYTHONPATH is set, keep the old value, as in PYTHONPATH=src:$PYTHONPATH."
                )
    return None


def _has_arrived(home: Path, process: psutil.Process) -> bool:
    """A fork has its parent's hook."""
    return any((home / f"{meeting.ARRIVED}{one.pid}").exists() for one in (process, *process.parents()))


def _steps_made(home: Path) -> int:
    with contextlib.suppress(OSError, struct.error):
        return int(struct.unpack("Q", (home / meeting.STEPS).read_bytes())[0])
    return 0
