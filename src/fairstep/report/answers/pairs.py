"""The answer for two arms, for one, or for arms that did not run."""

from collections.abc import Sequence
from dataclasses import replace

from fairstep.analysis.answers.standings import Standing
from fairstep.analysis.chores import own_chores
from fairstep.analysis.measurements import Measurement
from fairstep.audit.results import Claim
from fairstep.records.model import BUSY_HOST
from fairstep.report.answers import headlines
from fairstep.report.answers.advice import advice_on, to_narrow
from fairstep.report.answers.wording import MOST_REASONS, WHY, Statement, Wording
from fairstep.report.formats import capitalised, clauses, duration, figure, sentences, step_time
from fairstep.report.text.differences import differences, is_of_commits
from fairstep.report.text.names import timed_thing, version_of
from fairstep.report.text.projected import amount_of, counts_items
from fairstep.report.text.provisos import further_changes, proviso, shortfalls
from fairstep.report.text.readings import earlier_readings
from fairstep.report.text.reasons import why
from fairstep.report.text.recipes import lines_to_copy
from fairstep.report.text.scripts import chores_apart, chores_in_projection, last_lines, scaling

_ROUGH_FROM = 0.5
_MOST_VERSIONS = 4
_BROKEN_BASELINE = "It is the baseline that fails, and not your code. To compare, set `source` to code that runs."


def of_claim(claim: Claim, wording: Wording) -> Statement:
    comparison, names = claim.comparison, wording.names
    headline, compared = headlines.of_claim(claim, names), differences(comparison, names.said)
    if claim.verdict == "unfair":
        said = wording.objecting("unfair", headline, claim.objections)
        return replace(said, compared=compared, details=earlier_readings(claim))
    if claim.busy:
        said = wording.objecting("inconclusive", headline, [claim.busy])
        return replace(said, compared=compared, details=earlier_readings(claim))
    sides = comparison.sides[::-1]
    praised = {"faster": sides[:1], "slower": sides[1:]}.get(claim.verdict, sides)
    lacks, is_decided = shortfalls(praised, sides), len(praised) == 1
    details = further_changes(comparison, names, has_none_yet=bool(lacks))
    details += [wording.break_even(claim)] if claim.break_even else []
    details += [] if lacks else wording.quality(sides)
    details += scaling(comparison, names) + chores_apart(sides, names) + earlier_readings(claim)
    waived = wording.cautions.of(claim.waived)[:MOST_REASONS]
    in_question = "optimizer" if "optimizer" in comparison.differs else None
    return Statement(
        verdict=claim.verdict,
        headline=sentences(headline, proviso([comparison], lacks, names)),
        details=details + [caution.what for caution in waived],
        compared=compared,
        times=None if is_decided and is_of_commits(comparison) else wording.times(sides),
        why=(WHY, why(comparison, names)) if is_decided else wording.largest_part(comparison.sides, in_question),
        advice=advice_on(claim, lacks, names),
        code=lines_to_copy(comparison, wording.lookup) if claim.verdict == "faster" and not lacks else "",
        told=[finding for caution in waived for finding in caution.findings],
    )


def of_one(m: Measurement, wording: Wording) -> Statement:
    if m in wording.results.unsound:
        name, failures = wording.names.said(m), wording.lookup.failures(m)
        headline = f"{name} failed a check, so its time cannot be trusted."
        if all(finding.rule == BUSY_HOST for finding in failures):
            headline = f"Fairstep cannot tell how fast {name} is by itself."
        return wording.objecting("distrusted", headline, failures)
    timing = m.timing
    time, subject = step_time(timing.step_ms), f"A {timed_thing([m])} of {wording.names.said(m, located=True)}"
    interval = f" (95% interval {time.interval})" if time.interval else ""
    rate = f", which is {figure(timing.items_per_s).value} {timing.unit} a second" if counts_items(m) else ""
    headline = f"{subject} takes {time.value}{interval}{rate}."
    if (timing.step_ms.error or 0) > _ROUGH_FROM:
        headline = f"{subject} takes very roughly {time.value}{interval}."
    details, advice = wording.quality([m]), None
    if (projection := wording.lookup.main_projection(m)) and projection.is_too_rough:
        details.append(f"That is too rough to say how long {amount_of(projection, in_full=True)} would take.")
        advice = to_narrow(projection)
    elif projection:
        amount = capitalised(amount_of(projection, in_full=True))
        details.append(f"{amount} would take {duration(projection.training_s)}, not counting the start-up.")
        if projection.cost and m.capabilities.own_loop:
            details.append(
                f"At {projection.price_per_hour:g} an hour, that would cost {figure(projection.cost).value}."
            )
    details += chores_in_projection(m) if projection or own_chores(m) else []
    return Statement("measured", headline, details, why=wording.largest_part([m]), advice=advice)


def of_failure(standing: Standing, failed: Sequence[Measurement], wording: Wording) -> Statement:
    names, ran = wording.names, [m for m in standing.arms if m.ok]
    everyone = [*failed, *ran]
    is_a_commit = any(m.arm.source for m in everyone) and len(set(map(version_of, everyone))) == len(everyone)
    headline = headlines.of_failure(failed, len(everyone) > 1, is_a_commit, names)
    findings = [finding for m in failed for finding in wording.lookup.doubts(m) if finding.measurement]
    said = wording.objecting("failed", headline, findings)
    still = [
        f"{names.said(m)} did run, at {step_time(m.timing.step_ms).value} a {timed_thing([m])}."
        for m in ran[:1]
        if m not in wording.results.unsound
    ]
    if is_a_commit and still and all(m.arm.source for m in failed) and not ran[0].arm.source:
        said = replace(said, advice=_BROKEN_BASELINE)
    versions = [f"{names.said(m)} is {version_of(m)}" for m in everyone[:_MOST_VERSIONS]]
    return replace(
        said, details=still, printed=last_lines(failed[0]), compared=f"{clauses(versions)}." if is_a_commit else None
    )
