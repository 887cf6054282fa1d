"""The answer where one version of the code is set against another. It leads with the worst news of the change."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fairstep.analysis.answers.standings import Standing
from fairstep.analysis.measurements import Measurement
from fairstep.audit.results import Claim
from fairstep.report.answers import pairs
from fairstep.report.answers.wording import Statement, Wording
from fairstep.report.formats import listing, sentences
from fairstep.report.text.provisos import other_work

_NEWS = {
    "failed": "does not run",
    "slower": "is slower",
    "unfair": "cannot be compared fairly",
    "inconclusive": "is too close to tell",
    "changed": "does different work",
    "baseline failed": "has no baseline that runs",
    "faster": "is faster",
    "same": "ties",
}
"""The worst first."""
_OF_A_VERSION = {"name", "source", "commit", "code"}
_MOST_OTHERS = 2


@dataclass(frozen=True)
class _Outcome:
    standing: Standing
    news: str
    claim: Claim | None = None
    failed: Sequence[Measurement] = ()


def are_of_commits(found: Sequence[Standing]) -> bool:
    """Whether the arms of every workload differ in their `source` alone."""
    for standing in found:
        arms = _asked(standing)
        ways = {(m.run.host, m.arm.model_dump_json(exclude=_OF_A_VERSION)) for m in arms}
        if len(arms) < 2 or len(ways) > 1 or not any(m.arm.source for m in arms):
            return False
    return bool(found)


def of_commits(titled: Sequence[tuple[str, Standing]], wording: Wording) -> Statement | None:
    """None if the suite compares none of them with the change."""
    outcomes = [(title, outcome) for title, standing in titled if (outcome := _outcome(standing, wording))]
    if not outcomes:
        return None
    title, worst = min(outcomes, key=lambda pair: _rank(pair[1]))
    standing = worst.standing
    said = pairs.of_claim(worst.claim, wording) if worst.claim else pairs.of_failure(standing, worst.failed, wording)
    others = [wording.lookup.claims[one] for one in standing.verdicts if one.is_asked]
    details = [pairs.of_claim(claim, wording).headline for claim in others if claim is not worst.claim]
    said = replace(said, details=[*said.details, *details[:_MOST_OTHERS]], example=standing)
    if len(titled) == 1:
        return said
    counts = Counter(outcome.news for _, outcome in outcomes)
    tally = listing([f"{words} in {counts[news]}" for news, words in _NEWS.items() if counts[news]])
    overall = f"That is in {title}. Of the {len(titled)} workloads, the change {tally}."
    if counts[worst.news] == len(titled):
        overall = f"That is in {title}. The change {_NEWS[worst.news]} in each of the {len(titled)} workloads."
    return replace(said, headline=sentences(said.headline, overall))


def _asked(standing: Standing) -> list[Measurement]:
    return [m for m in (*standing.arms, *standing.unfit) if not m.arm.is_added]


def _outcome(standing: Standing, wording: Wording) -> _Outcome | None:
    """The change is the working copy, or where every arm has a `source`, the last that the suite lists."""
    arms = _asked(standing)
    last = max(arms, key=lambda m: m.log.case.arms.index(m.arm))
    changed = [m for m in arms if not m.arm.source] or [last]
    if failed := [m for m in changed if not m.ok]:
        return _Outcome(standing, "failed", failed=failed)
    own = [wording.lookup.claims[one] for one in standing.verdicts if one.is_asked and set(one.sides) & set(changed)]
    if own:
        return min((_Outcome(standing, _news(claim), claim) for claim in own), key=_rank)
    failed = [m for m in arms if not m.ok]
    return _Outcome(standing, "baseline failed", failed=failed) if failed else None


def _news(claim: Claim) -> str:
    return "changed" if claim.verdict in ("faster", "same") and other_work(claim.comparison) else claim.verdict


def _rank(outcome: _Outcome) -> tuple[int, float]:
    return list(_NEWS).index(outcome.news), outcome.claim.comparison.speedup.value if outcome.claim else 0.0
