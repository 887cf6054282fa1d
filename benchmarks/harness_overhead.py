"""What Fairstep's loop adds to a step, against a plain training loop over the same objects.

Usage: harness_overhead.py. It runs itself in the locked `cpu-openblas` environment.
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
STEPS = 200


def compare(name: str, workload, seconds: float) -> None:
    from fairstep.worker.affinity import Affinity
    from fairstep.worker.training import Training

    training = Training(workload, Affinity())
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

    plain, counted, wall, deadline = [], [], [], time.monotonic() + seconds
    while time.monotonic() < deadline:
        before_ns, began = plain_ns(), time.perf_counter_ns()
        reply = training.run(STEPS)
        wall_ns = time.perf_counter_ns() - began
        plain.append((before_ns + plain_ns()) / 2)
        counted.append(sum(reply["step_ns"]) - plain[-1])
        wall.append(wall_ns - plain[-1])
    step_us, counted_us, wall_us = (statistics.median(ns) / STEPS / 1e3 for ns in (plain, counted, wall))
    print(
        f"{name}, {step_us:.1f} µs a step: the timed step gains {counted_us:.2f} µs, and the wall time {wall_us:.2f} µs"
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


if __name__ == "__main__":
    if sys.argv[1:] == ["inside"]:
        inside()
    else:
        python = subprocess.check_output([sys.executable, ROOT / "tests/locked_python.py"], text=True).strip()
        subprocess.run([python, __file__, "inside"], env=os.environ | {"PYTHONPATH": str(ROOT / "src")}, check=True)
