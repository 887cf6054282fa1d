"""`microgpt`'s training step under the tool that PEER names. peers.py runs this in the environment."""

import functools
import json
import os
import sys
import time

STEPS_PER_TURN = 10


def make_step():
    import torch

    from fairstep.workloads import microgpt

    torch.manual_seed(0)
    workload = microgpt.build()
    optimizer = workload.optimizer(workload.model)

    def step() -> None:
        optimizer.zero_grad()
        workload.loss(workload.model, next(workload.batches)).backward()
        optimizer.step()

    for _ in range(10):
        step()
    return step


def under_pyperf() -> None:
    import pyperf

    # Only pyperf's workers import torch, and they do so off the clock.
    ready = functools.cache(make_step)

    def steps(loops: int) -> float:
        step = ready()
        began = time.perf_counter()
        for _ in range(loops):
            step()
        return time.perf_counter() - began

    pyperf.Runner().bench_time_func("step", steps)


def under_timer(seconds: float) -> None:
    from torch.utils.benchmark import Timer

    threads = int(os.environ["OMP_NUM_THREADS"])
    timers = [Timer("step()", globals={"step": make_step()}, num_threads=threads) for _ in range(2)]
    print(json.dumps([timer.blocked_autorange(min_run_time=seconds).median for timer in timers]))


def in_two_loops(seconds: float) -> None:
    """What a careful user would write: two models in one process, which alternate every few steps."""
    steps, spent_s, deadline = [make_step(), make_step()], [0.0, 0.0], time.monotonic() + seconds
    while time.monotonic() < deadline:
        for side, step in enumerate(steps):
            began = time.perf_counter()
            for _ in range(STEPS_PER_TURN):
                step()
            spent_s[side] += time.perf_counter() - began
    print(json.dumps(spent_s))


if __name__ == "__main__":
    if os.environ["PEER"] == "pyperf":
        under_pyperf()
    else:
        {"timer": under_timer, "loops": in_two_loops}[os.environ["PEER"]](float(sys.argv[1]))
