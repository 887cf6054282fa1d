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
    own = _highest_bytes(os.getpid())
    # Linux carries ru_maxrss over from whichever process started this one.
    own = own or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return own + _held_by_helpers(psutil.Process())


def peak_bytes_of(pids: list[int]) -> int:
    """The same of other processes, added up. Outside Linux, only their present size can be had."""
    processes = map(psutil.Process, pids)
    return sum((_highest_bytes(one.pid) or one.memory_info().rss) + _held_by_helpers(one) for one in processes)


def limit_growth(room_bytes: int) -> None:
    """Make an allocation beyond `room_bytes` more fail at once, where the host would swap or kill something."""
    if sys.platform == "linux" and os.environ.get("FAIRSTEP_MEMORY_LIMIT") != "off":
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        wanted = psutil.Process().memory_info().data + room_bytes
        resource.setrlimit(resource.RLIMIT_DATA, (wanted if hard < 0 else min(wanted, hard), hard))


def _held_by_helpers(process: psutil.Process) -> int:
    total = 0
    for helper in process.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += helper.memory_full_info().uss
    return total


def _highest_bytes(pid: int) -> int | None:
    found = sys.platform == "linux" and re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else None
