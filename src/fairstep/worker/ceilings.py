"""What a device can do at best, as seen from this environment: the roofs of a roofline."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import torch

from fairstep.observations import Ceilings
from fairstep.worker import toolchain
from fairstep.worker.inspection.census import Counting, tiny_operations
from fairstep.worker.process.affinity import Affinity
from fairstep.worker.program import UnsupportedError
from fairstep.worker.timing.devices import Accelerator, place_of, waiting_clock
from fairstep.worker.training.precision import native_dtypes, torch_dtype, use_dtype

MIB = 2**20
_SECONDS = 0.2


def best_s(call: Callable[[], object], device: Accelerator | None, seconds: float = _SECONDS, calls: int = 1) -> float:
    """The best time, since the question is what can be done, whatever else the host is doing."""
    clock_ns = waiting_clock(device)
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        began = clock_ns()
        for _ in range(calls):
            call()
        times.append((clock_ns() - began) / 1e9)
    return min(times) / calls


def ceilings(device: Accelerator | None, cache_bytes: int | None, fp32_gflops: float) -> Ceilings:
    """`fp32_gflops` is the CPU's, which the probe has already measured."""
    place = place_of(device)
    cache_bytes = device.describe().cache_bytes if device else cache_bytes
    gflops = {"fp32": fp32_gflops}
    gflops |= {dtype: _product_gflops(dtype, device) for dtype in native_dtypes(device) if device or dtype != "fp32"}
    beyond_cache = min(max(4 * (cache_bytes or 0), 128 * MIB), 512 * MIB)
    return Ceilings(
        product_gflops=gflops,
        arithmetic_gflops=None,
        memory_gb_s=_copy_gb_s(beyond_cache, place, device),
        cache_gb_s=_copy_gb_s(min(cache_bytes // 8, 4 * MIB), place, device) if cache_bytes else None,
        cache_bytes=cache_bytes,
        operation_us=_operation_us(place, device),
    )


def arithmetic_gflops(affinity: Affinity) -> float | None:
    """Of a loop of multiply-adds on the CPU. None if it cannot be built."""
    program = Path.home() / "peak"
    try:
        with affinity.unbound():
            toolchain.build_program(Path(__file__).with_name("peak.cpp"), program)
            return float(subprocess.check_output([program]))
    except (UnsupportedError, RuntimeError, OSError, subprocess.CalledProcessError):
        return None


def _product_gflops(dtype: str, device: Accelerator | None) -> float:
    use_dtype(dtype, device)
    size = 4096 if device else 2048
    a = torch.randn(size, size, dtype=torch_dtype(dtype), device=device.place if device else None)
    out = torch.mm(a, a)
    return 2 * size**3 / best_s(lambda: torch.mm(a, a, out=out), device, calls=8 if device else 1) / 1e9


def _copy_gb_s(size_bytes: int, place: torch.device, device: Accelerator | None) -> float:
    original = torch.ones(size_bytes // 4, device=place)
    target = original.clone()
    return 2 * size_bytes / best_s(lambda: target.copy_(original), device, calls=20 if device else 1) / 1e9


def _operation_us(place: torch.device, device: Accelerator | None) -> float:
    """What an operation on one number costs, forward and backward, with Python and autograd around it."""
    with Counting(waiting_clock(None)) as counting:
        tiny_operations(place)
    return best_s(lambda: tiny_operations(place), device, _SECONDS / 2) / int(counting.operations) * 1e6
