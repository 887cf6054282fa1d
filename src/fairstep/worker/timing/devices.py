"""All the code that needs a GPU. Work on one is queued, and ends some time after the call that asked for it."""

import contextlib
import time
from collections.abc import Callable
from typing import Any, Protocol

import torch

from fairstep.observations import Device
from fairstep.protocol import DTYPES
from fairstep.worker.program import UnsupportedError, ran_out


class Accelerator(Protocol):
    place: torch.device
    native_dtypes: list[str]
    events_wait: bool
    """If so, an event is no better than a wait and a look at the host's clock, and only whole blocks are timed."""

    def describe(self) -> Device: ...

    def wait(self) -> None:
        """Return once all queued work has ended."""

    def event(self) -> Any:
        """Its `record()` queues a reading of the device's clock. `elapsed_time(later)` needs both to have been made."""

    def send(self, tensor: torch.Tensor) -> torch.Tensor:
        """Queue a copy to the device, without waiting for it."""

    def capture(self, work: Callable[[], None]) -> Callable[[], None]:
        """Record what `work` queues, running none of it. Returns a replay. Raises RuntimeError if that cannot be."""

    def free_bytes(self) -> int: ...

    def take_peak_bytes(self) -> int:
        """The most that was allocated since the last call."""


class Cuda:
    events_wait = False

    def __init__(self, name: str, is_in_use: bool = False) -> None:
        """One that `is_in_use` is left as it is."""
        self.place = torch.device("cuda", torch.device(name).index or 0)
        if not torch.cuda.is_available():
            cause = "finds no GPU" if torch.version.cuda else "was built without CUDA"
            raise UnsupportedError(f"torch {torch.__version__} in this environment {cause}.")
        if self.place.index >= torch.cuda.device_count():
            raise UnsupportedError(f"There is no {name}: torch sees {torch.cuda.device_count()} GPUs.")
        try:
            if not is_in_use:
                torch.cuda.set_device(self.place)
                # The default stream cannot be captured. With all work on one other, no stream waits for another.
                torch.cuda.set_stream(torch.cuda.Stream())  # type: ignore[no-untyped-call]
        except RuntimeError as error:  # Such as too old a driver.
            if ran_out(error):  # A context takes memory too, and frozen arms keep theirs.
                raise
            said = str(error).splitlines()[0]
            hint = " In an exclusive compute mode, only one arm can hold it." if "busy or unavailable" in said else ""
            raise UnsupportedError(f"CUDA cannot start: {said.rstrip('.')}.{hint}") from None
        self._broken: list[Any] = []
        self._facts = torch.cuda.get_device_properties(self.place)
        oldest_first = sorted(DTYPES, key=lambda name: DTYPES[name].least_gpu)
        self.native_dtypes = [name for name in oldest_first if self._facts.major >= DTYPES[name].least_gpu]

    def describe(self) -> Device:
        facts = self._facts
        return Device(
            name=facts.name, uuid=str(facts.uuid), memory_bytes=facts.total_memory, cache_bytes=facts.L2_cache_size
        )

    def wait(self) -> None:
        torch.cuda.synchronize(self.place)

    def event(self) -> Any:
        return torch.cuda.Event(enable_timing=True)  # type: ignore[no-untyped-call]

    def send(self, tensor: torch.Tensor) -> torch.Tensor:
        # From memory that is not pinned, a copy waits for all that is queued before it.
        if tensor.is_cpu and tensor.layout == torch.strided and not tensor.is_nested and not tensor.is_pinned():
            # pin_memory() keeps the strides: it fails on an expanded tensor, and a slice is copied out again, unpinned.
            tensor = torch.empty_like(tensor, pin_memory=True).copy_(tensor)
        return tensor.to(self.place, non_blocking=True)

    def capture(self, work: Callable[[], None]) -> Callable[[], None]:
        graph, pool = torch.cuda.CUDAGraph(), torch.cuda.graph_pool_handle()
        try:
            with _capturing(graph, pool):
                work()
        except RuntimeError:
            self._recover(graph, pool)
            raise
        return graph.replay

    def _recover(self, graph: Any, pool: Any) -> None:
        """Before torch 2.13, a broken capture leaves the allocator and the random generator in mid-capture."""
        self._broken.append(graph)  # The allocator may still point to it.
        with contextlib.suppress(RuntimeError):
            torch._C._cuda_endAllocateToPool(self.place.index, pool)
            # Reached only if torch had not ended it. A second release would abort the process.
            torch._C._cuda_releasePool(self.place.index, pool)
        with contextlib.suppress(RuntimeError), _capturing(torch.cuda.CUDAGraph(), None):
            torch.zeros(1, device=self.place)

    def free_bytes(self) -> int:
        return torch.cuda.mem_get_info()[0]

    def take_peak_bytes(self) -> int:
        peak = torch.cuda.max_memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        return peak


def _capturing(graph: Any, pool: Any) -> Any:
    # In the default mode, a loader's thread that pins memory would break the capture.
    return torch.cuda.graph(graph, pool, torch.cuda.current_stream(), capture_error_mode="thread_local")


class _ClockEvent:
    def __init__(self, wait: Callable[[], None]) -> None:
        self._wait, self._at_s = wait, 0.0

    def record(self) -> None:
        self._wait()
        self._at_s = time.perf_counter()

    def elapsed_time(self, later: "_ClockEvent") -> float:
        return 1e3 * (later._at_s - self._at_s)


class Mps:
    """Apple's GPUs. This has never run on real hardware."""

    events_wait = True  # Its own are stamped by callbacks on the host, which may come out of order.

    def __init__(self) -> None:
        if not torch.backends.mps.is_available():
            raise UnsupportedError(f"torch {torch.__version__} in this environment finds no Apple GPU.")
        self.place, self.native_dtypes = torch.device("mps"), ["fp32", "fp16"]

    def describe(self) -> Device:
        return Device(name="Apple GPU", memory_bytes=torch.mps.recommended_max_memory(), cache_bytes=None)

    def wait(self) -> None:
        torch.mps.synchronize()

    def event(self) -> Any:
        return _ClockEvent(self.wait)

    def send(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(self.place)

    def capture(self, work: Callable[[], None]) -> Callable[[], None]:
        raise RuntimeError("torch cannot capture work on this device")

    def free_bytes(self) -> int:
        return torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()

    def take_peak_bytes(self) -> int:
        return torch.mps.driver_allocated_memory()  # torch keeps no peak here, but its cache seldom shrinks.


def open_device(name: str) -> Accelerator | None:
    """None for the CPU."""
    return None if name == "cpu" else Mps() if name == "mps" else Cuda(name)


def device_in_use(place: torch.device) -> Accelerator | None:
    """One that a script has chosen. None for the CPU."""
    if place.type not in ("cpu", "cuda", "mps"):
        raise RuntimeError(f"Fairstep cannot time steps on the device '{place}'")
    return Cuda(str(place), is_in_use=True) if place.type == "cuda" else open_device(place.type)


def place_of(device: Accelerator | None) -> torch.device:
    return device.place if device else torch.device("cpu")


def waiting_clock(device: Accelerator | None) -> Callable[[], int]:
    """For passes that are not counted: it stalls the queue at every reading."""
    if device is None:
        return time.perf_counter_ns

    def clock_ns() -> int:
        device.wait()
        return time.perf_counter_ns()

    return clock_ns
