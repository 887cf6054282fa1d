"""The modules that a script trains, taken together as if they were one model."""

import weakref
from collections.abc import Iterator
from typing import Any

import torch
from torch.nn.parameter import is_lazy

from fairstep.worker.training.optimizers import held_by


class Models:
    def __init__(self) -> None:
        self._called: weakref.WeakKeyDictionary[torch.nn.Module, None] = weakref.WeakKeyDictionary()
        self._optimizers: list[weakref.ref[Any]] = []

    @property
    def optimizers(self) -> list[Any]:
        """Those that are alive, in the order in which they were made."""
        return [optimizer for reference in self._optimizers if (optimizer := reference()) is not None]

    @property
    def has_had_an_optimizer(self) -> bool:
        return bool(self._optimizers)

    @property
    def are_sharded(self) -> bool:
        """By either of torch's FSDPs."""
        held = held_by(self.optimizers)
        return any(hasattr(one, mark) for one in held for mark in ("device_mesh", "_is_flat_param", "_fsdp_flattened"))

    def add(self, module: torch.nn.Module) -> None:
        self._called[module] = None

    def add_optimizer(self, optimizer: Any) -> None:
        self._optimizers.append(weakref.ref(optimizer))

    def named_parameters(self) -> Iterator[tuple[str, torch.Tensor]]:
        """Of the modules that were called, and then whatever else the optimizers hold. Each comes once."""
        named: dict[int, tuple[str, torch.Tensor]] = {}
        for number, module in enumerate(list(self._called), 1):
            for name, parameter in module.named_parameters(prefix=f"model {number}" if number > 1 else ""):
                named.setdefault(id(parameter), (name, parameter))
        for number, tensor in enumerate(held_by(self.optimizers), 1):
            named.setdefault(id(tensor), (f"the optimizer's tensor {number}", tensor))
        return (pair for pair in named.values() if not is_lazy(pair[1]))

    def parameters(self) -> Iterator[torch.Tensor]:
        return (parameter for _, parameter in self.named_parameters())
