"""Another program's load on the machine, for the length of a `with` block."""

import os
import random
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

BURST_S, MEAN_SPELL_S = 0.02, 10


def bursts(cores: float, seed: int = 0) -> AbstractContextManager[None]:
    """Bursts of 20 ms of work, at random, which ask for this share of a core. 1 is a core that is always busy."""
    return _running(str(cores), seed) if cores else nullcontext()


def spells(seed: int) -> AbstractContextManager[None]:
    """A busy loop that switches on and off at random, every 10 s on average."""
    return _running("spells", seed)


@contextmanager
def _running(kind: str, seed: int) -> Iterator[None]:
    pid = int(subprocess.check_output([sys.executable, __file__, kind, str(seed)]))
    try:
        yield
    finally:
        os.kill(pid, signal.SIGKILL)


def _work(kind: str, seed: int, owner: int) -> None:
    draw = random.Random(seed)
    if kind == "spells" and draw.random() < 0.5:
        time.sleep(draw.expovariate(1 / MEAN_SPELL_S))
    while True:
        os.kill(owner, 0)  # This ends it, if the benchmark has been killed.
        if kind == "spells":
            clock, work_s, rest_s = time.monotonic, *(draw.expovariate(1 / MEAN_SPELL_S) for _ in range(2))
        else:
            clock, work_s, rest_s = time.process_time, BURST_S, draw.expovariate(1 / BURST_S) * (1 / float(kind) - 1)
        until = clock() + work_s
        while clock() < until:
            pass
        time.sleep(rest_s)


if __name__ == "__main__":
    benchmark = os.getppid()
    # As an orphan, or the telemetry would take its load for Fairstep's own.
    if orphan := os.fork():
        print(orphan)
    else:
        os.close(1)
        _work(sys.argv[1], int(sys.argv[2]), benchmark)
