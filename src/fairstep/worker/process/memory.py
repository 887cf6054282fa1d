"""How much memory a trial has used, and may use."""

import contextlib
import os
import re
import resource
import sys
from pathlib import Path

import psutil


def peak_bytes() -> int:
    """This process's highest resident size, and what its helpers now hold that it does not."""
    total = _own_peak_bytes()
    for helper in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += helper.memory_full_info().uss
    return total


def limit_growth(room_bytes: int) -> None:
    """Make an allocation beyond `room_bytes` more fail at once, where the host would swap or kill something."""
    if sys.platform == "linux" and os.environ.get("FAIRSTEP_MEMORY_LIMIT") != "off":
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        wanted = psutil.Process().memory_info().data + room_bytes
        resource.setrlimit(resource.RLIMIT_DATA, (wanted if hard < 0 else min(wanted, hard), hard))


def ran_out(error: BaseException) -> bool:
    signs = ("can't allocate memory", "out of memory", "bad_alloc", "CUBLAS_STATUS_ALLOC_FAILED")
    said = str(error) if isinstance(error, RuntimeError | OSError) else ""
    return isinstance(error, MemoryError) or any(sign in said for sign in (*signs, "Cannot allocate memory"))


def _own_peak_bytes() -> int:
    # Linux carries ru_maxrss over from whichever process started this one.
    if sys.platform == "linux" and (found := re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())):
        return int(found[1]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
