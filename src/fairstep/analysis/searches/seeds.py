"""A case's trainings to its target, by arm, and what its tuning chose."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from fairstep.records.model import Arm, Target
from fairstep.records.run import CaseLog
from fairstep.stats.groups import grouped
from fairstep.stats.targets.arrivals import Arrival, arrivals_in
from fairstep.stats.targets.tuning import best_of, families


@dataclass(frozen=True)
class Tuning:
    """Of arms that differ only in what the target tunes."""

    target: Target
    arms: list[Arm]
    tried: dict[str, list[Arrival]]
    """By arm, from the tuning seeds."""
    chosen: Arm

    @property
    def axes(self) -> list[str]:
        return [axis for axis in self.target.tuned if len({self.setting(arm, axis) for arm in self.arms}) > 1]

    @property
    def tries(self) -> int:
        return sum(any(one.fate != "crashed" for one in own) for own in self.tried.values())

    @staticmethod
    def setting(arm: Arm, axis: str) -> str | None:
        return arm.grid.settings.get(axis) if arm.grid else None


@dataclass(frozen=True)
class Trainings:
    measured: dict[str, list[Arrival]]
    """By arm."""
    seeds: int
    """How many of those each arm was to have."""
    tunings: dict[str, Tuning]
    """By each of their arms."""


_known: WeakKeyDictionary[CaseLog, Trainings] = WeakKeyDictionary()


def trainings_of(log: CaseLog) -> Trainings:
    if log not in _known:
        seeds = sum(not seed.case.training.is_tuning for seed in log.trainings if seed.case.training)
        _known[log] = Trainings(_arrivals(log, is_tuning=False), seeds, _tunings(log, log.target) if log.target else {})
    return _known[log]


def _tunings(log: CaseLog, target: Target) -> dict[str, Tuning]:
    tried = _arrivals(log, is_tuning=True)
    timed = [one.name for one in (log.attempt.arms if log.attempt else []) if one.status != "skipped"]
    tunings: dict[str, Tuning] = {}
    for arms in families(log.case.arms, target):
        if len(arms) > 1:
            own = {arm.name: tried[arm.name] for arm in arms}
            chosen = next((name for name in timed if name in own), None) or best_of(own) or arms[0].name
            tunings |= dict.fromkeys(own, Tuning(target, arms, own, next(a for a in arms if a.name == chosen)))
    return tunings


def _arrivals(log: CaseLog, is_tuning: bool) -> dict[str, list[Arrival]]:
    found = []
    for seed in log.trainings:
        if (training := seed.case.training) and training.is_tuning == is_tuning:
            found += arrivals_in((trial for one in (*seed.earlier, seed) for trial in one.trials), training.target)
    return grouped(found, lambda arrival: arrival.arm)
