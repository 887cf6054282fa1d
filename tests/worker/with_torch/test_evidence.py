"""What a worker records of its steps, for the audit."""

import itertools

import pytest
import torch
from simulated_device import SimulatedDevice
from torch import nn
from trained import SIZES, squared_error, started, toy

from fairstep.worker.inspection import fingerprints
from fairstep.worker.programs.replay import ReplayProgram
from fairstep.worker.training.feed import ItemCounter


def inspected(workload, device=None, steps=5, **setup):
    training = started(workload, device, inspected=True, **setup)
    training.run(steps)
    return training.inspect()


def test_a_short_batch_is_counted_as_short_even_where_items_is_one_number():
    assert started(toy(items=8)).run(8).items == [*SIZES, 8]
    assert started(toy(items=8 * 16), SimulatedDevice()).run(7).items == [16 * size for size in SIZES]


@pytest.mark.parametrize(
    ("items", "first", "later"),
    [(32, (16, 32), (8, 32)), (32, (613, 5), (580, 5)), (1, (8, 4), (3, 4)), (8, (8, 4), (9, 4))],
    ids=["time first", "a graph's nodes", "batches", "longer"],
)
def test_a_first_dimension_that_is_not_the_items_changes_no_count(items, first, later):
    count = ItemCounter(items)
    assert [count((torch.zeros(shape), "label")) for shape in (first, later)] == [items] * 2


def test_a_step_that_waits_for_its_device_is_seen_and_ours_never_does():
    def logged(model, batch):
        loss = squared_error(model, batch)
        print(loss.item(), loss)
        return loss

    adam = {"optimizer": lambda model: torch.optim.Adam(model.parameters()), "clip_norm": 1.0}
    assert inspected(toy(**adam), SimulatedDevice()).waits == {}
    assert inspected(toy(loss=logged, **adam), SimulatedDevice()).waits == {"item": 1, "print": 1}


@pytest.mark.parametrize("optimizer", [torch.optim.SGD, torch.optim.AdamW])
@pytest.mark.parametrize("fused", [False, True])
def test_updates_are_counted_and_those_that_a_scaler_skips_are_not(optimizer, fused):
    factors = iter([1, 1, torch.inf, 1] * 2)
    workload = toy(
        loss=lambda model, batch: squared_error(model, batch) * next(factors),
        optimizer=lambda model: optimizer(model.parameters(), 0.01, fused=fused),
    )
    training = started(workload, SimulatedDevice(), dtype="fp16")
    training.run(4)
    # Fused SGD keeps no count, and is handed its parameters whether it skips or not.
    assert training.run(4).usage.updates in ((0, 4) if optimizer is torch.optim.SGD and fused else (3,))


def test_frozen_parameters_are_not_missed_and_cut_off_ones_are():
    frozen = toy()
    frozen.model[0].requires_grad_(False)
    cut_off = toy(loss=lambda model, batch: model[2](model[:2](batch["x"]).detach()).square().mean())
    counts = [inspected(workload).parameters for workload in (frozen, cut_off)]
    assert [(c.trained, c.moved, c.idle) for c in counts] == [(33, 33, 0), (577, 33, 544)]
    assert counts[1].ungraded_names == ["0.weight", "0.bias"]


def test_an_update_by_hand_that_clears_its_gradients_is_training():
    def step(model, _, batch):
        (loss := squared_error(model, batch)).backward()
        with torch.no_grad():
            for weight in model.parameters():
                weight -= 0.01 * weight.grad
                weight.grad.zero_()
        return loss

    counts = inspected(toy(step=step)).parameters
    assert counts.learning == 577
    assert counts.idle == 0


@pytest.mark.parametrize(("decay", "useful_steps", "idle"), [(0, 3, 0), (0.1, 0, 577)])
def test_gradients_of_zero_are_idleness_only_if_none_moved_the_weights(decay, useful_steps, idle):
    steps = itertools.count()
    workload = toy(
        loss=lambda model, batch: squared_error(model, batch) * (1 if next(steps) < useful_steps else 0),
        optimizer=lambda model: torch.optim.SGD(model.parameters(), 0.1, weight_decay=decay),
    )
    seen = inspected(workload)
    assert seen.parameters.idle == idle
    assert seen.zero_share == 0


@pytest.mark.parametrize("every", [1, 2])
def test_a_scaler_is_not_blamed_for_steps_that_only_accumulate(every):
    scaler, steps = torch.amp.GradScaler("cpu"), itertools.count(1)

    def step(model, optimizer, batch):
        scaler.scale(loss := squared_error(model, batch)).backward()
        if next(steps) % every == 0:
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
        return loss

    assert inspected(toy(step=step)).scales_loss == (every == 1)


