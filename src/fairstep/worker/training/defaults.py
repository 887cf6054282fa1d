"""The defaults of a workload's function, so that a report can say what was trained."""

import enum
import inspect
import math
from collections.abc import Callable
from pathlib import PurePath

import torch

_LONGEST_TEXT, _LONGEST_LIST = 200, 16


def defaults_of(function: Callable[..., object]) -> dict[str, object]:
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}
    return {name: _as_json(one.default) for name, one in parameters.items() if one.default is not one.empty}


def _as_json(value: object, is_nested: bool = False) -> object:
    """Nothing is cut short, since half of a secret would not be recognised and hidden."""
    if isinstance(value, enum.Enum):
        return value.name
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, str | float | PurePath | torch.dtype | torch.device) and len(str(value)) <= _LONGEST_TEXT:
        return str(value)
    if isinstance(value, list | tuple) and len(value) <= _LONGEST_LIST and not is_nested:
        return [_as_json(inner, is_nested=True) for inner in value]
    if inspect.isclass(value) or inspect.isroutine(value):
        return value.__name__
    return f"<{type(value).__name__}>"
