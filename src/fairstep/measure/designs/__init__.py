"""A design decides which trials to run, and in what order. Each is a file here, and is found by being here."""

import importlib
import pkgutil
from collections.abc import Callable

from fairstep.measure.experiment import Experiment

Design = Callable[[Experiment], None]
_DESIGNS: dict[int, Design] = {}


def design(order: int) -> Callable[[Design], Design]:
    """Registers a function that runs trials. The lowest `order` goes first. One with nothing to do just returns."""

    def register(function: Design) -> Design:
        if (first := _DESIGNS.setdefault(order, function)) is not function:
            raise ValueError(f"Two designs have the order {order}: {first.__module__} and {function.__module__}.")
        return function

    return register


def all_designs() -> list[Design]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return [_DESIGNS[order] for order in sorted(_DESIGNS)]
