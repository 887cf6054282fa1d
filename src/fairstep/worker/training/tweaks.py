"""Settings that are put into a user's model and optimizer from outside, as a line of their own code would."""

import functools
import inspect
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from fairstep.worker.program import UnsupportedError

_FUSABLE = tuple(
    kind
    for kind in (torch.optim.Adam, torch.optim.AdamW, torch.optim.SGD, torch.optim.Adagrad)
    if "fused" in inspect.signature(kind.__init__).parameters
)


def fuse_new_optimizers() -> None:
    """For the rest of this process."""
    for kind in _FUSABLE:
        setattr(kind, "__init__", _fusing(kind.__init__))  # noqa: B010


def to_channels_last(model: Any) -> None:
    model.to(memory_format=torch.channels_last)


def tweakable(weights: Iterable[torch.Tensor], optimizers: Iterable[Any]) -> list[str]:
    kernels = [weight for weight in weights if not torch.nn.parameter.is_lazy(weight) and weight.dim() == 4]
    applies = {
        "fused": any(isinstance(one, _FUSABLE) and not one.defaults.get("fused") for one in optimizers),
        "channels_last": any(not one.is_contiguous(memory_format=torch.channels_last) for one in kernels),
    }
    return [name for name, is_open in applies.items() if is_open]


def check_fused(optimizers: Iterable[Any]) -> None:
    if not any(getattr(one, "defaults", {}).get("fused") for one in optimizers):
        raise UnsupportedError("`fused` needs one of torch's Adam, AdamW, SGD and Adagrad, and this has none.")


def check_preloaded(library: str) -> None:
    """The loader passes over one that it cannot load."""
    if f"/{library}" not in Path("/proc/self/maps").read_text(errors="replace"):
        raise UnsupportedError(f"{library} could not be loaded into its Python, so its `allocator` would not be used.")


def _fusing(initialise: Any) -> Any:
    @functools.wraps(initialise)
    def fused(optimizer: Any, *arguments: Any, **named: Any) -> None:
        initialise(optimizer, *arguments, **{**named, "foreach": None, "fused": True})

    return fused
