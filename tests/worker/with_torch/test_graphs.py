"""Each of these runs on the simulated device, and with `-m gpu` on a real one."""

import pytest
import torch
from simulated_device import SimulatedDevice
from trained import SIZES, squared_error, started, toy

from fairstep.worker.timing.devices import Cuda
from fairstep.worker.timing.graphs import REHEARSALS

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no CUDA GPU")
STEPS = 3 * len(SIZES)
schedules = torch.optim.lr_scheduler


@pytest.fixture(params=["simulated", pytest.param("cuda", marks=[pytest.mark.gpu, NO_GPU])])
def device(request):
    return SimulatedDevice() if request.param == "simulated" else Cuda("cuda")


def both_ways(device, setup=None, **fields):
    """The steps of a graphed run, once its losses have been found equal to an eager run's."""
    eager, graphed = (
        started(toy(**fields), device, mode=mode, **setup or {}).run(STEPS) for mode in ("eager", "graph")
    )
    assert graphed.loss == pytest.approx(eager.loss, rel=2e-2 if "dtype" in (setup or {}) else 1e-4)
    assert graphed.items == eager.items
    return graphed


@pytest.mark.parametrize(
    ("fields", "setup"),
    [
        ({}, {"data_on_device": True}),
        ({}, {"data_on_device": False}),
        ({}, {"task": "eval"}),
        ({}, {"dtype": "fp16"}),
        ({"clip_norm": 0.1}, {}),
        ({"accumulate": 2}, {}),
        ({"schedule": lambda optimizer: schedules.ExponentialLR(optimizer, 0.8)}, {}),
    ],
    ids=["resident", "streamed", "eval", "fp16", "clipped", "accumulated", "scheduled"],
)
def test_a_graph_gives_the_losses_of_eager_steps(device, fields, setup):
    graphed = both_ways(device, setup, **fields)
    assert graphed.state.fallback is None
    assert graphed.path.count("graph") > STEPS / 2


def test_the_short_batch_runs_eagerly_and_no_row_is_lost(device):
    graphed = both_ways(device)
    epoch = ["graph"] * 6 + ["eager"]
    assert graphed.path == ["eager"] * REHEARSALS + (epoch * 3)[REHEARSALS:]
    assert graphed.items == SIZES * 3
    assert graphed.compiled_in == list(range(REHEARSALS + 1))


def test_a_step_that_reads_the_device_falls_back_and_trains_the_same(device):
    def reading(model, batch):
        loss = squared_error(model, batch)
        return loss if float(loss.detach()) > 0 else -loss

    graphed = both_ways(device, loss=reading)
    assert graphed.path == "eager"
    assert "could not be captured" in graphed.state.fallback
    assert torch.rand(4, device=device.place).sum() > 0


def test_a_schedule_that_changes_more_than_the_rate_falls_back(device):
    graphed = both_ways(device, schedule=lambda optimizer: schedules.OneCycleLR(optimizer, 0.01, total_steps=100))
    assert "more than the learning rate" in graphed.state.fallback


def test_the_parity_check_reaches_the_graph_unless_the_step_itself_draws_numbers(device):
    assert started(toy(), device, checking=True, mode="graph").run(6).path[-1] == "graph"
    for noisy in (torch.nn.functional.dropout, lambda x: x + torch.randn_like(x)):
        drawing = toy(loss=lambda model, batch, noisy=noisy: noisy(model(batch["x"])).square().mean())
        assert started(drawing, device, checking=True, mode="graph").run(6).path == "eager"
    sampled = toy(batches=({"x": torch.randn(8, 16), "y": torch.rand(8, 1)} for _ in range(6)))
    assert started(sampled, device, checking=True, mode="graph").run(6).path[-1] == "graph"


def test_sparse_batches_fall_back_and_train_the_same(device):
    batches = [{"x": torch.randn(8, 16), "y": torch.randn(8, 1), "mix": torch.eye(8).to_sparse() * n} for n in (1, 2)]
    graphed = both_ways(
        device,
        batches=batches,
        loss=lambda model, batch: squared_error(model, batch | {"x": batch["mix"] @ batch["x"]}),
    )
    assert graphed.path == "eager"
    assert "sparse" in graphed.state.fallback
