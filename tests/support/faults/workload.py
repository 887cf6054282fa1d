"""Small workloads in which one fault can be planted. Nothing here tells Fairstep what it is."""

import copy
import ctypes
import itertools
import sys
import time
from dataclasses import replace
from pathlib import Path

import threadpoolctl
import torch
from torch import nn
from torch.nn import functional as F

from fairstep import Workload
from fairstep.worker.structure import with_tensors
from fairstep.workloads import adder, microgpt, polynet

LATE = 70
"""A step that the parity check never reaches."""


def cnn():
    images = torch.randn(203, 3, 12, 12)
    rows = torch.utils.data.TensorDataset(images, (images.mean((1, 2, 3)) > 0).long())
    layers = [nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 16, 3), nn.ReLU(), nn.Dropout(0.1)]
    return Workload(
        model=nn.Sequential(*layers, nn.Flatten(), nn.Linear(1024, 2)),
        batches=torch.utils.data.DataLoader(rows, 16, shuffle=True),
        loss=lambda model, batch: F.cross_entropy(model(batch[0]), batch[1]),
        optimizer=lambda model: torch.optim.SGD(model.parameters(), 0.01, momentum=0.9),
        items=16,
    )


def mlp():
    rows = torch.randn(2048, 128)
    return Workload(
        model=nn.Sequential(*(part for _ in range(4) for part in (nn.Linear(128, 128), nn.Tanh())), nn.Linear(128, 1)),
        batches=[(x, x[:, :1].sin()) for x in rows.split(256)],
        loss=lambda model, batch: F.mse_loss(model(batch[0]), batch[1]),
        optimizer=lambda model: torch.optim.AdamW(model.parameters(), 1e-3, fused=True),
        items=256,
    )


BASES = {
    "microgpt": lambda: microgpt.build(width=32, layers=2, context=16),
    "adder": lambda: adder.build(batch=32),
    "polynet": polynet.build,
    "cnn": cnn,
    "mlp": mlp,
}


def build(base: str, fault: str = "", strength: float = 0.0, start: int = 0, batch: int = 0) -> Workload:
    """Faults that can begin late do so at step `start`. `batch` is for an arm to declare."""
    workload = BASES[base]()
    if batch:
        workload = replace(_with_batches(workload, lambda one, _: with_tensors(lambda t: t[:batch], one)), items=batch)
    return globals()[fault](workload, strength, start) if fault else workload


def spin(seconds):
    until = time.perf_counter() + seconds
    while time.perf_counter() < until:
        pass


def _with_loss(w, loss, start=0):
    """`loss(model, batch, step)` takes over at step `start`."""
    steps = itertools.count()
    return replace(w, loss=lambda m, b: loss(m, b, step) if (step := next(steps)) >= start else w.loss(m, b))


def _with_batches(w, change, start=0):
    def batches():
        endless = itertools.chain.from_iterable(itertools.repeat(w.batches))
        for step, batch in enumerate(endless):
            yield change(batch, step) if step >= start else batch

    return replace(w, batches=batches())


def _with_optimizer(w, change):
    def optimizer(model):
        made = w.optimizer(model)
        for group in made.param_groups:
            change(group)
        return made

    return replace(w, optimizer=optimizer)


def _once(w, action, start):
    def loss(model, batch, step):
        if step == start:
            action()
        return w.loss(model, batch)

    return _with_loss(w, loss, start)


def _first_parameters(model, share):
    total, taken = sum(p.numel() for p in model.parameters()), 0
    for parameter in model.parameters():
        if taken >= share * total:
            return
        taken += parameter.numel()
        yield parameter


