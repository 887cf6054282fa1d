"""What finding the steps adds to the time that is logged for one of about 5 ms, and to its wall time.

The hooks go on and off every few steps, in one process.
Usage: PYTHONPATH=src PYTHON benchmarks/scripts/hook_cost.py [SECONDS], with a PYTHON that has torch
"""

import math
import statistics
import sys
import time

import torch
from torch import nn

from fairstep.worker.script.inside.finder import StepFinder
from fairstep.worker.script.inside.hooks import Hooks

STEPS = 2
model = nn.Sequential(*(layer for _ in range(8) for layer in (nn.Linear(192, 192), nn.ReLU())))
optimizer, batch, plain_backward = torch.optim.AdamW(model.parameters()), torch.randn(192, 192), torch.autograd.backward
finder = StepFinder(lambda _: None, lambda: None, is_marked=False)
hooks = Hooks(finder, lambda *_: None, None)
finder.models.add_optimizer(optimizer)


def step() -> None:
    optimizer.zero_grad()
    (model(batch) - batch).square().mean().backward()
    optimizer.step()


def block_s(is_hooked: bool) -> tuple[float, float]:
    """A step by Fairstep's clock, and by the wall's."""
    hooks.install(lambda function: function)
    finder.calls.listen(is_hooked)
    if not is_hooked:
        torch.autograd.backward = plain_backward
        for handle in hooks._handles:
            handle.remove()
    step()  # The first after a change is slower.
    began_ns, began = finder.timeline.clock.now_ns(), time.perf_counter()
    for _ in range(STEPS):
        step()
    return (finder.timeline.clock.now_ns() - began_ns) / 1e9 / STEPS, (time.perf_counter() - began) / STEPS


deadline, blocks = time.monotonic() + float((sys.argv[1:] or [60])[0]), []
while time.monotonic() < deadline:
    blocks.append([block_s(is_hooked) for is_hooked in (False, True, True, False)])
for which, name in enumerate(("logged", "wall")):
    times = [[pair[which] for pair in block] for block in blocks[10:]]
    added = sorted((second + third - first - fourth) / 2 for first, second, third, fourth in times)
    step_s, cost_s = statistics.median(block[0] for block in times), statistics.median(added)
    # The order statistics that bound a median's 95% interval.
    low, high = (added[int(len(added) / 2 + side * 0.98 * math.sqrt(len(added)))] for side in (-1, 1))
    print(
        f"The hooks add {1e6 * cost_s:.0f} µs ({1e6 * low:.0f} to {1e6 * high:.0f}) to the {name} time of a step of "
        f"{1e3 * step_s:.2f} ms, which is {cost_s / step_s:.2%}."
    )
