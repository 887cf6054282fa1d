"""What every kind of answer is made of, and the sentences that several kinds share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fairstep.analysis.answers.breakdown import steps_are_alike
from fairstep.analysis.answers.quality import shown_metrics
from fairstep.analysis.answers.standings import Standing, best_win
from fairstep.analysis.measurements import Measurement
from fairstep.audit.results import Claim, Finding, Results
from fairstep.report.answers.cautions import Cautions
from fairstep.report.formats import (
    change,
    figure,
    isolated,
    listing,
    metric,
    rough_time,
    sentences,
    step_time,
)
from fairstep.report.lookup import Lookup
from fairstep.report.text.names import Names, timed_thing
from fairstep.report.text.reasons import largest_part, one_part

WENT_WRONG = "What went wrong"
TRIED = "What was tried"
MOST_REASONS = 2
WHY, WHERE, STEPS, NEXT = "Why", "Where the time goes", "Steps and their time", "What to do next"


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
    is_code_the_answer: bool = False
    """Then the terminal shows it too."""
    tried: str | None = None
    """What a search tried."""
    printed: str = ""
    """The last lines of a script that failed."""
    times: str | None = None
    """Both absolute times, for a reader who does not have the table in view."""
    told: list[Finding] = field(default_factory=list)
    """The findings that it has given, which need no caution."""
    example: Standing | None = None
    """Of an answer about several workloads, the one that its explanations are of."""

    @property
    def paragraph(self) -> str:
        return " ".join(filter(None, [self.times, *self.details]))

    @property
    def explanations(self) -> list[tuple[str, str]]:
        """Each under its heading."""
        parts = [("What was compared", self.compared), (TRIED, self.tried), self.why or ("", None), (NEXT, self.advice)]
        return [(heading, text) for heading, text in parts if text]


class Wording:
    def __init__(self, results: Results, longest_name: int | None = None) -> None:
        self.results, self.lookup, self.names = results, Lookup(results), Names(results, longest_name)

    @cached_property
    def cautions(self) -> Cautions:
        return Cautions(self.results, self.names)

    def best_threads(self, m: Measurement) -> str | None:
        """Of an arm to which `fewer_threads` added others."""
        added = (self.lookup.as_candidate[other] for other in m.fellows if other.arm.added_for == m.arm.name)
        fair = [c for claims in added for c in claims if c.comparison.baseline is m and c.verdict != "unfair"]
        if not fair:
            return None
        counts = sorted([m.execution.threads, *(claim.comparison.candidate.execution.threads for claim in fair)])
        tried = f"Fairstep tried {self.names.said(m)} with {listing(list(map(str, counts)))} threads"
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
        return f"{self.names.said(late)} takes {longer} than {self.names.said(early)}, and {caught_up}."

    def times(self, arms: Sequence[Measurement]) -> str:
        if steps_are_alike(arms):
            times = [f"{step_time(m.timing.step_ms).value} for {self.names.said(m)}" for m in arms]
            return f"A {timed_thing(arms[:1])} takes {listing(times)}{_under_load(arms)}."
        rates = [
            f"{figure(m.timing.items_per_s).value} {m.timing.unit} a second for {self.names.said(m)}" for m in arms
        ]
        return f"Their steps differ in size, so this compares throughput: {listing(rates)}{_under_load(arms)}."

    def quality(self, arms: Sequence[Measurement]) -> list[str]:
        if not (trained := [m for m in arms if m.metrics]):
            return []
        name = next(iter(shown_metrics(trained[0])))
        steps = dict.fromkeys(f"{m.arm.train_steps or 0:,}" for m in trained)
        values = [f"{metric(m.metrics[name])} for {self.names.said(m)}" for m in trained if name in m.metrics]
        return [f"After {listing(list(steps))} steps of training, `{isolated(name)}` is {listing(values)}."]

    def largest_part(self, arms: Sequence[Measurement], in_question: str | None = None) -> tuple[str, str] | None:
        """And the part that is `in_question`, where the arms differ in one."""
        said = sentences(largest_part(arms, self.names), in_question and one_part(in_question, arms, self.names))
        return (WHERE, said) if said else None

    def objecting(self, verdict: str, headline: str, findings: Sequence[Finding]) -> Statement:
        """With more reasons than it has room for, the cautions have the rest."""
        cautions = self.cautions.of(findings, say_where=False)
        shown = cautions[:MOST_REASONS]
        return Statement(
            verdict=verdict,
            headline=headline,
            why=(WENT_WRONG, " ".join(caution.what for caution in shown)) if shown else None,
            advice=" ".join(dict.fromkeys(caution.remedy for caution in shown if caution.remedy)) or None,
            told=[finding for caution in shown for finding in caution.findings],
        )


def _under_load(arms: Sequence[Measurement]) -> str:
    is_included = any(m.timing.is_under_load for m in arms)
    return ", while other work keeps the machine busy" if is_included else ""
