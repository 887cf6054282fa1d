"""What a benchmark computes. This module is imported inside images, so it uses the standard library alone."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any


@dataclass(frozen=True)
class Workload:
    """A model, its data, its loss and its optimizer.

    Attributes:
        model: An `nn.Module`, on the CPU.
        batches: Any iterable of batches. It is restarted at its end.
        loss: `loss(model, batch)` returns a scalar tensor.
        optimizer: `optimizer(model)` returns a torch optimizer, or a list of them.
        items: How many items a batch holds: a number, or a function of the batch.
        unit: What an item is, in the plural.
        clip_norm: Clip the gradients to this norm before each update.
        schedule: `schedule(optimizer)` returns a scheduler, or a list of them, which is stepped after each update.
            One that wants a metric is given the step's loss.
        accumulate: The number of batches whose gradients make one update.
        evaluate: `evaluate(model)` returns quality metrics by name. It is never part of a step.
        epoch_items: Items in one epoch. With it, the report projects an epoch's time.
        step: `step(model, optimizer, batch)` makes one whole update and returns its loss, for updates that
            the fields above cannot express, such as LBFGS.
        flops: The FLOPs of one training step, to be used instead of those that Fairstep counts.
        flops_rule: How `flops` was reckoned. The report prints it beside every utilisation.
    """

    model: Any
    batches: Iterable[Any]
    loss: Callable[[Any, Any], Any]
    optimizer: Callable[[Any], Any]
    items: float | Callable[[Any], float] = 1
    unit: str = "items"
    clip_norm: float | None = None
    schedule: Callable[[Any], Any] | None = None
    accumulate: int = 1
    evaluate: Callable[[Any], Mapping[str, float]] | None = None
    epoch_items: float | None = None
    step: Callable[[Any, Any, Any], Any] | None = None
    flops: float | None = None
    flops_rule: str | None = None

    def __post_init__(self) -> None:
        if not callable(self.optimizer) or isinstance(self.optimizer, type):
            raise TypeError(
                "Workload.optimizer must be a function of the model, "
                "such as `lambda model: torch.optim.AdamW(model.parameters())`"
            )
        if self.step is None and (not callable(self.loss) or type(self.loss).__module__.startswith("torch.nn")):
            raise TypeError(
                "Workload.loss must be a function of the model and a batch, "
                "such as `lambda model, batch: criterion(model(batch[0]), batch[1])`"
            )
        if not callable(self.items):
            _require_positive("items", self.items)
        for name in ("clip_norm", "epoch_items", "flops"):
            if getattr(self, name) is not None:
                _require_positive(name, getattr(self, name))
        if not isinstance(self.accumulate, int) or self.accumulate < 1:
            raise ValueError(f"Workload.accumulate must be a whole number from 1, not {self.accumulate!r}")
        if self.step is not None and (self.accumulate != 1 or self.clip_norm is not None):
            raise ValueError("Workload.step makes the whole update: accumulate and clip inside it")


@dataclass(frozen=True)
class Kernel:
    """A microbenchmark: one call, with no model or loss.

    Attributes:
        prepare: `prepare(device, dtype)` makes the inputs, and returns the call to time. That returns its result.
        items: How much one call does.
        unit: Of `items`. The report knows "FLOPs", "bytes" and "operations", and prints any other as it is.
        working_set_bytes: The size of all its buffers, by which the report marks those that fit in cache.
    """

    prepare: Callable[[Any, Any], Callable[[], Any]]
    items: float
    unit: str
    working_set_bytes: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.items, Real) or not 0 < float(self.items) < float("inf"):
            raise ValueError(f"Kernel.items must be a positive number, not {self.items!r}")


def _require_positive(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < float("inf"):
        raise ValueError(f"Workload.{name} must be a positive number, not {value!r}")
