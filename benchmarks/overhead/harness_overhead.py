"""What Fairstep's loop adds to a step, against plain training loops over the same objects.

Usage: python -m benchmarks.overhead.harness_overhead
It runs itself in the locked `cpu-openblas` environment.
"""

import os
import random
import statistics
import subprocess
import sys
import time
from operator import sub

from benchmarks import ROOT

STEPS = 100


def compare(name: str, workload, seconds: float) -> None:
    from fairstep.worker.process.affinity import Affinity
    from fairstep.worker.programs.workload import WorkloadProgram

    training = WorkloadProgram(workload, Affinity())
    model, loss_of, optimizer = workload.model, workload.loss, workload.optimizer(workload.model)
    batches = workload.batches[:STEPS]

    def plain_ns() -> int:
        began = time.perf_counter_ns()
        for batch in batches:
            optimizer.zero_grad()
            loss = loss_of(model, batch)
            loss.backward()
            optimizer.step()
        return time.perf_counter_ns() - began

    def clocked_ns() -> int:
        step_ns = []
        for batch in batches:
            began = time.perf_counter_ns()
            optimizer.zero_grad()
            loss = loss_of(model, batch)
            loss.backward()
            optimizer.step()
            step_ns.append(time.perf_counter_ns() - began)
            loss.item()
        return sum(step_ns)

    def fairstep_ns() -> int:
        return sum(training.run(STEPS).step_ns)

    times, deadline = {plain_ns: [], clocked_ns: [], fairstep_ns: []}, time.monotonic() + seconds
    while time.monotonic() < deadline:
        for loop in random.sample(list(times), len(times)):
            times[loop].append(loop() / STEPS / 1e3)
    plain_us, clocked_us, fairstep_us = times.values()
    over_plain, over_clocked = (statistics.median(map(sub, fairstep_us, other)) for other in (plain_us, clocked_us))
    print(
        f"{name}, {statistics.median(plain_us):.1f} µs a step: Fairstep reads {over_plain:+.2f} µs against a bare "
        f"loop, and {over_clocked:+.2f} µs against one that clocks each step and then reads its loss"
    )


def inside() -> None:
    import torch

    from fairstep import Workload

    class Idle(torch.Tensor):
        __torch_function__ = torch._C._disabled_torch_function_impl

        def backward(self) -> None:
            pass

        zero_grad = step = backward

    idle, model, batches = torch.ones(()).as_subclass(Idle), torch.nn.Linear(1, 1), [torch.ones(1)] * 10**6
    compare("A step that does nothing", Workload(model, batches, lambda *_: idle, lambda _: idle), 3)
    optimizer = torch.optim.SGD(model.parameters(), 0.0)
    compare("One weight under SGD", Workload(model, batches, lambda m, x: m(x).sum(), lambda _: optimizer), 25)


def main() -> None:
    from locked_python import locked_python

    variables = os.environ | {"PYTHONPATH": str(ROOT / "src")}
    subprocess.run([locked_python(), "-m", __spec__.name, "inside"], cwd=ROOT, env=variables, check=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["inside"]:
        inside()
    else:
        main()
