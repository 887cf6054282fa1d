"""Finds and replaces the tensors in a batch, whatever holds them."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from copy import copy
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import PackedSequence

_PLAIN = (torch.Tensor, np.ndarray, str, bytes, int, float, type(None))
_NOT_DATA = (type, torch.nn.Module, torch.utils.data.Dataset)


def leaves(batch: Any, within: tuple[int, ...] = ()) -> Iterator[Any]:
    """`within` are the objects on the way here, to which a field may point back."""
    if isinstance(batch, _PLAIN):
        yield batch
    elif isinstance(batch, Mapping | list | tuple):
        for value in batch.values() if isinstance(batch, Mapping) else batch:
            yield from leaves(value, within)
    elif id(batch) not in within and (fields := _fields(batch)):
        yield from leaves(fields, (*within, id(batch)))
    else:
        yield batch


def tensors_in(batch: Any) -> list[torch.Tensor]:
    return [leaf for leaf in leaves(batch) if isinstance(leaf, torch.Tensor)]


def with_tensors(convert: Callable[[torch.Tensor], torch.Tensor], batch: Any, within: tuple[int, ...] = ()) -> Any:
    """A copy of the same structure, with `convert` applied to each tensor."""
    if isinstance(batch, _PLAIN):
        return convert(batch) if isinstance(batch, torch.Tensor) else batch
    if isinstance(batch, Mapping):
        mapping = copy(batch) if isinstance(batch, MutableMapping) else {}
        mapping.update({key: with_tensors(convert, value, within) for key, value in batch.items()})
        return mapping
    if isinstance(batch, list | tuple):
        values = [with_tensors(convert, value, within) for value in batch]
        if isinstance(batch, PackedSequence):
            values[1] = batch.batch_sizes  # torch wants these on the CPU, wherever the data lies.
        return getattr(batch, "_make", type(batch))(values)
    if id(batch) in within or not (fields := _fields(batch)):
        return batch
    converted = copy(batch)
    for name, value in fields.items():
        # Past the class's own method, which a frozen dataclass makes raise.
        object.__setattr__(converted, name, with_tensors(convert, value, (*within, id(batch))))
    return converted


def _fields(thing: Any) -> dict[str, Any]:
    """Of a dataclass, or of any object that holds arrays itself. Others, such as a tokenizer, are not entered."""
    if isinstance(thing, _NOT_DATA):
        return {}
    slots = getattr(type(thing), "__slots__", ())
    fields = {name: getattr(thing, name) for name in slots if not name.startswith("__") and hasattr(thing, name)}
    fields |= getattr(thing, "__dict__", {})
    return fields if dataclasses.is_dataclass(thing) or any(map(_holds_an_array, fields.values())) else {}


def _holds_an_array(value: Any) -> bool:
    parts = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else [value]
    return any(isinstance(part, torch.Tensor | np.ndarray) for part in parts)