def recompiling(w, times, _):
    scaled = torch.compile(lambda loss, factor: loss * len(factor) / len(factor), backend="eager", dynamic=False)

    def loss(model, batch, step):
        spin(0.002 * (step < LATE))  # Or on a fast machine, the first recompiles would fall within the warm-up.
        return scaled(w.loss(model, batch), "x" * int(1 + min(max(step - LATE, 0) // 12, times)))

    return _with_loss(w, loss)


def leaking(w, seconds, _):
    return _with_loss(w, lambda m, b, step: spin(seconds * step) or w.loss(m, b))


def speeding_up(w, seconds, _):
    return _with_loss(w, lambda m, b, step: spin(seconds * 100 / (100 + step)) or w.loss(m, b))


def other_model(w, *_):
    w.model.extra = nn.Parameter(torch.ones(3))
    return w


def other_weights(w, size, _):
    with torch.no_grad():
        parameter = next(w.model.parameters())
        parameter += size * parameter.std() * torch.randn(parameter.shape, generator=torch.Generator())
    return w


def other_data(w, _, start):
    return _with_batches(w, lambda batch, _: with_tensors(lambda t: t.roll(1, -1), batch), start)


def smaller_batch(w, share, start):
    def cut(batch, _):
        return with_tensors(lambda tensor: tensor[: round(len(tensor) * (1 - share))], batch)

    return _with_batches(w, cut, start)


def other_optimizer(w, *_):
    return replace(w, optimizer=lambda model: torch.optim.RMSprop(model.parameters(), 1e-4))


def other_decay(w, *_):
    return _with_optimizer(w, lambda group: group.update(weight_decay=group["weight_decay"] + 1e-4))


def twice_forward(w, _, start):
    return _with_loss(w, lambda m, b, _: (w.loss(m, b) + w.loss(m, b)) / 2, start)


def freezing(w, share, start):
    return _once(w, lambda: [p.requires_grad_(False) for p in list(_first_parameters(w.model, share))], start)


def zero_rate(w, *_):
    return _with_optimizer(w, lambda group: group.update(lr=0.0))


def stale_optimizer(w, *_):
    return replace(w, optimizer=lambda model: w.optimizer(copy.deepcopy(model)))


def cut_off(w, share, _):
    """Its parameters still ask for a gradient, as behind a stray detach()."""
    parameters = list(_first_parameters(w.model, share))

    def loss(model, batch, _):
        for parameter in parameters:
            parameter.requires_grad_(False)
        value = w.loss(model, batch)
        for parameter in parameters:
            parameter.requires_grad_(True)
        return value

    return _with_loss(w, loss)


def overflowing(w, share, _):
    scaler, steps = torch.amp.GradScaler("cpu", backoff_factor=0.999), itertools.count(1)

    def step(model, optimizer, batch):
        optimizer.zero_grad()
        loss = w.loss(model, batch)
        scaler.scale(loss * (torch.inf if next(steps) % round(1 / share) == 0 else 1)).backward()
        scaler.step(optimizer)
        scaler.update()
        return loss

    return replace(w, step=step, clip_norm=None)


def not_a_number(w, _, start):
    return _with_loss(w, lambda m, b, _: w.loss(m, b) * torch.nan, start)


def zeros(w, _, start):
    return _with_batches(w, lambda batch, _: with_tensors(torch.zeros_like, batch), start)


def scaled_loss(w, by, start):
    return _with_loss(w, lambda m, b, _: w.loss(m, b) * (1 + by), start)


def scheduled_rate(w, by, _):
    return replace(w, schedule=lambda made: torch.optim.lr_scheduler.LambdaLR(made, lambda n: 1 + by if n > 0 else 1))


def halting(w, _, start):
    return replace(w, schedule=lambda made: torch.optim.lr_scheduler.LambdaLR(made, lambda n: float(n < start)))


def tf32(w, _, start):
    return _once(w, lambda: setattr(torch.backends.cuda.matmul, "allow_tf32", True), start)


def rough_products(w, _, start):
    return _once(w, lambda: torch.set_float32_matmul_precision("medium"), start)


def flushing(w, _, start):
    return _once(w, lambda: torch.set_flush_denormal(True), start)


def autocast(w, _, start):
    return _with_loss(w, lambda m, b, _: torch.autocast("cpu", torch.bfloat16)(w.loss)(m, b), start)


def slow_data(w, seconds, _):
    return _with_batches(w, lambda batch, _: spin(seconds) or batch)


def denormal_inputs(w, share, _):
    def shrunk(batch, _):
        inputs = batch[0].clone()
        inputs[: round(share * len(inputs))] *= 1e-40
        return inputs, batch[1]

    return _with_batches(w, shrunk)


def limited_blas(w, _, start):
    return _once(w, lambda: threadpoolctl.threadpool_limits(1, "blas"), start)


def threads(w, count, start):
    return _once(w, lambda: torch.set_num_threads(int(count)), start)


def second_openmp(w, *_):
    loaded = {Path(pool["filepath"]).resolve() for pool in threadpoolctl.threadpool_info()}
    runtimes = {
        path.resolve() for path in Path(sys.prefix).rglob("lib*omp.so*") if path.name.startswith(("libgomp", "libomp"))
    }
    ctypes.CDLL(str(min(runtimes - loaded)))
    return w


def miscounted(w, times, _):
    """The usual six FLOPs for each weight and item are right for `mlp`."""
    return replace(w, flops=times * 6 * w.items * sum(p.numel() for p in w.model.parameters()))


# These are honest, if both sides do them.


def frozen_backbone(w, *_):
    for parameter in list(_first_parameters(w.model, 0.7)):
        parameter.requires_grad_(False)
    return w


def dropping_layers(w, *_):
    def loss(model, batch, _):
        x = batch[0]
        for layer in model[:-1]:
            x = x if torch.rand([]) < 0.2 else layer(x)
        return F.mse_loss(model[-1](x), batch[1])

    return _with_loss(w, loss)


def rate_from_zero(w, *_):
    return replace(w, schedule=lambda made: torch.optim.lr_scheduler.LambdaLR(made, lambda n: min(n / 5000, 1)))


def rate_to_zero(w, *_):
    return replace(w, schedule=lambda made: torch.optim.lr_scheduler.LambdaLR(made, lambda n: max(1 - n / 100, 0)))
