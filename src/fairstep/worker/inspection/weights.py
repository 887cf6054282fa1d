"""Which of a workload's parameters train, and what its training starts from."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.parameter import is_lazy
from torch.optim.optimizer import register_optimizer_step_pre_hook

from fairstep.observations import Fingerprint, Origin, ParameterCounts
from fairstep.worker.inspection.fingerprints import checksum, fingerprint
from fairstep.worker.training.optimizers import groups_of, held_by

_MOST_BATCHES, _MOST_NAMES, _MOST_GROUPS = 50, 3, 64
# These choose an implementation, which a workload may well do by device.
_HOW_NOT_WHAT = ("params", "param_names", "fused", "foreach", "capturable", "differentiable")


def has_its_sizes(model: Any) -> bool:
    """A lazy layer takes them from its first batch."""
    return not any(map(is_lazy, model.parameters()))


def count_parameters(model: Any) -> int:
    return sum(parameter.numel() for parameter in model.parameters() if not is_lazy(parameter))


class OriginLog:
    """What the parity check starts from: the weights, the batches and the optimizers' settings."""

    def __init__(self, optimizers: list[Any]) -> None:
        groups = groups_of(optimizers)[:_MOST_GROUPS]
        settings = {"class": " and ".join(dict.fromkeys(type(one).__name__ for one in optimizers)) or "none"}
        for number, group in enumerate(groups, 1):
            of_group = f" of group {number}" if len(groups) > 1 else ""
            settings |= {key + of_group: str(_plain(group[key])) for key in group if key not in _HOW_NOT_WHAT}
        self._settings = settings
        self._batches: list[Fingerprint] = []

    def note(self, batch: Any) -> None:
        if len(self._batches) < _MOST_BATCHES:
            self._batches.append(fingerprint(batch))

    def noting(self, next_batch: Callable[[], Any]) -> Callable[[], Any]:
        def noted() -> Any:
            self.note(batch := next_batch())
            return batch

        return noted

    def record(self, weights: "Weights") -> Origin:
        assert weights.initial
        return Origin(weights=weights.initial, batches=list(self._batches), optimizer=self._settings)


class Weights:
    """Which parameters have moved since this was made, and which get a gradient."""

    def __init__(self, model: Any, optimizers: list[Any], fingerprinted: bool) -> None:
        named = dict(model.named_parameters())
        known = set(map(id, named.values()))
        # Such as a prompt or a temperature, which trains beside the model.
        apart = {id(tensor): tensor for tensor in held_by(optimizers) if id(tensor) not in known}
        self._in_model = {name for name, parameter in named.items() if not is_lazy(parameter)}
        named |= {f"the optimizer's tensor {number}": tensor for number, tensor in enumerate(apart.values(), 1)}
        self._named = {name: parameter for name, parameter in named.items() if not is_lazy(parameter)}
        self._names = {id(parameter): name for name, parameter in self._named.items()}
        self._optimizers = optimizers
        self._checksums = {name: checksum(parameter) for name, parameter in self._named.items()}
        self._with_gradient: set[str] = set()
        self._with_zero_gradient: set[str] = set()
        self._decayed: set[str] = set()
        own = [parameter for name, parameter in self._named.items() if name in self._in_model]
        self.initial = fingerprint(own) if fingerprinted else None

    @contextmanager
    def noting_gradients(self) -> Iterator[None]:
        """A workload's own `step` may clear them before it returns, so they are read at each update too."""
        with register_optimizer_step_pre_hook(lambda optimizer, *_: self._note_update(optimizer)):
            yield
        self._note_gradients(self._named.values())

    def record(self, order_of_use: Iterable[int]) -> ParameterCounts:
        """`order_of_use` has the ids of the parameters, as a step came to them."""
        held = set(map(id, held_by(self._optimizers)))
        # An update that is written by hand has no optimizer to ask.
        trained = {name for name, p in self._named.items() if p.requires_grad and (id(p) in held or not held)}
        moved = {name for name, parameter in self._named.items() if checksum(parameter) != self._checksums[name]}
        ungraded = trained - self._with_gradient
        # Weight decay moves a parameter whose gradient is zero. One that has none may have had one before.
        idle = (ungraded - moved) | (ungraded & self._with_zero_gradient & self._decayed)
        idle = {name for name in idle if not self._remembers_a_gradient(self._named[name])}
        learning = ((trained | self._with_gradient) & moved) - idle
        largest = sorted(idle or ungraded, key=lambda name: (-self._named[name].numel(), name))
        used = [self._names[one] for one in order_of_use if one in self._names]
        return ParameterCounts(
            trained=self._size(trained),
            moved=self._size(moved),
            ungraded=self._size(ungraded),
            idle=self._size(idle),
            learning=self._size(learning),
            ungraded_names=largest[:_MOST_NAMES],
            last_layers=_last_layers(used, learning),
        )

    def _size(self, names: set[str]) -> int:
        return sum(self._named[name].numel() for name in names)

    def _note_update(self, optimizer: Any) -> None:
        for group in optimizer.param_groups:
            self._note_gradients(group["params"])
            if group.get("weight_decay"):
                self._decayed |= {self._names[id(one)] for one in group["params"] if id(one) in self._names}

    def _note_gradients(self, parameters: Iterable[torch.Tensor]) -> None:
        with torch.utils._python_dispatch._disable_current_modes():
            for parameter in parameters:
                if (name := self._names.get(id(parameter))) and (gradient := parameter.grad) is not None:
                    is_zero = not (gradient._values() if gradient.is_sparse else gradient).any()
                    (self._with_zero_gradient if is_zero else self._with_gradient).add(name)

    def _remembers_a_gradient(self, parameter: torch.Tensor) -> bool:
        """As of an expert to which the inspected batches sent nothing."""
        states = [getattr(optimizer, "state", {}).get(parameter, {}) for optimizer in self._optimizers]
        kept = [state.get(key) for state in states for key in ("exp_avg_sq", "momentum_buffer", "square_avg")]
        return any(tensor is not None and tensor.any() for tensor in kept)


def _last_layers(used: list[str], learning: set[str]) -> int | None:
    """How many layers learn, if those are the last ones that a step comes to, and not all."""
    layers = list(dict.fromkeys(name.rpartition(".")[0] for name in used))
    learners = {name.rpartition(".")[0] for name in learning}
    is_tail = 0 < len(learners) < len(layers) and set(layers[-len(learners) :]) == learners
    return len(learners) if is_tail else None


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if isinstance(value, float) or (isinstance(value, torch.Tensor) and value.numel() == 1):
        return float(f"{float(value):.6g}")
    return value if isinstance(value, int | str | None) else type(value).__name__
