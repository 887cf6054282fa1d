"""What a GPU or a Mac would meet, as far as a CPU can show it."""

import contextlib
import runpy
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from simulated_device import SimulatedDevice
from torch import nn
from torch.nn import functional
from trained import squared_error, started, toy

from fairstep.worker import toolchain
from fairstep.worker.program import UnsupportedError
from fairstep.worker.timing import usage
from fairstep.worker.timing.devices import Cuda
from fairstep.worker.training import losses
from fairstep.workloads import adder, convnet, encoder, microgpt, polynet


@pytest.mark.parametrize("accumulate", [1, 2])
@pytest.mark.parametrize("loss", [functional.mse_loss, functional.smooth_l1_loss, functional.binary_cross_entropy])
def test_the_timer_keeps_no_more_of_a_loss_than_its_value(monkeypatch, loss, accumulate):
    held, number = [], losses.number
    monkeypatch.setattr(losses, "number", lambda kept: held.append(kept.untyped_storage().nbytes()) or number(kept))
    monkeypatch.setattr("fairstep.worker.training.trainer.number", losses.number)
    workload = toy(
        model=nn.Sequential(nn.Linear(16, 4096), nn.Sigmoid()),
        loss=lambda model, batch: loss(out := model(batch["x"]), torch.zeros_like(out)),
        accumulate=accumulate,
    )
    started(workload, SimulatedDevice()).run(5)
    assert held == [4] * 5 * accumulate


@pytest.mark.parametrize(("logs", "waits"), [(False, {}), (True, {"item": 1})])
def test_the_loss_scalers_wait_is_told_from_the_workloads(logs, waits):
    def loss(model, batch):
        error = squared_error(model, batch)
        return error + 0 * error.item() if logs else error

    workload = toy(loss=loss, optimizer=lambda model: torch.optim.SGD(model.parameters(), 0.01))
    seen = started(workload, SimulatedDevice(), dtype="fp16").inspect()
    assert seen.waits == waits
    assert seen.scaler_waits == 1


def test_page_faults_that_are_never_counted_are_unknown(monkeypatch):
    monkeypatch.setattr(usage.resource, "getrusage", lambda _: SimpleNamespace(ru_minflt=0, ru_majflt=0, ru_stime=0))
    assert usage.UsageMeter().take().page_faults is None


@pytest.fixture
def mac(tmp_path, monkeypatch):
    """Writes a compiler. The system's folder is on the PATH after the environment's."""
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "env"))
    monkeypatch.setenv("PATH", f"{tmp_path}/env/bin:{tmp_path}/usr/bin")
    monkeypatch.delenv("CXX", raising=False)

    def compiler(name, script=""):
        (path := tmp_path / name).parent.mkdir(parents=True)
        path.write_text(f"#!/bin/sh\n{script}")
        path.chmod(0o755)
        return path

    compiler("usr/bin/g++", "echo \"clang++: error: unsupported option '-fopenmp'\" >&2; exit 1")
    return compiler


def test_the_environments_clang_comes_before_the_systems_gpp(mac):
    assert str(mac("env/bin/clang++")) == toolchain.find_compiler()


def test_with_apples_clang_alone_a_native_arm_is_skipped(mac, tmp_path):
    with pytest.raises(UnsupportedError, match="has no OpenMP"):
        toolchain.build_program(tmp_path / "a.cpp", tmp_path / "a")


@pytest.mark.parametrize(("is_open", "expected"), [(True, ["end", "release", "capture"]), (False, ["capture"])])
def test_a_broken_capture_ends_its_pool_once_and_only_if_torch_has_not(monkeypatch, is_open, expected):
    calls = []

    def end(device, pool):
        if not is_open:
            raise RuntimeError("endAllocatePool: not currently recording to mempool_id")
        calls.append("end")

    def work():
        calls.clear()
        raise RuntimeError("operation not permitted when stream is capturing")

    for name in ("CUDAGraph", "graph_pool_handle", "current_stream"):
        monkeypatch.setattr(torch.cuda, name, object)
    monkeypatch.setattr(torch.cuda, "graph", lambda *_, **__: calls.append("capture") or contextlib.nullcontext())
    monkeypatch.setattr(torch._C, "_cuda_endAllocateToPool", end, raising=False)
    monkeypatch.setattr(torch._C, "_cuda_releasePool", lambda *_: calls.append("release"), raising=False)
    device = Cuda.__new__(Cuda)
    device.place, device._broken = torch.device("cpu"), []
    with pytest.raises(RuntimeError, match="not permitted"):
        device.capture(work)
    assert calls == expected


WEIGHTS = torch.ones(16)


@pytest.mark.parametrize(
    "inputs",
    [
        lambda x: x * WEIGHTS,
        lambda x: x + torch.randn(x.shape),
        lambda x: x @ torch.eye(16),
        lambda x: x.index_select(0, torch.arange(len(x))),
    ],
)
def test_a_tensor_that_would_stay_on_the_cpu_is_found_with_its_line(inputs):
    workload = toy(loss=lambda model, batch: model(inputs(batch["x"])).mean())
    assert started(workload).find_stray().place == f"{__file__}:{inputs.__code__.co_firstlineno}"


@pytest.mark.parametrize(
    "inputs",
    [
        lambda x: x * WEIGHTS.to(x.device),
        lambda x: x * torch.tensor(2.0) + torch.randn_like(x),
        lambda x: x[torch.arange(len(x))],
        lambda x: x * x.sum().item(),
        lambda x: x[:, [1, 0] * 8] * x.new_tensor([1.0] * 16),
    ],
)
def test_what_a_gpu_accepts_is_not_taken_for_one(inputs):
    assert started(toy(loss=lambda model, batch: model(inputs(batch["x"])).mean())).find_stray().place is None


def test_nor_are_parameters_that_a_closure_holds_or_a_dataclass_of_tensors():
    @dataclass
    class Batch:
        x: torch.Tensor

    model = nn.Linear(16, 16)
    held = model.weight
    workload = toy(model=model, batches=[Batch(torch.ones(2, 16))], items=2, loss=lambda m, b: (m(b.x) @ held).sum())
    assert started(workload).find_stray().place is None


@pytest.mark.parametrize("module", [adder, convnet, encoder, microgpt, polynet])
def test_no_built_in_workload_has_one(module):
    assert started(module.build()).find_stray().place is None


def test_the_convnet_learns_its_stripes():
    torch.manual_seed(0)
    loss = started(convnet.build(workers=0)).run(80).loss
    assert sum(loss[-10:]) < 0.9 * sum(loss[:10])


def test_the_fault_that_gpu_check_plants_takes_effect(monkeypatch):
    monkeypatch.setenv("PLANT_TF32", "1")
    workload = runpy.run_path(Path(__file__).parents[3] / "workflow/suites/gpu_check.py")["build"]()
    shortcuts = started(workload).inspect().shortcuts
    torch.backends.cuda.matmul.allow_tf32 = False
    assert "tf32" in shortcuts
