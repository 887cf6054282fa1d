"""Which rounds another program disturbed, or the host slept in. Only telemetry is asked, never a step's time."""

import numpy as np
from fairstep.records.blocks import joined
from collections.abc import Sequence

from fairstep.records.model import HostFacts, Sample
from fairstep.records.trial import Trial
from fairstep.stats.groups import grouped
from fairstep.stats.intervals import FEWEST_ROUNDS
from fairstep.stats.load import DISTURBED_FROM, Load

MOST_SET_ASIDE = 1 / 3
SLEPT = "slept_s"
_SHORTEST_SLEEP_S = 0.5
_BUSY_FROM = 0.03
_SHORTEST_S = 0.3  # The kernel counts in steps of 10 ms.


def slept_rounds(samples: Sequence[Sample]) -> frozenset[int]:
    return frozenset(sample.round for sample in samples if sample.counters.get(SLEPT, 0) >= _SHORTEST_SLEEP_S)


def counts_waits(arms: Sequence[Sequence[Trial]]) -> bool:
    """Whether the kernel's count of waits is there for every timed block."""
    queued_s = joined(trial.blocks_of("timed").queued_s for trials in arms for trial in trials)
    return bool(len(queued_s)) and not np.isnan(queued_s).any()


def busy_rounds(samples: Sequence[Sample], arms: Sequence[Sequence[Trial]], host: HostFacts) -> frozenset[int]:
    """Those in which other programs ran at all. In any other, a wait for a core is an arm's own doing."""
    load = Load.of(host, (trial for trials in arms for trial in trials))
    by_round = grouped(samples, lambda sample: sample.round)
    return frozenset(
        number
        for number, own in by_round.items()
        if sum(map(load.taken_s, own)) >= _BUSY_FROM * sum(sample.span_s for sample in own)
    )


def disturbed_rounds(samples: Sequence[Sample], arms: Sequence[Sequence[Trial]], host: HostFacts) -> frozenset[int]:
    """Those to set aside. None if too few would be left: then the host was simply busy, and the audit says so."""
    load = Load.of(host, (trial for trials in arms for trial in trials))
    slept = slept_rounds(samples)
    if counts_waits(arms):  # Then each turn is judged by itself.
        return slept if len({sample.round for sample in samples} - slept) >= FEWEST_ROUNDS else frozenset()
    by_round = grouped((sample for sample in samples if sample.round not in slept), lambda sample: sample.round)
    found = frozenset(
        number
        for number, own in by_round.items()
        if (span_s := sum(sample.span_s for sample in own)) >= _SHORTEST_S
        and sum(map(load.taken_s, own)) >= DISTURBED_FROM * span_s
    )
    few = len(found) <= MOST_SET_ASIDE * len(by_round) and len(by_round) - len(found) >= FEWEST_ROUNDS
    return (found if few else frozenset()) | (slept if len(by_round) >= FEWEST_ROUNDS else frozenset())
