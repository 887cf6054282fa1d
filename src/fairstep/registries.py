"""How designs, programs, rules and log formats are found by their folder. Workers import this module too."""

import importlib
import pkgutil
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


def import_all(package: str) -> list[ModuleType]:
    """The modules of a package, in the order of their names."""
    names = sorted(module.name for module in pkgutil.iter_modules(importlib.import_module(package).__path__))
    return [importlib.import_module(f"{package}.{name}") for name in names]


def registering(by_order: dict[int, Any], order: int, kinds: str) -> Callable[[_Function], _Function]:
    """A decorator that enters a function under `order`. `kinds` names such functions, if that is taken."""

    def register(function: _Function) -> _Function:
        if (first := by_order.setdefault(order, function)) is not function:
            raise ValueError(f"Two {kinds} have the order {order}: {first.__module__} and {function.__module__}.")
        return function

    return register
