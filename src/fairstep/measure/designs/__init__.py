"""A design decides which trials to run, and in what order. Each is a file here, and is found by being here."""

from collections.abc import Callable
from typing import Literal, get_args

from fairstep.measure.experiment import Experiment
from fairstep.registries import import_all, registering

Design = Callable[[Experiment], None]
Purpose = Literal["timing", "seed", "search"]
"""Of a case: it times steps, trains from one seed to a target, or searches for one arm's settings."""
_DESIGNS: dict[Purpose, dict[int, Design]] = {purpose: {} for purpose in get_args(Purpose)}


def design(order: int, of: Purpose = "timing") -> Callable[[Design], Design]:
    """Registers a function that runs trials. The lowest `order` goes first. One with nothing to do just returns."""
    return registering(_DESIGNS[of], order, "designs")


def all_designs(of: Purpose = "timing") -> list[Design]:
    import_all(__name__)
    return [_DESIGNS[of][order] for order in sorted(_DESIGNS[of])]
