"""Scripts that start together import side by side, but compute one after the other.

Two processes whose threads share the cores are slower than both in turn, since each thread spins while it waits.
"""

import contextlib
import fcntl
import os
import time
from pathlib import Path

from torch import distributed

_PATIENCE_S, _LOOK_S = 10.0, 0.02


class Queue:
    def __init__(self, file: Path) -> None:
        self._file, self._held = file, -1
        self._is_over = False

    def wait(self) -> None:
        """Only a first rank's first call does. The process ahead may never come to a step."""
        if self._is_over or (distributed.is_available() and distributed.is_initialized() and distributed.get_rank()):
            return
        self._is_over, deadline = True, time.monotonic() + _PATIENCE_S
        self._held = os.open(self._file, os.O_CREAT | os.O_RDWR)
        while time.monotonic() < deadline:
            with contextlib.suppress(BlockingIOError):
                return fcntl.flock(self._held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(_LOOK_S)

    def pass_by(self) -> None:
        self._is_over, self._held = True, -1

    def leave(self) -> None:
        self._is_over = True
        if self._held >= 0:
            fcntl.flock(self._held, fcntl.LOCK_UN)  # A loader's workers may have it open too.
            os.close(self._held)
            self._held = -1