def test_a_trial_may_outlast_a_schedule_that_has_an_end():
    training = started(toy(schedule=lambda optimizer: torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, 10)))
    assert len(training.run(30).loss) == 30


def replayed(change):
    def build():
        workload = toy()
        change(workload)
        return started(workload)

    replay = ReplayProgram(build, torch.device("cpu"))
    try:
        return replay.replay(2)
    finally:
        replay._lasting.close()


def test_a_layer_that_is_thrown_away_leaves_nothing_and_other_initial_weights_do():
    plain = replayed(lambda _: None).build
    spare = replayed(lambda _: nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8))).build
    assert spare.kept == plain.kept
    assert spare.drawn != plain.drawn
    drawn_again = replayed(lambda workload: nn.init.normal_(workload.model[0].weight)).build
    assert drawn_again.kept == plain.kept | {"normal_": 512}


def test_the_random_numbers_that_a_step_draws_are_counted():
    def with_noise(workload):
        workload.model.register_forward_hook(lambda _, __, out: out + torch.randn(out.shape))

    assert replayed(with_noise).stretch.operations["(random numbers)"] == (2, 16)


def test_the_dtype_that_ran_is_seen_and_a_sparse_gradient_is_no_obstacle():
    assert inspected(toy(), SimulatedDevice(), dtype="bf16").dtypes == {"bf16": 1}
    assert inspected(toy(), task="eval").dtypes == {"fp32": 1}
    sparse = toy(
        model=nn.Embedding(9, 4, sparse=True),
        batches=[torch.arange(4)],
        loss=lambda model, ids: model(ids).sum(),
        optimizer=lambda model: torch.optim.SparseAdam(model.parameters()),
        items=4,
    )
    assert inspected(sparse).parameters.moved == 36


@pytest.mark.parametrize(
    ("batch", "kind"),
    [
        ((torch.zeros(8), torch.rand(8, 16)), "varied"),
        ((torch.ones(8), torch.zeros(8, 16)), "zero"),
        ((torch.rand(8, 16), torch.zeros(8, 16, 16)), "varied"),
        ((torch.ones(8), torch.ones(8, 16)), "constant"),
    ],
    ids=["labels of zero first", "inputs of zero last", "a mask of zero", "ones"],
)
def test_which_tensor_of_a_batch_is_its_input(batch, kind):
    workload = toy(batches=[batch], loss=lambda m, b: m(next(x for x in b if x.dim() == 2)).sum(), items=1)
    assert inspected(workload).inputs == kind


def test_a_grouped_convolution_is_counted_by_its_groups():
    workload = toy(
        model=nn.Conv2d(8, 8, 3, groups=8), batches=[torch.rand(2, 8, 5, 5)], loss=lambda m, x: m(x).sum(), items=2
    )
    assert inspected(workload).product_flops[0] == 2 * (2 * (2 * 8 * 3 * 3) * 9)  # Forward, and the weights' gradient.


def test_a_signature_ignores_rounding_and_sees_a_seed_an_order_and_a_scale():
    torch.manual_seed(0)
    weights = [torch.randn(400, 300), torch.randn(7)]

    def gap(*changed):
        return abs(fingerprints.fingerprint(changed).signature - fingerprints.fingerprint(weights).signature)

    assert gap(weights[0] * (1 + 1e-6 * torch.randn(400, 300)), weights[1]) < 1e-4
    others = [(weights[0], torch.randn(7)), (weights[0].flip(0), weights[1]), (weights[0] * 1.01, weights[1])]
    assert min(gap(*other) for other in others) > 5e-3


@pytest.mark.parametrize(("dtype", "least", "most"), [("fp32", 0, 1e-5), ("bf16", 1e-5, 3e-2)])
def test_a_rounding_check_drifts_as_far_as_its_dtype_would_and_leaves_dropout_alone(dtype, least, most):
    def losses(device=None, **setup):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(16, 32), nn.Dropout(0.5), nn.Linear(32, 1))
        return torch.tensor(started(toy(model=model), device, checking=True, **setup).run(30).loss)

    exact = losses()
    drift = float((losses(rounded_as=dtype) - exact).abs().max() / exact.max())
    assert least < drift < most
    assert float((losses(SimulatedDevice(), dtype=dtype) - exact).abs().max() / exact.max()) <= 10 * drift


@pytest.mark.parametrize("accumulate", [1, 2])
def test_shapes_are_noted_of_timed_steps_and_not_of_a_split_pass(accumulate):
    program = started(toy(accumulate=accumulate))
    assert program.run(1).usage.shapes == "8×16, 8×1"
    assert program.run(1, split=True).usage.shapes is None
