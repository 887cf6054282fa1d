"""A design decides which trials to run, and in what order. Each is a file here, and is found by being here."""

from collections.abc import Callable

from fairstep.measure.experiment import Experiment
from fairstep.registries import import_all, registering

Design = Callable[[Experiment], None]
_DESIGNS: dict[int, Design] = {}


def design(order: int) -> Callable[[Design], Design]:
    """Registers a function that runs trials. The lowest `order` goes first. One with nothing to do just returns."""
    return registering(_DESIGNS, order, "designs")


def all_designs() -> list[Design]:
    import_all(__name__)
    return [_DESIGNS[order] for order in sorted(_DESIGNS)]
