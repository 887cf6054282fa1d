"""Which rounds the host slept in, and where waits were not counted, which ones another program disturbed."""

from collections.abc import Sequence

import numpy as np

from fairstep.records.blocks import joined
from fairstep.records.model import HostFacts, Sample
from fairstep.records.trial import Trial
from fairstep.stats.busy.load import DISTURBED_FROM, Load
from fairstep.stats.groups import grouped
from fairstep.stats.intervals import FEWEST_ROUNDS

MOST_SET_ASIDE = 1 / 3
SLEPT = "slept_s"
_SHORTEST_SLEEP_S = 0.5
_SHORTEST_S = 0.3  # The kernel counts in steps of 10 ms.
_MOST_UNCOUNTED = 0.1

Arms = Sequence[Sequence[Trial]]


def slept_rounds(samples: Sequence[Sample]) -> frozenset[int]:
    return frozenset(sample.round for sample in samples if sample.counters.get(SLEPT, 0) >= _SHORTEST_SLEEP_S)


def counts_waits(arms: Arms) -> bool:
    """Whether nearly all timed blocks of every arm have the kernel's count of their wait for a core."""
    columns = [joined(trial.blocks_of("timed").queued_s for trial in trials) for trials in arms]
    shares = [np.isnan(column).mean() for column in columns if len(column)]
    return bool(shares) and max(shares) <= _MOST_UNCOUNTED


def disturbed_rounds(samples: Sequence[Sample], arms: Arms, host: HostFacts) -> frozenset[int]:
    """Those to set aside whole. None if too few would be left: then the host was simply busy."""
    load = Load.of(host, (trial for trials in arms for trial in trials))
    slept = slept_rounds(samples)
    by_round = grouped((sample for sample in samples if sample.round not in slept), lambda sample: sample.round)
    found = frozenset(
        number
        for number, own in by_round.items()
        if (span_s := sum(sample.span_s for sample in own)) >= _SHORTEST_S
        and sum(map(load.taken_s, own)) >= DISTURBED_FROM * span_s
    )
    few = len(found) <= MOST_SET_ASIDE * len(by_round) and len(by_round) - len(found) >= FEWEST_ROUNDS
    aside = found if few and not counts_waits(arms) else frozenset()
    return aside | (slept if len(by_round) >= FEWEST_ROUNDS else frozenset())
