"""How many rows a model is given in one call."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.nn.modules.module import register_module_module_registration_hook
from torch.nn.utils.rnn import PackedSequence

_DEEPEST = 3
_IMAGE_DIMENSIONS = 3


def rows_of(inputs: Any, axis: int, depth: int = 0) -> int | None:
    """Of the first tensor among them. None if there is none."""
    if isinstance(inputs, torch.Tensor):
        if inputs.is_nested:
            return inputs.size(0)
        shape = inputs.shape
        return shape[min(axis, len(shape) - 1)] if shape else None
    if isinstance(inputs, PackedSequence):
        return int(inputs.batch_sizes[0])
    if depth and isinstance(inputs, list) and inputs and all(map(_is_an_image, inputs)):
        return len(inputs)
    if isinstance(graphs := getattr(inputs, "num_graphs", None), int):
        return graphs
    for part in _parts(inputs) if depth < _DEEPEST else ():
        if rows := rows_of(part, axis, depth + 1):
            return rows
    return None


class Axis:
    """The one that the rows lie along. Some layers take them along the second, and then the model may too."""

    def __init__(self) -> None:
        self.number = 0
        self.is_in_doubt = False
        """From when such a layer is made until the first step ends."""
        self._is_open = True
        self._hooks = [register_module_module_registration_hook(self._made)]

    def look_for(self, model: torch.nn.Module, inputs: Any, found: Callable[[], None]) -> None:
        """Call it just before the model."""
        if not self._is_open:
            return
        given = next((part for part in _parts(inputs) if isinstance(part, torch.Tensor)), None)
        layer = next(filter(_is_sequence_first, model.modules()), None)
        self._is_open = False
        if given is None or given.dim() < 2 or layer is None:
            return

        def look(_: object, arguments: tuple[Any, ...]) -> None:
            self._hooks.pop().remove()
            if arguments and isinstance(arguments[0], torch.Tensor) and arguments[0].dim() > 2:
                self.number = int(arguments[0].shape[:2] == given.shape[:2])
                found()

        if _is_sequence_first(getattr(model, "_orig_mod", model)):
            self.number = 1
            found()
        else:
            self._hooks.append(layer.register_forward_pre_hook(look))

    def settle(self) -> None:
        self._is_open = self.is_in_doubt = False
        while self._hooks:
            self._hooks.pop().remove()

    def _made(self, _: object, __: str, layer: object) -> None:
        self.is_in_doubt |= _is_sequence_first(layer)


def _is_sequence_first(layer: object) -> bool:
    return getattr(layer, "__dict__", {}).get("batch_first") is False


def _parts(inputs: Any) -> Any:
    if isinstance(inputs, list | tuple):
        return inputs
    if isinstance(inputs, Mapping):
        return inputs.values()
    return () if isinstance(inputs, torch.nn.Module | type) else getattr(inputs, "__dict__", {}).values()


def _is_an_image(value: Any) -> bool:
    """Detection models take a list of them, each of its own size."""
    return isinstance(value, torch.Tensor) and value.dim() == _IMAGE_DIMENSIONS and len(value) in (1, 3)
