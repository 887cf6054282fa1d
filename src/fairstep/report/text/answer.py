"""The answer for one workload: who is faster and by how much, what was compared, why, and what to do next."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from fairstep.analysis.answers.breakdown import steps_are_alike
from fairstep.analysis.answers.quality import shortfall, shown_metrics
from fairstep.analysis.answers.standings import Standing, best_win
from fairstep.analysis.measurements import Measurement
from fairstep.audit.results import Claim, Finding, Results
from fairstep.report.formats import (
    capitalised,
    change,
    duration,
    figure,
    isolated,
    listing,
    metric,
    rough_time,
    step_time,
)
from fairstep.report.lookup import Lookup
from fairstep.report.text import headlines
from fairstep.report.text.advice import advice_on, not_for_speed_alone, to_narrow, unknown_quality
from fairstep.report.text.cautions import Cautions
from fairstep.report.text.differences import choices, differences, is_of_commits
from fairstep.report.text.names import Names, timed_thing, version_of
from fairstep.report.text.projected import amount_of, counts_items
from fairstep.report.text.provisos import further_changes, learned_less, proviso
from fairstep.report.text.reasons import largest_part, why
from fairstep.report.text.recipes import lines_to_copy

_MOST_REASONS, _MOST_PAIRS = 2, 4
_BROKEN_BASELINE = "It is the earlier code that fails, and not yours. For a comparison, set `source` to code that runs."
WHY, WHERE, NEXT = "Why", "Where the time goes", "What to do next"


@dataclass(frozen=True)
class Statement:
    verdict: str
    headline: str
    details: list[str] = field(default_factory=list)
    compared: str | None = None
    why: tuple[str, str] | None = None
    """A heading, and its sentence."""
    advice: str | None = None
    code: str = ""
    """Lines to copy, which follow the advice."""
    times: str | None = None
    """Both absolute times, for a reader who does not have the table in view."""
    told: list[Finding] = field(default_factory=list)
    """The findings that it has given, which need no caution."""

    @property
    def paragraph(self) -> str:
        return " ".join(filter(None, [self.times, *self.details]))

    @property
    def explanations(self) -> list[tuple[str, str]]:
        """Each under its heading."""
        parts = [("What was compared", self.compared), self.why or ("", None), (NEXT, self.advice)]
        return [(heading, text) for heading, text in parts if text]


class Wording:
    def __init__(self, results: Results, longest_name: int | None = None) -> None:
        self.results, self.lookup, self.names = results, Lookup(results), Names(results, longest_name)

    @cached_property
    def cautions(self) -> Cautions:
        return Cautions(self.results, self.names)

    def of_standing(self, standing: Standing) -> Statement:
        failed = [m for m in standing.arms if not m.ok] + standing.unfit
        if standing.deciding:
            said = self._ranking(standing)
        elif standing.verdicts:
            said = self.of_claim(self.lookup.claims[next(iter(standing.verdicts))])
        elif failed:
            return self._failure(standing, failed)
        elif standing.arms:
            return self._alone(standing.arms[0])
        else:
            return Statement("skipped", "Nothing was measured, because no variant could run on this machine.")
        return replace(said, compared=self._compared(standing))

    def of_claim(self, claim: Claim) -> Statement:
        comparison, headline = claim.comparison, headlines.of_claim(claim, self.names)
        if claim.verdict == "unfair":
            return self._objecting("unfair", headline, claim.objections)
        is_decided = claim.verdict in ("faster", "slower")
        details = further_changes(comparison, self.names)
        if claim.break_even:
            details.append(self.break_even(claim))
        details += self._quality(comparison.sides[::-1])
        waived = self.cautions.of(claim.waived)[:_MOST_REASONS]
        details += [caution.what for caution in waived]
        is_recommended = claim.verdict == "faster" and not shortfall(comparison.candidate, comparison.sides)
        return Statement(
            verdict=claim.verdict,
            headline=headline,
            details=details,
            times=None if is_decided and is_of_commits(comparison) else self._times(comparison.sides[::-1]),
            why=(WHY, why(comparison, self.names)) if is_decided else self._largest_part(comparison.sides),
            advice=advice_on(claim, self.names),
            code=lines_to_copy(comparison, self.lookup) if is_recommended else "",
            told=[finding for caution in waived for finding in caution.findings],
        )

    def best_threads(self, m: Measurement) -> str | None:
        """Of an arm to which `fewer_threads` added others."""
        added = (self.lookup.as_candidate[other] for other in m.fellows if other.arm.added_for == m.arm.name)
        fair = [c for claims in added for c in claims if c.comparison.baseline is m and c.verdict != "unfair"]
        if not fair:
            return None
        counts = sorted([m.execution.threads, *(claim.comparison.candidate.execution.threads for claim in fair)])
        tried = f"Fairstep tried {self.names.arm(m)} with {listing(list(map(str, counts)))} threads"
        if best := best_win({claim.comparison: claim.verdict for claim in fair}):
            gain = f"{change(best.speedup)} as with {m.execution.threads}"
            return f"{tried}. It did best with {best.candidate.execution.threads}, which is {gain}."
        if all(claim.verdict == "slower" for claim in fair):
            return f"{tried}. It did best with all {m.execution.threads}."
        return f"{tried}. No number was clearly faster than all {m.execution.threads}."

    def break_even(self, claim: Claim) -> str:
        assert claim.break_even
        early, late = sorted(claim.comparison.sides, key=lambda side: side.execution.startup_s)
        longer = f"{rough_time(late.execution.startup_s - early.execution.startup_s)} longer to start"
        caught_up = f"has made up for that by step {figure(claim.break_even)}"
        return f"{self.names.arm(late)} takes {longer} than {self.names.arm(early)}, and {caught_up}."

    def focus(self, standing: Standing) -> Claim:
        """The comparison that tells most of a standing's leader: its clear win, or else that with the next fastest.

        A rival on other hardware comes first, since that is what such a suite asks about.
        """
        assert standing.leader
        assert standing.deciding
        win = None if standing.deciding.is_across else self._win(standing, standing.leader)
        return win or self.lookup.claims[standing.deciding]

    def _win(self, standing: Standing, m: Measurement) -> Claim | None:
        own = standing.as_candidate(m)
        return self.lookup.claims[own] if own and standing.verdicts[own] == "faster" else None

    def _ranking(self, standing: Standing) -> Statement:
        assert standing.leader
        top, focus = [standing.leader, *standing.level], self.focus(standing)
        wins = [win for m in top if (win := self._win(standing, m))]
        if not wins and 1 < len(top) < len(standing.contenders):  # The baseline is among the fastest.
            behind = (self.lookup.claims[one] for one, verdict in standing.verdicts.items() if verdict == "slower")
            focus = next((claim for claim in behind if claim.comparison.baseline in top), focus)
        elif len(top) == len(standing.contenders):
            unclear = (self.lookup.claims[one] for one, said in standing.verdicts.items() if said == "inconclusive")
            focus = next(unclear, focus)
        said = self.of_claim(focus)
        threads = list(filter(None, map(self.best_threads, standing.arms)))
        if len(standing.contenders) <= 2:
            return replace(said, details=[*said.details, *threads])
        said = replace(said, headline=headlines.of_ranking(standing, focus, wins, self.names))
        if len(top) > 1 and len(wins) == len(top) <= _MOST_PAIRS:
            said = self._among_equals(said, standing, wins)
        elif standing.winner and (lack := shortfall(standing.winner, standing.contenders)):
            if not shortfall(standing.winner, focus.comparison.sides):
                said = replace(said, headline=f"{said.headline} But {learned_less(lack, self.names)}.")
            said = replace(said, advice=not_for_speed_alone(standing.winner, self.names), code="")
        return replace(said, details=[*said.details, *threads])

    def _among_equals(self, said: Statement, standing: Standing, wins: Sequence[Claim]) -> Statement:
        """Several arms have each beaten a baseline, and none another."""
        comparisons = {win.comparison.candidate: win.comparison for win in wins}
        arms = list(dict.fromkeys([*comparisons, *(one.baseline for one in comparisons.values())]))
        sound = [m for m in comparisons if not shortfall(m, standing.contenders)]
        ways = [listing(choices(comparisons[m], m)) for m in sound if comparisons[m].both("takes_turns")]
        advice = [f"To get this speed, use {' or '.join(ways)}."] if ways and all(ways) else []
        advice += [not_for_speed_alone(m, self.names) for m in comparisons if m not in sound][:1]
        advice += list(filter(None, map(unknown_quality, comparisons.values())))[:1]
        provisos = (proviso(one, self.names) for one in comparisons.values() if one.beaten or one.unwatched)
        details, times = [*self._quality(arms), *provisos], self._times(arms)
        return replace(said, details=details, times=times, advice=" ".join(advice) or said.advice, code="", told=[])

    def _compared(self, standing: Standing) -> str:
        """An arm that Fairstep added is told of with its threads."""
        pairs = [one for one in standing.verdicts if one.is_asked] or list(standing.verdicts)
        if len(pairs) <= _MOST_PAIRS:
            return " ".join(differences(pair, self.names.arm) for pair in pairs)
        chief = self.focus(standing).comparison if standing.deciding else pairs[0]
        return f"{differences(chief, self.names.arm)} The report's later pages say how the other variants differ."

    def _times(self, arms: Sequence[Measurement]) -> str:
        if steps_are_alike(arms):
            times = [f"{step_time(m.timing.step_ms).value} for {self.names.arm(m)}" for m in arms]
            return f"A {timed_thing(arms[:1])} takes {listing(times)}."
        rates = [f"{figure(m.timing.items_per_s).value} {m.timing.unit} a second for {self.names.arm(m)}" for m in arms]
        return f"Their steps differ in size, so this compares throughput: {listing(rates)}."

    def _quality(self, arms: Sequence[Measurement]) -> list[str]:
        """A shortfall is in the headline."""
        trained = [m for m in arms if m.metrics]
        if not trained or any(shortfall(m, arms) for m in arms):
            return []
        name = next(iter(shown_metrics(trained[0])))
        steps = dict.fromkeys(f"{m.arm.train_steps or 0:,}" for m in trained)
        values = [f"{metric(m.metrics[name])} for {self.names.arm(m)}" for m in trained if name in m.metrics]
        return [f"After {listing(list(steps))} steps of training, `{isolated(name)}` is {listing(values)}."]

    def _largest_part(self, arms: Sequence[Measurement]) -> tuple[str, str] | None:
        said = largest_part(arms, self.names)
        return (WHERE, said) if said else None

    def _alone(self, m: Measurement) -> Statement:
        if m in self.results.unsound:
            headline = f"{self.names.arm(m)} failed a check, so its time cannot be trusted."
            return self._objecting("distrusted", headline, self.lookup.failures(m))
        timing, thing = m.timing, timed_thing([m])
        time = step_time(timing.step_ms)
        interval = f" (95% interval {time.interval})" if time.interval else ""
        rate = f", which is {figure(timing.items_per_s).value} {timing.unit} a second" if counts_items(m) else ""
        headline = f"A {thing} of {self.names.located(m)} takes {time.value}{interval}{rate}."
        details, advice = self._quality([m]), None
        if (projection := self.lookup.main_projection(m)) and projection.is_too_rough:
            details.append(f"That is too rough to say how long {amount_of(projection, in_full=True)} would take.")
            advice = to_narrow(projection)
        elif projection:
            amount = capitalised(amount_of(projection, in_full=True))
            details.append(f"{amount} would take {duration(projection.training_s)}, not counting the start-up.")
        compared = "Nothing, since only one variant ran."
        return Statement("measured", headline, details, compared, self._largest_part([m]), advice)

    def _failure(self, standing: Standing, failed: list[Measurement]) -> Statement:
        ran = [m for m in standing.arms if m.ok]
        everyone = ran + failed
        is_a_commit = any(m.arm.source for m in everyone) and len(set(map(version_of, everyone))) == len(everyone)
        headline = headlines.of_failure(failed, len(everyone) > 1, is_a_commit, self.names)
        findings = [finding for m in failed for finding in self.lookup.doubts(m) if finding.measurement]
        said = self._objecting("failed", headline, findings)
        still = [
            f"{self.names.arm(m)} ran, at {step_time(m.timing.step_ms).value} a {timed_thing([m])}."
            for m in ran[:1]
            if m not in self.results.unsound
        ]
        if is_a_commit and still and all(m.arm.source for m in failed) and not ran[0].arm.source:
            said = replace(said, advice=_BROKEN_BASELINE)
        versions = [f"{self.names.arm(m)} is {version_of(m)}" for m in (*failed, *ran)][:_MOST_PAIRS]
        return replace(said, details=still, compared=f"{', and '.join(versions)}." if is_a_commit else None)

    def _objecting(self, verdict: str, headline: str, findings: Sequence[Finding]) -> Statement:
        """With more reasons than it has room for, the cautions have the rest."""
        cautions = self.cautions.of(findings)
        shown = cautions[:_MOST_REASONS]
        return Statement(
            verdict=verdict,
            headline=headline,
            why=(WHY, " ".join(caution.what for caution in shown)) if shown else None,
            advice=" ".join(dict.fromkeys(caution.remedy for caution in shown if caution.remedy)) or None,
            told=[finding for caution in shown for finding in caution.findings],
        )
