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
        optimizer: `optimizer(model)` returns a torch optimizer.
        items: How many items a batch holds: a number, or a function of the batch.
        unit: What an item is, in the plural.
        clip_norm: Clip the gradients to this norm before each update.
        schedule: `schedule(optimizer)` returns a scheduler, which is stepped after each update.
        accumulate: The number of batches whose gradients make one update.
        evaluate: `evaluate(model)` returns quality metrics by name. It is never part of a step.
        epoch_items: Items in one epoch. With it, the report projects an epoch's time.
        step: `step(model, optimizer, batch)` makes one whole update and returns its loss, for updates that
            the fields above cannot express, such as LBFGS.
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
        for name in ("clip_norm", "epoch_items"):
            if getattr(self, name) is not None:
                _require_positive(name, getattr(self, name))
        if not isinstance(self.accumulate, int) or self.accumulate < 1:
            raise ValueError(f"Workload.accumulate must be a whole number from 1, not {self.accumulate!r}")
        if self.step is not None and (self.accumulate != 1 or self.clip_norm is not None):
            raise ValueError("Workload.step makes the whole update: accumulate and clip inside it")


def _require_positive(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < float("inf"):
        raise ValueError(f"Workload.{name} must be a positive number, not {value!r}")
