"""Gives each arm's times the drift that its host has shown from one sitting to another."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from fairstep.analysis.measurements import Measurement
from fairstep.stats.groups import grouped
from fairstep.stats.sittings import Seen, deviation_of, drift_of


def allow_for_drift(measurements: Sequence[Measurement]) -> None:
    """An arm with one sitting gets the most that any other has shown on its device. Call it before times are read."""
    timed = (m for m in measurements if m.ok and m.capabilities.takes_turns)
    for arms in grouped(timed, lambda m: (m.run.host, m.arm.device, str(m.execution.host.hardware()))).values():
        if all(len(m.log.sittings) == 1 for m in arms):
            continue
        seen = {m: _by_sitting(m) for m in arms}
        shown = {m: deviation_of(sittings) for m, sittings in seen.items() if len(sittings) > 1}
        for m in arms if shown else ():
            m.timing.drift = drift_of(seen[m], shown.get(m) or max(shown.values()))


def _by_sitting(m: Measurement) -> list[Seen]:
    series, found = m.timing.selection.series, []
    for sitting in m.log.sittings:
        if (own := np.isin(series.rounds, sitting.rounds)).any():
            at_s = datetime.fromisoformat(sitting.attempt.started).timestamp() + sitting.attempt.wall_s / 2
            found.append(Seen(at_s, *(float(np.asarray(each)[own].sum()) for each in (series.seconds, series.amounts))))
    return found
