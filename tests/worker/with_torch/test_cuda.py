"""What only a real GPU can show. The graphs' checks are in test_graphs.py."""

import itertools
import statistics

import pytest
import torch
from trained import squared_error, started, toy

from fairstep.worker import ceilings
from fairstep.worker.program import ran_out
from fairstep.worker.timing.devices import Cuda
from fairstep.worker.training import precision
from fairstep.workloads import adder, microgpt, polynet

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no CUDA GPU")]
CYCLES = 50_000_000


@pytest.fixture
def device():
    device = Cuda("cuda")
    precision.use_dtype("fp32", device)
    return device


def test_a_kernel_of_known_length_is_timed_at_that_length(device):
    """It spins for a number of the GPU's cycles, and its launch returns at once."""
    lengths = itertools.cycle([1, 3])
    workload = toy(loss=lambda model, batch: torch.cuda._sleep(next(lengths) * CYCLES) or squared_error(model, batch))
    training = started(workload, device)
    training.heat(2)
    training.run(8)
    known_ns = 1e9 * ceilings.best_s(lambda: torch.cuda._sleep(CYCLES), device)
    step_ns = training.run(20).step_ns
    assert statistics.median(step_ns[::2]) == pytest.approx(known_ns, rel=0.15)
    assert statistics.median(step_ns[1::2]) == pytest.approx(3 * known_ns, rel=0.15)


@pytest.mark.parametrize("module", [adder, microgpt, polynet])
@pytest.mark.parametrize("mode", ["eager", "graph", "compile+graph"])
def test_built_in_workloads_train_as_on_the_cpu_and_never_wait_inside_a_step(device, module, mode, tmp_path):
    runs = []
    for where, how in ((None, "eager"), (device, mode)):
        torch.manual_seed(0)
        training = started(module.build(), where, mode=how, cache=str(tmp_path))
        runs.append(training.run(8))
    assert runs[1].loss == pytest.approx(runs[0].loss, rel=1e-3)
    assert runs[1].state.fallback is None
    assert (runs[1].path if mode == "eager" else runs[1].path[-1]) == mode
    torch.cuda.set_sync_debug_mode("error")
    try:
        training._step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert training.take_census().flops > 0


def test_random_numbers_agree_with_the_cpus_in_the_parity_check(device):
    def dropping(model, batch):
        x = (batch["x"] + torch.randn_like(batch["x"]))[None, None]
        x = torch.nn.functional.scaled_dot_product_attention(x, x, x, dropout_p=0.2)[0, 0]
        return (torch.nn.functional.dropout(model(x)) - batch["y"]).square().mean()

    cpu, cuda = (started(toy(loss=dropping), where, checking=True).run(5).loss for where in (None, device))
    assert cuda == pytest.approx(cpu, rel=1e-4)


def test_an_rnns_dropout_agrees_with_the_cpus_in_the_parity_check(device):
    def losses(where):
        torch.manual_seed(0)
        model = torch.nn.LSTM(16, 8, 2, dropout=0.5)
        workload = toy(model=model, loss=lambda model, batch: model(batch["x"][:, None])[0].square().mean())
        return started(workload, where, checking=True).run(5).loss

    assert losses(device) == pytest.approx(losses(None), rel=1e-4)


def test_a_batch_of_any_strides_or_layout_is_sent(device):
    rows = torch.randn(8, 16)
    for tensor in (rows[:1].expand(8, 16), rows[:, :1], rows.T, rows.pin_memory(), rows.cuda(), rows.to_sparse()):
        assert torch.equal(device.send(tensor).cpu().to_dense(), tensor.cpu().to_dense())


def test_tf32_is_off_unless_asked_for(device):
    a = torch.randn(512, 512, device=device.place)
    exact = a.double() @ a.double()
    assert ((a @ a - exact).norm() / exact.norm()).item() < 1e-5
    if "tf32" in device.native_dtypes:
        precision.use_dtype("tf32", device)
        assert ((a @ a - exact).norm() / exact.norm()).item() > 1e-5


def test_peak_memory_holds_the_step_and_not_the_soak(device):
    started(toy(), device).run(1)  # cuBLAS takes its workspaces now.
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    hungry = toy(loss=lambda model, batch: squared_error(model, batch) + torch.zeros(2**22, device="cuda").sum())
    training = started(hungry, device)
    training.run(2)
    training.heat(0.2)
    assert training.read_memory().device_peak_bytes - before == pytest.approx(2**24, rel=0.5)


def test_after_a_broken_capture_steps_draw_and_memory_is_given_back(device):
    with pytest.raises(RuntimeError):
        device.capture(lambda: torch.rand(2**20, device=device.place).sum().item())
    large = torch.rand(2**26, device=device.place)
    reserved = torch.cuda.memory_reserved()
    del large
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() <= reserved - 2**28


def test_running_out_of_memory_is_recognised(device):
    with pytest.raises(RuntimeError) as caught:
        torch.empty(2**45, device=device.place)
    assert ran_out(caught.value)


def test_the_ceilings_rank_as_the_hardware_does(device):
    found = ceilings.ceilings(device, None, 0)
    assert found.product_gflops["fp16"] > found.product_gflops["fp32"] > 0
