"""Keeps a device busy, so that its clock and heat are those of a long run and not of an idle chip."""

import torch

from fairstep.worker.timing.devices import Accelerator, waiting_clock

_SIZE = 4096


def heat(device: Accelerator, seconds: float) -> float:
    """Returns how long it really took."""
    clock_ns = waiting_clock(device)
    a = torch.linspace(-1, 1, _SIZE**2, device=device.place).sin().view(_SIZE, _SIZE)
    a = a.to(torch.float16 if "fp16" in device.native_dtypes else torch.float32)
    out, began = torch.empty_like(a), clock_ns()
    while (spent_s := (clock_ns() - began) / 1e9) < seconds:
        for _ in range(8):
            torch.mm(a, a, out=out)
    return spent_s
