"""Other programs' load on the machine, for the length of a `with` block."""

import multiprocessing
import os
import random
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

BURST_S = 0.02


def _in_bursts(cores: float, seed: int) -> None:
    draw = random.Random(seed)
    while True:
        until = time.process_time() + BURST_S
        while time.process_time() < until:
            pass
        if cores < 1:
            time.sleep(draw.expovariate(cores / (1 - cores) / BURST_S))


@contextmanager
def bursts(cores: float, seed: int = 0) -> Iterator[None]:
    """Bursts of 20 ms of work, at random, which ask for this share of a core. 1 is a core that is always busy."""
    if not cores:
        yield
        return
    # Not our child, or the telemetry would take its load for Fairstep's own.
    starter = multiprocessing.Process(target=_orphan, args=(cores, seed, pids := multiprocessing.SimpleQueue()))
    starter.start()
    pid = pids.get()
    starter.join()
    try:
        yield
    finally:
        os.kill(pid, signal.SIGKILL)


def _orphan(cores: float, seed: int, pids: multiprocessing.SimpleQueue) -> None:
    if pid := os.fork():
        pids.put(pid)
    else:
        _in_bursts(cores, seed)
