"""A design decides which trials to run, and in what order. Each is a file here, and is found by being here."""

from collections.abc import Callable

from fairstep.measure.experiment import Experiment
from fairstep.registries import import_all, registering

Design = Callable[[Experiment], None]
_DESIGNS: dict[int, Design] = {}
_OF_A_SEED: dict[int, Design] = {}


def design(order: int, of_a_seed: bool = False) -> Callable[[Design], Design]:
    """Registers a function that runs trials. The lowest `order` goes first. One with nothing to do just returns.

    It is for the cases that time steps, or else for those that train from one seed to a target.
    """
    return registering(_OF_A_SEED if of_a_seed else _DESIGNS, order, "designs")


def all_designs(of_a_seed: bool = False) -> list[Design]:
    import_all(__name__)
    designs = _OF_A_SEED if of_a_seed else _DESIGNS
    return [designs[order] for order in sorted(designs)]
