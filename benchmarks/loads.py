"""Another program's load on the machine, for the length of a `with` block."""

import os
import random
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

BURST_S = 0.02


@contextmanager
def bursts(cores: float, seed: int = 0) -> Iterator[None]:
    """Bursts of 20 ms of work, at random, which ask for this share of a core. 1 is a core that is always busy."""
    if not cores:
        yield
        return
    pid = int(subprocess.check_output([sys.executable, __file__, str(cores), str(seed)]))
    try:
        yield
    finally:
        os.kill(pid, signal.SIGKILL)


def _work(cores: float, seed: int, owner: int) -> None:
    draw = random.Random(seed)
    while True:
        os.kill(owner, 0)  # This ends it, if the benchmark has been killed.
        until = time.process_time() + BURST_S
        while time.process_time() < until:
            pass
        if cores < 1:
            time.sleep(draw.expovariate(cores / (1 - cores) / BURST_S))


if __name__ == "__main__":
    benchmark = os.getppid()
    # As an orphan, or the telemetry would take its load for Fairstep's own.
    if orphan := os.fork():
        print(orphan)
    else:
        os.close(1)
        _work(float(sys.argv[1]), int(sys.argv[2]), benchmark)
