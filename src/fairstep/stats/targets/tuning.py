"""Which arms differ only in what a target tunes, and which of those did best on the tuning seeds."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence

from fairstep.records.model import Arm, Target
from fairstep.stats.groups import grouped
from fairstep.stats.targets.arrivals import Arrival


def families(arms: Iterable[Arm], target: Target) -> list[list[Arm]]:
    """One arm of each is measured. An arm that is not tuned is a family by itself."""

    def untuned(arm: Arm) -> object:
        places = arm.grid.places if arm.grid else {}
        return arm.entry, *(place for axis, place in places.items() if axis not in target.tuned)

    return list(grouped((arm for arm in arms if not arm.added_for), untuned).values())


def best_of(tried: Mapping[str, Sequence[Arrival]]) -> str | None:
    """That with the fewest misses, and then the fewest steps. If all always miss, it is the one that came closest."""

    def rank(name: str) -> tuple[float, ...]:
        arrivals = tried[name]
        steps = [crossing.between for one in arrivals if (crossing := one.crossing()).reached]
        bests = (math.inf if one.best is None else one.target.sign * one.best for one in arrivals)
        failures = sum(one.fate in ("diverged", "crashed") for one in arrivals)
        return -len(steps), statistics.fmean(steps or [math.inf]), failures, statistics.median(bests)

    return min((name for name in tried if tried[name]), key=rank, default=None)
