"""Which arm is the first to reach a workload's target. Only audited comparisons decide which arms are in the race."""

from dataclasses import dataclass, replace
from functools import cached_property

from fairstep.analysis.answers.standings import Standing
from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement, rank_of
from fairstep.records.model import Target
from fairstep.stats.verdicts import Verdict, verdict_of


@dataclass(frozen=True)
class Finish:
    standing: Standing
    target: Target
    verdicts: dict[Comparison, Verdict]
    """On the time to the target."""

    @cached_property
    def arms(self) -> list[Measurement]:
        """Those that have trained to it, the first to arrive first."""
        return sorted((m for m in self.standing.arms if m.to_target), key=rank_of)

    @cached_property
    def contenders(self) -> list[Measurement]:
        return sorted(replace(self.standing, verdicts=self.verdicts).contenders, key=rank_of)

    @property
    def leader(self) -> Measurement | None:
        """None unless some contender reached it from most of its seeds."""
        return next((m for m in self.contenders if m.to_target and m.to_target.steps.value is not None), None)

    @cached_property
    def level(self) -> dict[Comparison, Verdict]:
        """The leader against each contender that is not shown to be later, the closest first."""
        matches = (Comparison(m, self.leader) for m in self.contenders if self.leader and m is not self.leader)
        verdicts = {
            one: verdict_of(one.race.speedup.unbounded, one.margin, fair=True) if one.race else "inconclusive"
            for one in matches
        }
        return {one: verdict for one, verdict in verdicts.items() if verdict != "faster"}

    def is_unfair_for(self, m: Measurement) -> bool:
        return any(verdict == "unfair" and m in one.sides for one, verdict in self.verdicts.items())

    @property
    def focus(self) -> Comparison:
        """The leader's fair comparison with the best arm that it has met."""
        own = (one for one, verdict in self.verdicts.items() if verdict != "unfair" and self.leader in one.sides)
        return min(own, key=lambda one: max(map(rank_of, one.sides)))


def finish_of(standing: Standing, verdicts: dict[Comparison, Verdict]) -> Finish | None:
    """None unless it has a target, and some arm has been timed."""
    target = next((m.log.target for m in standing.arms if m.ok), None)
    own = {one: verdicts[one] for one in standing.verdicts if one in verdicts}
    return Finish(standing, target, own) if target else None
