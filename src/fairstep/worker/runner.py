"""What every kind of trial shares: timed and split steps, the heat soak, memory and traces."""

import math
import multiprocessing
import threading
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from fairstep.worker.process import memory
from fairstep.worker.timing.devices import Accelerator
from fairstep.worker.timing.loop import DeviceTimer, Step, Steps, time_on_host, waiting_clock
from fairstep.worker.timing.usage import UsageMeter
from fairstep.worker.training.precision import TORCH_DTYPES
from fairstep.worker.training.step import Stopwatch

Message = dict[str, Any]
TRACE = "trace.json"
_SOAK_SIZE = 4096


class Runner:
    def __init__(self, device: Accelerator | None, least_span_ns: int = 0) -> None:
        self._device = device
        self._place = device.place if device else torch.device("cpu")
        self._timer = DeviceTimer(device, least_span_ns) if device else None
        self._clock_ns = waiting_clock(device)
        self._stopwatch = Stopwatch(self._clock_ns)
        self._device_peak_bytes = 0
        self._usage = UsageMeter()

    def describe(self) -> Message:
        return {"device": self._device.describe() if self._device else None}

    def run(self, steps: int, split: bool = False) -> Message:
        """Time each step, and with `split` each of its parts too."""
        raise NotImplementedError

    def soak(self, seconds: float) -> Message:
        """Keep the device busy, so that its clock and heat are those of a long run and not of an idle chip."""
        assert self._device
        self._note_peak()
        a = torch.linspace(-1, 1, _SOAK_SIZE**2, device=self._place).sin().view(_SOAK_SIZE, _SOAK_SIZE)
        a = a.to(TORCH_DTYPES["fp16" if "fp16" in self._device.native_dtypes else "fp32"])
        out, began = torch.empty_like(a), self._clock_ns()
        while (spent_s := (self._clock_ns() - began) / 1e9) < seconds:
            for _ in range(8):
                torch.mm(a, a, out=out)
        del a, out
        self._device.take_peak_bytes()
        return {"seconds": spent_s}

    def memory(self) -> Message:
        self._note_peak()
        return {"peak_bytes": memory.peak_bytes(), "device_peak_bytes": self._device_peak_bytes or None}

    def trace(self, steps: int) -> Message:
        with torch.profiler.profile(record_shapes=True, acc_events=True) as profile:
            for _ in range(steps):
                with torch.profiler.record_function("step"):
                    self.run(1)
        profile.export_chrome_trace(str(Path.home() / TRACE))
        return {"file": TRACE}

    def _note_peak(self) -> None:
        if self._device:
            self._device_peak_bytes = max(self._device_peak_bytes, self._device.take_peak_bytes())

    def _time(
        self, step: Step, steps: int, read: Callable[[Any], float], count: Callable[[Any], float], varying: bool
    ) -> Steps:
        """On an accelerator, `count` is called after each step without its batch."""
        if self._timer:
            return self._timer.time(step, steps, read, lambda: count(None))
        return time_on_host(step, steps, read, count, varying)

    def _split(self, steps: int, time_one: Callable[[], Steps]) -> tuple[Steps, Message]:
        whole = Steps([], [], [])
        parts_ns: dict[str, list[int]] = defaultdict(list)
        for _ in range(steps):
            self._stopwatch.spent_ns.clear()
            whole.extend(time_one())
            for part, spent_ns in self._stopwatch.spent_ns.items():
                parts_ns[part].append(spent_ns)
        return whole, {"parts_ns": parts_ns}

    def _reply(self, timed: Steps, idle_threads: int = 0) -> Message:
        return {
            "step_ns": timed.step_ns,
            "loss": [value if math.isfinite(value) else None for value in timed.loss],
            "items": timed.items,
            "usage": self._usage.take(),
            "threads": torch.get_num_threads(),
            "helpers": max(len(multiprocessing.active_children()), threading.active_count() - 1 - idle_threads),
        }
