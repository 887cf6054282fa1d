"""`microgpt`'s training step under pyperf or torch's Timer, as PEER says. peers.py runs this in the environment."""

import functools
import json
import os
import sys
import time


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


if __name__ == "__main__":
    under_pyperf() if os.environ["PEER"] == "pyperf" else under_timer(float(sys.argv[1]))
