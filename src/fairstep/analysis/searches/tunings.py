"""What became of an arm's `tune`: what the search tried, and how its pick then did on fresh trials."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.records.model import Attempt, Axis, Places, Searched, Tried, changed
from fairstep.records.run import CaseLog
from fairstep.stats.groups import grouped
from fairstep.stats.racing.ranking import Ranking, readings_of


class Candidate(NamedTuple):
    tried: Tried
    items_per_s: float | None
    """As the search read it, which is rough. The best of such readings flatters itself."""
    peak_bytes: int | None
    """On its GPU, if it has one."""
    heats: int


class Fit(NamedTuple):
    """How far a parameter such as the batch size could be raised."""

    axis: Axis
    value: int
    largest: Candidate
    beyond: tuple[int, Candidate] | None
    """The next value, if that was tried and did not run."""


@dataclass(eq=False)
class Search:
    chosen: Measurement
    added: list[Measurement]
    """The arms that it was measured against."""
    log: CaseLog
    attempt: Attempt
    searched: Searched

    @property
    def axes(self) -> list[Axis]:
        assert self.chosen.arm.tune
        return self.chosen.arm.tune.axes

    @property
    def places(self) -> Places:
        assert self.chosen.arm.tuned
        return self.chosen.arm.tuned.places

    @property
    def changed(self) -> list[int]:
        """The axes on which it chose another value than the starting one."""
        return [number for number, place in enumerate(self.places) if place]

    @property
    def had_a_rival(self) -> bool:
        """Whether any but the starting settings were timed."""
        return any(one.heats for one in self.candidates[1:])

    @property
    def start(self) -> Measurement | None:
        """None if the starting settings did not run in the search."""
        return self._added_at((0,) * len(self.places)) if self.changed else self.chosen

    @property
    def gain(self) -> Comparison | None:
        """None if nothing was changed, or a side did not run."""
        return self._against(self.start)

    def worth(self, axis: int) -> Comparison | None:
        """Of the chosen settings against the same without this one."""
        return self._against(self._added_at(changed(self.places, axis, 0)))

    def settings(self, places: Places) -> dict[str, Any]:
        """As an arm would state them. Of `auto`, only what differs from the start."""
        found: dict[str, Any] = {}
        for number, (axis, place) in enumerate(zip(self.axes, places, strict=True)):
            if place or not axis.is_auto:
                value = self.value(number, place)
                found[axis.key] = found.get(axis.key, {}) | {axis.inner: value} if axis.inner else value
        return found

    def value(self, axis: int, place: int) -> Any:
        """A number of threads that was left to the machine is the one that it came to."""
        value = self.axes[axis].values[place]
        if value is None and self.axes[axis].key == "threads":
            own = (trial for trial in self.log.trials if trial.opened.arm == self.searched.tried[0].name)
            return next((trial.blocks[-1].threads for trial in own if len(trial.blocks)), None)
        return value

    @cached_property
    def candidates(self) -> list[Candidate]:
        """In the order in which they were tried."""
        ranking = Ranking(readings_of(self.log.trials, self.searched.apart))
        closed = grouped((trial for trial in self.log.trials if trial.finished), lambda trial: trial.opened.arm)
        found = []
        for tried in self.searched.tried:
            ends = (trial.closed for trial in closed[tried.name] if trial.closed)
            peak = max((end.device_peak_bytes or end.peak_memory_bytes or 0 for end in ends), default=0)
            log_s = None if tried.fate == "other_losses" else ranking.log_s.get(tried.name)
            rate = None if log_s is None else math.exp(-log_s)
            found.append(Candidate(tried, rate, peak or None, ranking.heats[tried.name]))
        return found

    @cached_property
    def fits(self) -> list[Fit]:
        """For each parameter that is a batch size by its name, was doubled, or made a candidate run out of memory."""
        found = []
        for number, axis in enumerate(self.axes):
            # Another setting may change what fits, so only those that are otherwise as chosen count.
            alike = (
                one for one in self.candidates if changed(one.tried.places, number, self.places[number]) == self.places
            )
            sized = [(axis.values[one.tried.places[number]], one) for one in alike]
            sizes = [(int(str(value)), one) for value, one in sized if str(value).isdecimal()]
            ran = [(size, one) for size, one in sizes if one.peak_bytes]
            if axis.key != "params" or not ran:
                continue
            value, largest = max(ran, key=lambda pair: pair[0])
            beyond = min((pair for pair in sizes if pair[0] > value), key=lambda pair: pair[0], default=None)
            if (
                "batch" in axis.name.lower()
                or axis.doubles_from
                or (beyond and beyond[1].tried.fate == "out_of_memory")
            ):
                found.append(Fit(axis, value, largest, beyond))
        return found

    def _added_at(self, places: Places) -> Measurement | None:
        return next((m for m in self.added if m.arm.tuned and m.arm.tuned.places == places), None)

    def _against(self, other: Measurement | None) -> Comparison | None:
        if other is None or other is self.chosen or not (other.ok and self.chosen.ok):
            return None
        return Comparison(other, self.chosen, is_asked=other is self.start)


def searches_of(measurements: Iterable[Measurement]) -> dict[Measurement, Search]:
    """By the arm that has the chosen settings."""
    found = {}
    for (log, name), arms in grouped(
        (m for m in measurements if m.arm.tuned), lambda m: (m.log, m.arm.original)
    ).items():
        chosen = next((m for m in arms if not m.arm.is_for_a_tuning), None)
        own = next((one for one in log.searches if [arm.name for arm in one.case.arms] == [name]), None)
        if not (chosen and own and own.attempt and own.case.arms[0].tune == chosen.arm.tune):
            continue
        if searched := own.attempt.method.search:
            found[chosen] = Search(chosen, [m for m in arms if m is not chosen], own, own.attempt, searched)
    return found


def comparisons_of(searches: dict[Measurement, Search], chosen: Sequence[Comparison]) -> list[Comparison]:
    """Each gain, what each setting is worth, and each of the `chosen` comparisons as it was before tuning."""
    found = [one for search in searches.values() for one in (search.gain, *map(search.worth, search.changed))]
    return list(dict.fromkeys(filter(None, [*found, *(before_tuning(one, searches) for one in chosen)])))


def before_tuning(comparison: Comparison, searches: dict[Measurement, Search]) -> Comparison | None:
    """None if tuning changed neither side, or one did not run as it began."""
    baseline, candidate = (searches[side].start if side in searches else side for side in comparison.sides)
    if comparison.has_a_side_for_a_tuning or not (baseline and baseline.ok and candidate and candidate.ok):
        return None
    return None if (baseline, candidate) == comparison.sides else Comparison(baseline, candidate, is_asked=False)
