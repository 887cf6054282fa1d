"""Which arm is fastest at each workload. Only audited comparisons decide it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement, rate_of
from fairstep.records.run import CaseLog, Run
from fairstep.stats.groups import grouped
from fairstep.stats.intervals import Estimate
from fairstep.stats.verdicts import Verdict, verdict_of

_OPPOSITE: dict[Verdict, Verdict] = {"faster": "slower", "slower": "faster"}


@dataclass(frozen=True)
class Standing:
    """One workload, on all the hosts that ran it."""

    first: Measurement
    """It names the workload, even if every arm was skipped."""
    arms: list[Measurement]
    verdicts: dict[Comparison, Verdict]
    unfit: list[Measurement]
    """The arms that were skipped because they ran out of memory."""

    def _lead(self, comparison: Comparison, side: Measurement) -> tuple[Estimate, Verdict]:
        """The speedup and the verdict, with `side` as the candidate."""
        verdict = self.verdicts[comparison]
        if side is comparison.candidate:
            return comparison.speedup, verdict
        return comparison.speedup.inverse(), _OPPOSITE.get(verdict, verdict)

    @cached_property
    def _fair(self) -> dict[Measurement, dict[Measurement, Comparison]]:
        found: dict[Measurement, dict[Measurement, Comparison]] = {}
        for comparison in (comparison for comparison, verdict in self.verdicts.items() if verdict != "unfair"):
            for side in comparison.sides:
                found.setdefault(side, {})[comparison.rival_of(side)] = comparison
        return found

    @cached_property
    def contenders(self) -> list[Measurement]:
        """The most arms that fair comparisons join, fastest first.

        An arm that trains wrongly on every host compares fairly with itself, and must not be ranked with the others.
        """
        joined: list[list[Measurement]] = []
        seen: set[Measurement] = set()
        for start in (m for m in self._fair if m not in seen):
            joined.append(group := [start])
            seen.add(start)
            for m in group:
                group += (new := [other for other in self._fair[m] if other not in seen])
                seen.update(new)
        most = max(joined, key=len) if joined else []
        return sorted(most, key=rate_of, reverse=True)

    @cached_property
    def leader(self) -> Measurement | None:
        """A paired ratio can contradict the two means, and is then the better evidence."""
        unbeaten = (m for m in self.contenders if all(self._lead(c, m)[1] != "slower" for c in self._fair[m].values()))
        return next(unbeaten, next(iter(self.contenders), None))

    @property
    def deciding(self) -> Comparison | None:
        """The leader's comparison with the fastest arm that it has met."""
        return self._fair[self.leader][max(self._fair[self.leader], key=rate_of)] if self.leader else None

    @cached_property
    def level(self) -> list[Measurement]:
        """The contenders that are not shown to be slower than the leader."""
        return [m for m in self.contenders if self.leader and m is not self.leader and not self._beats(self.leader, m)]

    @property
    def winner(self) -> Measurement | None:
        return None if self.level else self.leader

    @property
    def top(self) -> list[Measurement]:
        return [self.leader, *self.level] if self.leader else []

    @property
    def failed(self) -> list[Measurement]:
        return [m for m in self.arms if not m.ok] + self.unfit

    @cached_property
    def root(self) -> Measurement:
        """The contender that the others are variants of."""
        pairs = [one for one in self.verdicts if one.is_asked and one.baseline in self.contenders]
        candidates = {one.candidate for one in pairs}
        return next((one.baseline for one in pairs if one.baseline not in candidates), self.contenders[-1])

    @cached_property
    def focus(self) -> Comparison:
        """The fair comparison that tells most of the fastest. Only for a standing that has a leader."""
        assert self.leader
        assert self.deciding
        own = [one for one in self.verdicts if one.baseline in self.top and one.candidate in self.contenders]
        if len(self.top) == len(self.contenders):
            return next((one for one in own if self.verdicts[one] == "inconclusive"), self.deciding)
        if self.deciding.is_across and self.winner:  # That is what such a suite asks about.
            return self.deciding
        behind = (one for one in own if self.verdicts[one] == "slower")
        closest = max(behind, key=lambda one: rate_of(one.candidate), default=self.deciding)
        return next(filter(None, map(self.win_of, self.top)), closest)

    @property
    def is_tie(self) -> bool:
        """Whether all that are level with the leader are shown to be as fast, and not merely too close to tell."""
        leader = self.leader
        return bool(leader and self.level and all(self._direct(leader, m) == "same" for m in self.level))

    def fastest(self, unsound: Collection[Measurement]) -> Measurement | None:
        """The leader, or the one arm that ran. None if its time cannot be trusted."""
        m = self.leader if self.verdicts else next((m for m in self.arms if m.ok), None)
        return None if m in unsound else m

    def win_of(self, m: Measurement) -> Comparison | None:
        """Its clear win as a candidate, over the fastest baseline that it has beaten."""
        own = (one for one in self._fair.get(m, {}).values() if one.candidate is m and self.verdicts[one] == "faster")
        return max(own, key=lambda one: rate_of(one.baseline), default=None)

    def _direct(self, leader: Measurement, other: Measurement) -> Verdict | None:
        """Two contenders of one case took turns with each other too, whether or not the suite compares them."""
        if met := self._fair[leader].get(other):
            return self._lead(met, leader)[1]
        match = Comparison(other, leader)
        return verdict_of(match.speedup, match.margin, fair=True) if match.paired else None

    def _beats(self, leader: Measurement, other: Measurement) -> bool:
        if verdict := self._direct(leader, other):
            return verdict == "faster"
        met, others = self._fair[leader], self._fair[other]
        for third in (third for third in met if third in others):
            (ahead, verdict), (behind, other_verdict) = self._lead(met[third], leader), self._lead(others[third], other)
            apart = ahead.low and behind.high and ahead.low > behind.high
            # Two arms that are both the same as a third are not told apart by a hair between their intervals.
            if apart and (verdict, other_verdict) != ("same", "same"):
                return True
        slowest, fastest = leader.timing.items_per_s.low, other.timing.items_per_s.high
        return bool(slowest and fastest and slowest > fastest * (1 + leader.run.manifest.margin))


