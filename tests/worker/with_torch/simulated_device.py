"""A stand-in for a GPU, on a simulated clock. Its tensors are the CPU's, and its times were never measured.

Work ends after the call that queued it has returned. An event that has not been waited for cannot be read. A graph
replays the very operations that were captured, on the very tensors, with every Python number as it then was.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from fairstep.observations import Device
from fairstep.worker.structure import tensors_in

MS = 10**6
REPLAY_HOST_NS = MS // 100


class Event:
    def __init__(self, device):
        self.device = device

    def record(self):
        self.at_ns = max(self.device.host_ns, self.device.busy_until_ns)

    def elapsed_time(self, later):
        if later.at_ns > self.device.host_ns:
            raise RuntimeError("the event is not ready")
        return (later.at_ns - self.at_ns) / MS


class SimulatedDevice:
    place = torch.device("cpu")
    events_wait = False
    native_dtypes = ("fp32", "bf16", "fp16")

    def __init__(self, free_bytes=2**30):
        self.host_ns = self.busy_until_ns = self.waits = self.sent = 0
        self.free_bytes = lambda: free_bytes
        self._captured_ms = None

    def launch(self, host_ms=0, device_ms=0):
        """What a toy workload calls to spend time."""
        if self._captured_ms is not None:
            self._captured_ms += device_ms
            return
        self.host_ns += round(host_ms * MS)
        self.busy_until_ns = max(self.busy_until_ns, self.host_ns) + round(device_ms * MS)

    def describe(self):
        return Device(name="Simulated", memory_bytes=2**30, cache_bytes=None)

    def wait(self):
        self.waits += 1
        self.host_ns = max(self.host_ns, self.busy_until_ns)

    def event(self):
        return Event(self)

    def send(self, tensor):
        self.sent += 1
        return tensor.clone()

    def take_peak_bytes(self):
        return 0

    def capture(self, work):
        tape, self._captured_ms = Tape(), 0
        try:
            with tape:
                work()
        finally:
            device_ms, self._captured_ms = self._captured_ms, None
            tape.undo()

        def replay():
            tape.replay()
            self.launch(REPLAY_HOST_NS / MS, device_ms)

        return replay


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.overwritten = [], []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func is torch.ops.aten._local_scalar_dense.default:
            raise RuntimeError("operation not permitted when stream is capturing")
        for argument, value in zip(func._schema.arguments, args, strict=False):
            if argument.alias_info and argument.alias_info.is_write:
                self.overwritten += [(tensor, tensor.clone()) for tensor in tensors_in(value)]
        out = func(*args, **kwargs)
        if not func.is_view and func.namespace == "aten":
            self.calls.append((func, args, kwargs, out))
        return out

    def undo(self):
        for tensor, before in reversed(self.overwritten):
            tensor.data.copy_(before)

    @torch.no_grad()
    def replay(self):
        for func, args, kwargs, out in self.calls:
            for kept, fresh in zip(tensors_in(out), tensors_in(func(*args, **kwargs)), strict=True):
                kept.data.copy_(fresh)
