"""How much memory a trial has used."""

import contextlib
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


def _own_peak_bytes() -> int:
    # Linux carries ru_maxrss over from whichever process started this one.
    if sys.platform == "linux" and (found := re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())):
        return int(found[1]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
