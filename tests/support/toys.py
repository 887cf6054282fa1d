"""Small workloads for the tests, each with one quirk. They run in a real worker."""

import hashlib
import itertools
import json
import os
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn

from fairstep import Workload


def build(batch: int = 8, dropout: float = 0.0, quirk: str = "", **fields) -> Workload:
    """TOY_QUIRK gives one arm a fault that the suite does not declare."""
    quirk, steps = os.environ.get("TOY_QUIRK", quirk), itertools.count()
    rows = torch.randn(batch * 4 + 3, 16)

    def loss(model, x):
        step = next(steps)
        if quirk == "raise" and step == 2:
            raise ZeroDivisionError("as planned")
        if quirk == "die" and step == 2:
            os.abort()
        if quirk == "slow-down":
            time.sleep(step * 1e-4)
        print('noise that is not JSON {"error": 1}')
        return (model(x) - x[:, :1]).square().mean()

    defaults = {
        "model": nn.Sequential(nn.Linear(16, 32), nn.Dropout(dropout), nn.Linear(32, 1)),
        "batches": rows.split(batch),
        "loss": loss,
        "optimizer": lambda model: torch.optim.SGD(model.parameters(), 0.02 if quirk == "rate" else 0.01),
        "items": len,
        "unit": "rows",
    }
    return Workload(**defaults | fields)


def broken() -> Workload:
    raise RuntimeError("this workload cannot be built")


def line(parts: int = 1, clip_norm: float | None = None, halve: bool = False) -> Workload:
    """Fits one weight, so that each loss can be worked out by hand: it is (w - 1)², from w = 0."""
    model = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(model.weight)
    return Workload(
        model=model,
        batches=[torch.ones(1, 1)],
        loss=lambda model, x: (model(x) - 1).square().sum(),
        optimizer=lambda model: torch.optim.SGD(model.parameters(), 0.25),
        accumulate=parts,
        clip_norm=clip_norm,
        schedule=(lambda optimizer: torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)) if halve else None,
    )


def plain() -> Workload:
    return build(batches=[torch.randn(8, 16)], loss=lambda model, x: model(x).square().mean())


def own_step() -> Workload:
    def step(model, optimizer, x):
        def closure():
            optimizer.zero_grad()
            loss = (model(x) - x[:, :1]).square().mean()
            loss.backward()
            return loss

        return optimizer.step(closure)

    return build(batches=[torch.randn(8, 16)], step=step, optimizer=lambda m: torch.optim.LBFGS(m.parameters()))


def napping(accumulate: int = 1) -> Workload:
    """Sleeps for 10, 20, 30 and 40 ms in data, forward, backward and optimizer."""

    def batches():
        while True:
            time.sleep(0.01)
            yield torch.ones(1, 16)

    def optimizer(model):
        model.register_forward_pre_hook(lambda *_: time.sleep(0.02))
        model[0].weight.register_hook(lambda _: time.sleep(0.03))
        made = torch.optim.SGD(model.parameters(), 0.01)
        made.register_step_pre_hook(lambda *_: time.sleep(0.04))
        return made

    return build(batches=batches(), optimizer=optimizer, accumulate=accumulate)


def hungry(megabytes: int) -> Workload:
    return build(loss=lambda model, x: model(x).sum() + torch.ones(megabytes * 250_000).sum())


def large(megabytes: int) -> Workload:
    workload = build()
    workload.model.ballast = torch.ones(megabytes * 10**6, dtype=torch.uint8)
    return workload


def with_a_helper(kind: str) -> Workload:
    """Each step starts a thread or a program that keeps the step's own core busy, and computes beside it."""

    def loss(model, x):
        if kind == "thread":
            helper = threading.Thread(target=hashlib.sha256, args=[bytes(30_000_000)])
            helper.start()
        else:
            helper = subprocess.Popen(["sha256sum", "/dev/zero"])
        until = time.thread_time() + 0.02
        while time.thread_time() < until:
            pass
        if kind == "thread":
            helper.join()
        else:
            helper.kill()
            helper.wait()
        return model(x).square().mean()

    return build(loss=loss)


def careless() -> Workload:
    """Seeds nothing, and reads a file that no suite lists."""
    if Path("width.txt").exists():
        Path("width.txt").read_text()
    return build(batches=[torch.tensor(np.random.default_rng().normal(size=(8, 16)), dtype=torch.float32)])


def rooted() -> Workload:
    scale = torch.ones(1, 1)
    return build(loss=lambda model, x: (model(x) * scale).square().mean())


def exhausted() -> Workload:
    return build(batches=(torch.randn(8, 16) for _ in range(2)))


class Masks(torch.utils.data.Dataset):
    def __len__(self):
        return 1000

    def __getitem__(self, index):
        return len(os.sched_getaffinity(0))


def surroundings() -> Workload:
    """Prints what a step and a DataLoader's worker can see."""

    def loss(model, mask_sizes):
        seen = {
            "variables": dict(os.environ),
            "step_cpus": sorted(os.sched_getaffinity(0)),
            "loader_cpus": mask_sizes.item(),
            "interfaces": [name for _, name in socket.if_nameindex()],
            "may_write": os.access(".", os.W_OK),
            "temporary": tempfile.gettempdir(),
            "python": torch.__file__,
        }
        print(json.dumps(seen))
        return model(torch.ones(16)).sum()

    return build(batches=torch.utils.data.DataLoader(Masks(), num_workers=1), loss=loss)
