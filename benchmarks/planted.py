"""`microgpt`, with costs of a known size planted in it."""

import itertools
import time
from dataclasses import replace

import torch

from fairstep import Workload
from fairstep.workloads import microgpt


def spin(seconds: float) -> None:
    """Of work, so that it takes longer beside another program, as a real cost would."""
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


def build(
    twice_every: int = 0,
    slow_for_s: float = 0.0,
    stall_every: int = 0,
    stall_s: float = 0.0,
    leak_s: float = 0.0,
    width: int = 64,
) -> Workload:
    """Every variant makes its update by the same code, so that arms differ in the planted cost alone."""
    plain, numbers, ran_s = microgpt.build(width=width), itertools.count(1), 0.0

    def step(model, optimizer, batch):
        nonlocal ran_s
        began, number = time.perf_counter(), next(numbers)
        twice = twice_every and number % twice_every == 0
        for windows in (batch, next(plain.batches)) if twice else (batch,):
            optimizer.zero_grad()
            loss = plain.loss(model, windows)
            loss.backward()
            optimizer.step()
        if ran_s < slow_for_s:
            spin(2 * (time.perf_counter() - began))
        if stall_every and number % stall_every == 0:
            spin(stall_s)
        if leak_s:
            spin(leak_s * number)
        ran_s += time.perf_counter() - began
        return loss

    return replace(plain, step=step)


class Slow(torch.utils.data.Dataset):
    def __init__(self, windows: list, waits: bool) -> None:
        self.windows, self.waits = windows, waits

    def __len__(self) -> int:
        return 10**6

    def __getitem__(self, index: int):
        if self.waits:
            time.sleep(0.03)
        else:
            sum(number * number for number in range(60_000))
        return self.windows[index % len(self.windows)]


def loaded(waits: bool = False) -> Workload:
    """Fed by a DataLoader whose two workers compute, or wait 30 ms, for each batch."""
    plain = microgpt.build()
    windows = [batch[0] for batch in itertools.islice(plain.batches, 500)]
    return replace(plain, batches=torch.utils.data.DataLoader(Slow(windows, waits), num_workers=2))


def large(ballast_bytes: int, width: int, twice_every: int = 0) -> Workload:
    """It holds this much memory besides."""
    workload = build(twice_every, width=width)
    workload.model.ballast = torch.ones(ballast_bytes, dtype=torch.uint8)
    return workload


def paced(a: int = 0, b: int = 0, extras: str = "0") -> Workload:
    """Each step is lengthened by a share of itself: the one at place 6a + b among the `extras`, or else the last."""
    plain, shares = microgpt.build(), [float(share) for share in extras.split()]
    share = shares[min(6 * a + b, len(shares) - 1)]

    def step(model, optimizer, batch):
        began = time.perf_counter()
        optimizer.zero_grad()
        loss = plain.loss(model, batch)
        loss.backward()
        optimizer.step()
        until = began + (1 + share) * (time.perf_counter() - began)
        while time.perf_counter() < until:
            pass
        return loss

    return replace(plain, step=step)
