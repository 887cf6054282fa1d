"""The timing logic, on a device whose work ends after the call that queued it."""

from dataclasses import dataclass
from types import SimpleNamespace

import pytest
import torch
from simulated_device import MS, Event, SimulatedDevice
from trained import SIZES, squared_error, started, toy

from fairstep import Kernel
from fairstep.protocol import Setup
from fairstep.worker.program import UnsupportedError
from fairstep.worker.programs.kernel import KernelProgram
from fairstep.worker.timing import devices
from fairstep.worker.timing.devices import Cuda


@pytest.fixture
def device(monkeypatch):
    """As on a GPU, reading a tensor's value waits for all queued work."""
    device = SimulatedDevice()
    monkeypatch.setattr(devices, "time", SimpleNamespace(perf_counter_ns=lambda: device.host_ns))
    for name in ("item", "tolist"):
        read = getattr(torch.Tensor, name)
        monkeypatch.setattr(torch.Tensor, name, lambda tensor, read=read: device.wait() or read(tensor))
    return device


def costing(device, host_ms, device_ms, **fields):
    return toy(loss=lambda model, batch: device.launch(host_ms, device_ms) or squared_error(model, batch), **fields)


@pytest.mark.parametrize(("host_ms", "device_ms"), [(1, 5), (5, 1), (4, 4)])
@pytest.mark.parametrize("dtype", ["fp32", "fp16"])
def test_a_step_lasts_as_long_as_the_slower_of_host_and_device(device, host_ms, device_ms, dtype):
    steps = started(costing(device, host_ms, device_ms), device, dtype=dtype).run(10)
    # Only the first cannot overlap with another. A wait inside a step would give every one the sum.
    assert steps.step_ns == [(host_ms + device_ms) * MS] + [max(host_ms, device_ms) * MS] * 9
    assert sum(steps.step_ns) == device.host_ns


def test_a_missing_wait_cannot_go_unnoticed(device):
    device.wait = lambda: None
    with pytest.raises(RuntimeError, match="not ready"):
        started(costing(device, 1, 5), device).run(3)


def test_work_queued_before_a_block_is_neither_counted_nor_a_head_start(device):
    training = started(costing(device, 5, 1), device)
    device.launch(device_ms=1000)
    assert training.run(3).step_ns == [6 * MS, 5 * MS, 5 * MS]


def test_a_slow_step_keeps_its_own_time(device):
    costs = iter([2, 2, 50, 2])
    workload = toy(loss=lambda model, batch: device.launch(0, next(costs)) or squared_error(model, batch))
    assert started(workload, device).run(4).step_ns == [2 * MS, 2 * MS, 50 * MS, 2 * MS]


def test_a_split_gives_each_part_the_work_that_it_queued(device):
    parts = started(costing(device, 1, 5), device).run(2, split=True).parts_ns
    assert parts == {"optimizer": [0, 0], "data": [0, 0], "forward": [6 * MS] * 2, "backward": [0, 0]}


def test_a_replay_saves_the_hosts_time_and_not_the_devices(device):
    training = started(costing(device, 5, 1), device, mode="graph")
    training.run(len(SIZES))
    assert training.run(6).step_ns[1:] == [MS] * 5


def test_an_evaluation_is_timed_to_the_end_of_its_work(device):
    workload = costing(device, 1, 5, evaluate=lambda model: device.launch(1, 99) or {"score": 1})
    assert started(workload, device).time_chore("evaluation").seconds == 0.1


def test_a_kernel_is_timed_by_events_too(device):
    kernel = Kernel(lambda *_: lambda: device.launch(0, 3), items=7, unit="FLOPs")
    steps = KernelProgram(kernel, Setup(), device, checking=False).run(2)
    assert steps.step_ns == [3 * MS] * 2
    assert steps.items == [7, 7]
    assert steps.loss is None


def test_a_short_kernels_calls_share_their_events(device, monkeypatch):
    record = Event.record
    monkeypatch.setattr(Event, "record", lambda event: device.launch(host_ms=0.01) or record(event))
    kernel = Kernel(lambda *_: lambda: device.launch(0.01, 0.002), items=7, unit="FLOPs")
    runner = KernelProgram(kernel, Setup(), device, checking=False)
    means_ms = [sum(runner.run(1001).step_ns) / 1001 / MS for _ in range(3)]
    assert means_ms[0] == pytest.approx(0.02, rel=0.015)
    assert means_ms[2] == pytest.approx(0.01, rel=0.015)


def test_a_device_whose_events_wait_is_timed_by_whole_blocks(device):
    device.events_wait = True
    assert started(costing(device, 1, 5), device).run(4).step_ns == [21 * MS // 4] * 4


def test_the_soak_lasts_as_long_on_the_device_as_it_should(device, monkeypatch):
    monkeypatch.setattr(torch, "mm", lambda *_, **__: device.launch(0.01, 100))
    assert 10 <= started(toy(), device).heat(10).seconds < 11
    assert device.busy_until_ns <= device.host_ns


@pytest.mark.parametrize("on_device", [True, False])
def test_items_are_counted_without_reading_the_device_and_a_short_batch_as_short(device, on_device):
    steps = started(toy(accumulate=2), device, data_on_device=on_device).run(4)
    assert steps.items == [16, 16, 16, 11]
    assert device.sent == (0 if on_device else 16)


@pytest.mark.parametrize(("free_bytes", "resident"), [(4 * 51 * 17 * 4, True), (4 * 51 * 17 * 4 - 1, False)])
def test_data_stays_on_the_device_if_it_fits_in_a_quarter_of_free_memory(free_bytes, resident):
    assert started(toy(), SimulatedDevice(free_bytes)).describe().data_on_device is resident


@dataclass(frozen=True)
class Rows:
    names: list
    x: torch.Tensor
    more: dict


def test_a_dataclass_keeps_its_shape_and_all_its_tensors_are_sent(device, monkeypatch):
    monkeypatch.setattr(device, "send", torch.Tensor.double)
    rows, seen = Rows(["a", "b"], torch.randn(2, 16), {"y": torch.randn(2, 1)}), []
    workload = toy(
        batches=[rows], items=2, loss=lambda model, batch: seen.append(batch) or model(batch.x.float()).sum()
    )
    started(workload, device, data_on_device=False).run(1)
    assert seen[0].names == ["a", "b"]
    assert seen[0].x.dtype == torch.float64
    assert seen[0].more["y"].dtype == torch.float64
    assert rows.x.dtype == torch.float32


def test_a_loader_is_never_replaced_by_a_copy_of_its_first_epoch(device):
    loader = torch.utils.data.DataLoader(toy().batches, None, shuffle=True)
    assert started(toy(batches=loader), device).describe().data_on_device is False
    with pytest.raises(UnsupportedError, match="is a list"):
        started(toy(batches=loader), device, data_on_device=True)


@pytest.mark.parametrize(
    ("said", "kind", "words"),
    [
        ("out of memory", RuntimeError, "out of memory"),
        ("CUDA-capable device(s) is/are busy or unavailable", UnsupportedError, "exclusive compute mode"),
    ],
)
def test_a_gpu_that_is_full_or_held_is_not_taken_for_one_that_does_not_work(monkeypatch, said, kind, words):
    def refuse(_):
        raise RuntimeError(f"CUDA error: {said}\nCompile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.")

    for name, call in {"is_available": lambda: True, "device_count": lambda: 1, "set_device": refuse}.items():
        monkeypatch.setattr(torch.cuda, name, call)
    with pytest.raises(kind, match=words):
        Cuda("cuda")
