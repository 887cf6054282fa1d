"""Finds a tensor that would stay on the CPU when the model and its batches go to a GPU. It needs no GPU.

They go to torch's `meta` device in its place, where tensors have shapes and no values.
"""

import contextlib
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from fairstep.worker.structure import tensors_in, with_tensors

_CROSSING = ("copy_", "_to_copy", "to", "lift_fresh")
_TAKES_CPU_ARGUMENTS = ("index", "_index_put", "tensor_split", "_pack_padded", "_ctc_loss", "_cudnn", "lstm", "gru")
"""Beside a first argument on a GPU, these accept indices or lengths on the CPU."""
_NEEDS_ONE_DEVICE = ("index_select", "index_add", "index_copy", "index_fill")
_NOT_THE_USERS = (Path(torch.__file__).parent, Path(__file__).parents[1])


class _Mixing(TorchDispatchMode):
    def __init__(self, parameters: list[torch.nn.Parameter]) -> None:
        super().__init__()
        self.place: str | None = None
        self._moved = {id(parameter): parameter for parameter in parameters}

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        # A parameter goes to a GPU in place, but to `meta` as a copy, which a closure would not have.
        args, kwargs = with_tensors(lambda t: t.to("meta") if id(t) in self._moved else t, (args, kwargs or {}))
        name, tensors = func.overloadpacket.__name__, tensors_in((args, kwargs))
        is_mixed = any(t.is_meta for t in tensors) and any(t.is_cpu and t.dim() for t in tensors)
        is_lenient = name.startswith(_TAKES_CPU_ARGUMENTS) and not name.startswith(_NEEDS_ONE_DEVICE)
        if is_mixed and name not in _CROSSING and not (is_lenient and tensors[0].is_meta):
            self.place = self.place or _users_line()
        return func(*args, **kwargs)


def first_stray(model: torch.nn.Module, batch: Any, step: Callable[[Any], object]) -> str | None:
    """As FILE:LINE. A step that needs values cannot go on there, and is judged as far as it got."""
    mixing = _Mixing(list(model.parameters()))
    with contextlib.suppress(Exception):
        model.to("meta")
        moved = with_tensors(lambda tensor: tensor.to("meta"), batch)
        with mixing:
            step(moved)
    return mixing.place


def _users_line() -> str | None:
    frames = reversed(traceback.extract_stack())
    own = (frame for frame in frames if not any(map(Path(frame.filename).is_relative_to, _NOT_THE_USERS)))
    return next((f"{frame.filename}:{frame.lineno}" for frame in own), None)
