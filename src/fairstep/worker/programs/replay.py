"""Runs a trial's steps again, untimed, and says what each stretch of them did."""

import math
from collections.abc import Callable
from contextlib import ExitStack

import torch

from fairstep.observations import Built, Stretch
from fairstep.protocol import Replayed, Started
from fairstep.worker.inspection.census import without_fast_path
from fairstep.worker.inspection.leftovers import Leftovers
from fairstep.worker.inspection.tally import Tally
from fairstep.worker.program import Program
from fairstep.worker.programs import workload
from fairstep.worker.starting import Launch, program
from fairstep.worker.timing.devices import place_of


@program(order=20)
def start(launch: Launch) -> "ReplayProgram | None":
    if not launch.request.setup.replayed:
        return None
    return ReplayProgram(lambda: workload.start(launch), place_of(launch.device))


class ReplayProgram(Program):
    def __init__(self, build: Callable[[], workload.WorkloadProgram | None], place: torch.device) -> None:
        """`build` is watched too: it may start a loader's workers, and it draws the initial weights."""
        self._tally = tally = Tally()
        self._lasting = ExitStack()
        self._lasting.enter_context(tally.reaching_helpers())
        tally.leftovers = leftovers = Leftovers()
        with tally:
            replayed = build()
        assert replayed
        self._replayed = replayed
        tally.leftovers = None
        self._built = Built(kept=leftovers.elements(), drawn=tally.streams.states())
        tally.take()
        tally.take_draws()
        tally.streams.find_others()
        tally.streams.watch_device(place)

    def describe(self) -> Started:
        return self._replayed.describe()

    def replay(self, steps: int) -> Replayed:
        losses, items, draws = [], [], []
        with torch.compiler.set_stance("force_eager"), without_fast_path():
            for _ in range(steps):
                loss, count = self._replayed.untimed_step(self._tally)
                losses.append(loss if math.isfinite(loss) else None)
                items.append(count)
                draws.append(self._tally.take_draws())
        libraries = sorted({library for drawn in draws for library in drawn})
        counts = self._tally.take()
        stretch = Stretch(
            loss=losses,
            items=sum(items),
            product_flops=sum(flops for _, _, flops in counts.values()),
            operations={name: (calls, elements) for name, (calls, elements, _) in sorted(counts.items())},
            drawn={library: [drawn.get(library, 0) for drawn in draws] for library in libraries},
        )
        return Replayed(self._built, stretch)
