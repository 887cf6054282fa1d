"""How many rows a model is given in one call."""

import weakref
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
        self._layers: weakref.WeakSet[torch.nn.Module] = weakref.WeakSet()
        self._is_open = True
        self._hooks = [register_module_module_registration_hook(self._made)]

    @property
    def is_in_doubt(self) -> bool:
        """From when such a layer is made until the first step ends."""
        return bool(self._layers)

    def look_for(self, model: torch.nn.Module, inputs: Any, found: Callable[[], None]) -> None:
        """Call it just before the model."""
        if not self._is_open:
            return
        self._is_open = False
        given = next((part for part in _parts(inputs) if isinstance(part, torch.Tensor)), None)
        if given is None or given.dim() < 2:
            return

        def look(_: object, arguments: tuple[Any, ...]) -> None:
            self._remove_hooks()
            if (taken := next(iter(arguments), None)) is None:
                return
            if isinstance(taken, PackedSequence):
                self.number = int(len(given) != int(taken.batch_sizes[0]) == given.shape[1])
            elif isinstance(taken, torch.Tensor) and taken.dim() > 2:
                self.number = int(taken.shape[:2] == given.shape[:2])
            found()

        if _is_sequence_first(getattr(model, "_orig_mod", model)):
            self.number = 1
            found()
            return
        layers = {*self._layers, *filter(_is_sequence_first, model.modules())}
        layers = {layer for layer in layers if not isinstance(layer, torch.jit.ScriptModule)}  # Those take no hook.
        self._hooks += [layer.register_forward_pre_hook(look) for layer in layers]

    def settle(self) -> None:
        if self._is_open or self._hooks or self._layers:
            self._is_open = False
            self._layers.clear()
            self._remove_hooks()

    def _remove_hooks(self) -> None:
        while self._hooks:
            self._hooks.pop().remove()

    def _made(self, _: object, __: str, layer: Any) -> None:
        if _is_sequence_first(layer):
            self._layers.add(layer)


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
