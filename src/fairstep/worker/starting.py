"""Starts the program that a `Start` request asks for. The kinds of program are the files of programs/."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from fairstep.protocol import Start
from fairstep.registries import registering
from fairstep.worker.process.affinity import Affinity
from fairstep.worker.process.threads import start_threads
from fairstep.worker.program import Program
from fairstep.worker.timing.devices import Accelerator, open_device
from fairstep.worker.training import precision, tweaks
from fairstep.worker.training.loading import load, no_workload
from fairstep.worker.training.optimizers import collecting


@dataclass
class Launch:
    """What a program is started from. Its parts are made when they are first asked for."""

    request: Start
    affinity: Affinity
    binding: dict[str, str]
    """The variables that bind OpenMP's threads, which have been taken out of this process's."""
    optimizers: list[Any] = field(default_factory=list)
    """Those that the workload made as it was built."""
    defaults: dict[str, object] = field(default_factory=dict)
    """Of the workload's function, once that has been called."""

    @cached_property
    def device(self) -> Accelerator | None:
        """None for the CPU. It is set to the arm's dtype."""
        device = open_device(self.request.setup.device)
        precision.use_dtype(self.request.setup.dtype, device)
        return device

    @cached_property
    def built(self) -> object:
        """What the workload's function returns. It is called after the device is set, and may change that setting."""
        _ = self.device
        with collecting() as made:
            built, self.defaults = load(self.request)
        self.optimizers = [optimizer for reference in made if (optimizer := reference())]
        return built


_Starter = TypeVar("_Starter", bound=Callable[[Launch], Program | None])
_STARTERS: dict[int, Callable[[Launch], Program | None]] = {}


def program(order: int) -> Callable[[_Starter], _Starter]:
    """Registers a function that starts one kind of program, or returns None. The lowest `order` is asked first."""
    return registering(_STARTERS, order, "programs")


def start(request: Start, affinity: Affinity) -> tuple[Program, dict[str, object]]:
    """Also the defaults of the workload's function."""
    start_threads()
    if request.setup.preloaded:
        tweaks.check_preloaded(request.setup.preloaded)
    if request.setup.fused:
        tweaks.fuse_new_optimizers()
    launch = Launch(request, affinity, affinity.stop_passing_on())
    with affinity.unbound():
        for _, starter in sorted(_STARTERS.items()):
            if started := starter(launch):
                return started, launch.defaults
    raise no_workload(request, launch.built)
