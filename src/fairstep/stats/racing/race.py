"""Which settings a search tries next, and which it picks, from what it has seen so far."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from fairstep.records.model import Axis, Places, Tried, changed
from fairstep.stats.racing.ranking import Ranking

NEGLIGIBLE = 0.01
"""A setting that gains less is not worth having, and a rival that cannot gain more is not worth another heat."""
_DOUBTFUL_IF_LISTED, _DOUBTFUL_IF_AUTO = 0.025, 0.08
"""Up to these, a gain that may be chance counts as none. A setting that nobody asked for has more to prove."""
_ERRORS = 2.0
_MOST_HEATS = 6
_EFFECT, _INTERACTION = 0.4, 0.04
"""The deviations that are assumed of what a setting is worth, and of how that depends on the others."""


def reference_for(places: Places, axes: Sequence[Axis]) -> Places:
    """The settings whose losses these must have."""
    return tuple(place if axis.may_change_training else 0 for place, axis in zip(places, axes, strict=True))


def listed(axes: Sequence[Axis], options: Sequence[Sequence[int]]) -> Iterator[Places]:
    """Every combination that the suite lists. `options` has each axis's places but for the first."""
    each = (
        [0] if axis.is_auto else [*[0] * axis.lists_start, *own] or [0] for axis, own in zip(axes, options, strict=True)
    )
    return itertools.product(*each)


