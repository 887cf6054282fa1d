"""Which arm is fastest at each workload. Only audited comparisons decide it."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

from fairstep.analysis.measurements import Measurement
from fairstep.audit.results import Claim, Results
from fairstep.report.lookup import Lookup
from fairstep.report.text.names import Names
from fairstep.stats.intervals import Estimate


def _rate(m: Measurement) -> float:
    return m.timing.items_per_s.value


def rival(claim: Claim, side: Measurement) -> Measurement:
    baseline, candidate = claim.comparison.sides
    return baseline if side is candidate else candidate


def lead(claim: Claim, side: Measurement) -> tuple[Estimate, str]:
    """The speedup and the verdict, with `side` as the candidate."""
    if side is claim.comparison.candidate:
        return claim.comparison.speedup, claim.verdict
    opposite: dict[str, str] = {"faster": "slower", "slower": "faster"}
    return claim.comparison.speedup.inverse(), opposite.get(claim.verdict, claim.verdict)


@dataclass(frozen=True)
class Standing:
    """One workload, on all the hosts that ran it."""

    title: str
    arms: list[Measurement]
    claims: list[Claim]

    @cached_property
    def _fair(self) -> dict[Measurement, dict[Measurement, Claim]]:
        found: dict[Measurement, dict[Measurement, Claim]] = {}
        for claim in (claim for claim in self.claims if claim.verdict != "unfair"):
            for side in claim.comparison.sides:
                found.setdefault(side, {})[rival(claim, side)] = claim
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
        return sorted(most, key=_rate, reverse=True)

    @cached_property
    def leader(self) -> Measurement | None:
        """A paired ratio can contradict the two means, and is then the better evidence."""
        unbeaten = (m for m in self.contenders if all(lead(c, m)[1] != "slower" for c in self._fair[m].values()))
        return next(unbeaten, next(iter(self.contenders), None))

    @property
    def deciding(self) -> Claim | None:
        """The leader's comparison with the fastest arm that it has met."""
        return self._fair[self.leader][max(self._fair[self.leader], key=_rate)] if self.leader else None

    @cached_property
    def level(self) -> list[Measurement]:
        """The contenders that are not shown to be slower than the leader."""
        return [m for m in self.contenders if self.leader and m is not self.leader and not self._beats(self.leader, m)]

    @property
    def winner(self) -> Measurement | None:
        return None if self.level else self.leader

    def _beats(self, leader: Measurement, other: Measurement) -> bool:
        met, others = self._fair[leader], self._fair[other]
        if other in met:
            return lead(met[other], leader)[1] == "faster"
        for third in (third for third in met if third in others):
            (ahead, verdict), (behind, other_verdict) = lead(met[third], leader), lead(others[third], other)
            apart = ahead.low and behind.high and ahead.low > behind.high
            # Two arms that are both the same as a third are not told apart by a hair between their intervals.
            if apart and (verdict, other_verdict) != ("same", "same"):
                return True
        slowest, fastest = leader.timing.items_per_s.low, other.timing.items_per_s.high
        return bool(slowest and fastest and slowest > fastest * (1 + leader.run.manifest.margin))


def standings(results: Results, lookup: Lookup, names: Names) -> list[Standing]:
    """Not of microbenchmarks, which are told by their best size."""
    groups: dict[tuple[str, str | None], list[Measurement]] = defaultdict(list)
    for m in results.measurements:
        groups[m.log.case.workload_digest, m.run.manifest.suite if names.is_repeated(m.run, m.log) else None].append(m)
    measured = {m.log.case.workload for m in results.measurements if m.ok}
    kept = [
        arms
        for arms in groups.values()
        if not any(m.is_kernel for m in arms)
        and (any(m.record.status != "skipped" for m in arms) or arms[0].log.case.workload not in measured)
    ]
    titles = [names.workload(arms[0].run, arms[0].log) for arms in kept]
    uses = Counter(titles)
    return [
        Standing(
            title if uses[title] == 1 else names.case_of(arms[0]),
            [m for m in arms if m.record.status != "skipped"],
            [claim for m in arms for claim in lookup.as_candidate[m]],
        )
        for title, arms in zip(titles, kept, strict=True)
    ]