def standings(
    measurements: Sequence[Measurement],
    verdicts: Mapping[Comparison, Verdict],
    is_repeated: Callable[[Run, CaseLog], bool],
) -> list[Standing]:
    """Not of microbenchmarks, which are told by their best size. A case that `is_repeated` is ranked suite by suite."""

    def aim(m: Measurement) -> object:
        return m.log.target and m.log.target.aim

    def workload(m: Measurement) -> tuple[object, ...]:
        return m.log.case.workload_digest, m.run.manifest.suite if is_repeated(m.run, m.log) else None, aim(m)

    measured = {m.log.case.workload for m in measurements if m.ok}
    as_candidate = grouped(verdicts, lambda comparison: comparison.candidate)
    found = []
    for arms in grouped(measurements, workload).values():
        tried = [m for m in arms if m.record.status != "skipped" and not m.arm.is_for_a_tuning]
        if len(tried) == 1:  # A tuned arm that has no rival stands beside its starting settings.
            tried += (
                m
                for m in tried[0].fellows
                if m.arm.tuned and m.arm.tuned.role == "start" and m.arm.original == tried[0].arm.name
            )
        unfit = [m for m in arms if m.record.status == "skipped" and m.record.traceback and not m.arm.is_added]
        is_told = tried or unfit or arms[0].log.case.workload not in measured
        if is_told and all(m.capabilities.has_model for m in arms if m.ok):
            own = {one: verdicts[one] for m in arms for one in as_candidate[m] if aim(one.baseline) == aim(m)}
            own = {one: own[one] for one in own if all(m in tried or not m.arm.is_for_a_tuning for m in one.sides)}
            found.append(Standing(arms[0], tried, own, unfit))
    return found


def best_win(verdicts: Mapping[Comparison, Verdict]) -> Comparison | None:
    """Of comparisons with one baseline, that whose candidate is clearly faster, and by the most."""
    wins = (one for one, verdict in verdicts.items() if verdict == "faster")
    return max(wins, key=lambda comparison: comparison.speedup.value, default=None)