class Race:
    def __init__(
        self,
        axes: Sequence[Axis],
        options: Sequence[Sequence[int]],
        tried: Sequence[Tried],
        ranking: Ranking,
        charges: Mapping[Places, float],
    ) -> None:
        """`options` has the places that each axis may take, and `charges` what is added to a candidate's `log_s`."""
        self._axes, self._options, self._ranking = axes, options, ranking
        self._start = (0,) * len(axes)
        self._tried = {one.places for one in tried}
        self._failures = Counter(value for one in tried if one.fate != "ran" for value in enumerate(one.places))
        self._names = {one.places: one.name for one in tried if one.fate == "ran" and one.name in ranking.log_s}
        self._cost = {places: ranking.log_s[name] + charges.get(places, 0) for places, name in self._names.items()}
        self.leader = min(self._cost, key=self._cost.__getitem__, default=None)

    @cached_property
    def pick(self) -> Places:
        """The leader, without the settings that were not seen to matter."""
        if (leader := self.leader) is None:
            return self._start

        def is_as_good(places: Places) -> bool:
            gap, error = self._behind(places)
            is_auto = all(axis.is_auto for axis, own, its in zip(self._axes, places, leader, strict=True) if own != its)
            return gap < max(NEGLIGIBLE, min(_ERRORS * error, _DOUBTFUL_IF_AUTO if is_auto else _DOUBTFUL_IF_LISTED))

        simpler = filter(is_as_good, (places for places in self._cost if _is_part_of(places, leader)))
        return min(simpler, key=lambda places: (sum(map(bool, places)), self._cost[places]))

    def unseen(self, is_open: Callable[[Places], bool]) -> list[Places]:
        """As few combinations as it takes to try each value once."""
        seen = {pair for places in self._tried for pair in enumerate(places)}
        singles = [
            changed(self._start, number, place)
            for number, axis in enumerate(self._axes)
            for place in self._options[number]
            if axis.is_auto
        ]
        pool, found = list(filter(is_open, self._new([*self.rest(), *singles]))), []
        while pool and not seen.issuperset(enumerate(best := max(pool, key=lambda one: len({*enumerate(one)} - seen)))):
            found.append(best)
            seen |= {*enumerate(best)}
        return found

    def rest(self) -> list[Places]:
        """The listed combinations that have not been tried, the most promising first."""
        ran = {value for places in self._cost for value in enumerate(places)}

        def rank(places: Places) -> tuple[int, float]:
            return sum(self._failures[value] for value in {*enumerate(places)} - ran), self._predicted(places)

        return sorted(self._new(listed(self._axes, self._options)), key=rank)

    def combined(self) -> list[Places]:
        """Each axis at the value that has done best, unless that has been tried."""
        if self.leader is None:
            return []
        best = []
        for number, axis in enumerate(self._axes):
            known = [place for own, place in self._effects if own == number]
            effects = {place: self._effects[number, place] for place in known}
            effects |= {0: -NEGLIGIBLE} if axis.lists_start or 0 in self._options[number] else {}
            best.append(min(effects, key=effects.__getitem__, default=0))
        return self._new([tuple(best)])

    def unchecked(self) -> list[Places]:
        """The settings against which the pick's losses are checked, unless they have been tried."""
        return self._new([reference_for(self.pick, self._axes)])

    def simpler(self) -> list[Places]:
        """The pick without each of its settings."""
        return self._new(changed(self.pick, number, 0) for number, place in enumerate(self.pick) if place)

    def neighbours(self) -> list[Places]:
        """The pick with one setting changed to a value that has run, and was not clearly worse."""
        near = self._new(changed(self.pick, *option) for option in self._effects)
        here = self._row(self.pick)

        def hope(places: Places) -> float:
            change = self._row(places) - here
            return float(change @ self._fit[0] - _ERRORS * math.sqrt(change @ self._fit[1] @ change))

        return sorted((places for places in near if hope(places) < -NEGLIGIBLE), key=self._predicted)

    def rivals(self) -> list[Places]:
        """Those that may yet turn out to be faster than the leader, or as fast with fewer settings."""
        if (leader := self.leader) is None:
            return []

        def is_open(places: Places) -> bool:
            gap, error = self._behind(places)
            if min(self._ranking.heats[self._names[one]] for one in (places, leader)) >= _MOST_HEATS:
                return False
            if _is_part_of(places, leader) and abs(gap - NEGLIGIBLE) < _ERRORS * error:
                return True
            return gap - _ERRORS * error < -NEGLIGIBLE

        found = (places for places in self._cost if places != leader and is_open(places))
        return sorted(found, key=lambda places: self._behind(places)[0] - self._behind(places)[1])

    def _behind(self, places: Places) -> tuple[float, float]:
        """By how much it trails the leader, and the standard error of that."""
        assert self.leader is not None
        error = self._ranking.error(self._names[places], self._names[self.leader])
        return self._cost[places] - self._cost[self.leader], error

    def _new(self, candidates: Iterable[Places]) -> list[Places]:
        return [places for places in dict.fromkeys(candidates) if places not in self._tried]

    @cached_property
    def _columns(self) -> dict[tuple[int, int], int]:
        """For each value that has run, by its axis and its place. Column 0 is the level of the start."""
        values = sorted({(number, place) for places in self._cost for number, place in enumerate(places) if place})
        return {value: column for column, value in enumerate(values, 1)}

    @cached_property
    def _effects(self) -> dict[tuple[int, int], float]:
        return {value: float(self._fit[0][column]) for value, column in self._columns.items()}

    @cached_property
    def _fit(self) -> tuple[np.typing.NDArray[np.float64], np.typing.NDArray[np.float64]]:
        """What each value is worth if their worths add up, and the covariance of that. It only orders the queue."""
        design = np.array([self._row(places) for places in self._cost])
        weights = np.array([1 / (self._behind(places)[1] ** 2 + _INTERACTION**2) for places in self._cost])
        covariance = np.linalg.inv(design.T * weights @ design + np.diag([0.0] + [_EFFECT**-2] * len(self._columns)))
        return covariance @ (design.T * weights @ np.array(list(self._cost.values()))), covariance

    def _row(self, places: Places) -> np.typing.NDArray[np.float64]:
        row = np.zeros(1 + len(self._columns))
        row[[0, *(self._columns[value] for value in enumerate(places) if value in self._columns)]] = 1
        return row

    def _predicted(self, places: Places) -> float:
        return sum(self._effects.get(value, 0.0) for value in enumerate(places))


def _is_part_of(places: Places, whole: Places) -> bool:
    return all(place in (0, other) for place, other in zip(places, whole, strict=True))
