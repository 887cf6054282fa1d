"""A workload's optimizers and schedules, of which it may have one, several or none."""

import inspect
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch.optim.lr_scheduler import OneCycleLR


def listed(given: Any) -> list[Any]:
    """What `Workload.optimizer` or `Workload.schedule` returned."""
    if isinstance(given, Mapping | list | tuple):
        return list(given.values() if isinstance(given, Mapping) else given)
    return [] if given is None else [given]


def groups_of(optimizers: list[Any]) -> list[dict[str, Any]]:
    """Each once, though a wrapper shares its groups with the optimizer inside it."""
    groups = {id(group): group for optimizer in optimizers for group in getattr(optimizer, "param_groups", [])}
    return list(groups.values())


def held_by(optimizers: list[Any]) -> list[torch.Tensor]:
    return [parameter for group in groups_of(optimizers) for parameter in group["params"]]


@contextmanager
def collecting() -> Iterator[list[weakref.ref[Any]]]:
    """The optimizers that are made in here. A workload's own `step` may use some that it never hands over."""
    initialise, made = torch.optim.Optimizer.__init__, []

    def noting(optimizer: Any, *arguments: Any, **named: Any) -> None:
        initialise(optimizer, *arguments, **named)
        made.append(weakref.ref(optimizer))

    with patch.object(torch.optim.Optimizer, "__init__", noting):
        yield made


def describe(optimizers: list[Any]) -> str:
    def one(optimizer: Any) -> str:
        settings = getattr(optimizer, "defaults", {})
        variant = next((name for name in ("fused", "foreach") if settings.get(name)), "default")
        return f"{type(optimizer).__name__} ({variant})"

    return " and ".join(dict.fromkeys(map(one, optimizers))) or "none"


def scheduling(schedule: Callable[[Any], Any], optimizer: Any) -> Callable[[Any], None]:
    """What steps the schedules after an update. It is given the step's loss, or a list of its batches' losses."""
    try:
        schedulers = listed(schedule(optimizer))
    except TypeError:
        if not isinstance(optimizer, Mapping | list | tuple):
            raise
        schedulers = [schedule(one) for one in listed(optimizer)]  # It was written for a single one.
    steps = [(one, _wants_a_metric(one), isinstance(one, OneCycleLR)) for one in schedulers]

    def step_all(loss: Any) -> None:
        for scheduler, wants_a_metric, has_an_end in steps:
            if has_an_end and scheduler.last_epoch + 1 >= scheduler.total_steps:
                continue  # A trial may outlast the training that it was written for.
            if wants_a_metric:
                scheduler.step(_mean(loss))
            else:
                scheduler.step()

    return step_all


def _wants_a_metric(scheduler: Any) -> bool:
    first = next(iter(inspect.signature(scheduler.step).parameters.values()), None)
    return first is not None and first.default is first.empty and first.name.startswith(("metric", "loss", "val"))


def _mean(loss: Any) -> float:
    losses = loss if isinstance(loss, list) else [loss]
    return sum(float(one.detach() if isinstance(one, torch.Tensor) else one) for one in losses) / len(losses)
