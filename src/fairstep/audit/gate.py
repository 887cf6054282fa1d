"""What a job in CI is to make of an audit: one outcome, its reason, and whether it blocks."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from fairstep.analysis.machines import machine_names
from fairstep.analysis.measurements import Measurement
from fairstep.analysis.searches.seeds import trainings_of
from fairstep.audit.changes import changes_of
from fairstep.audit.registry import about
from fairstep.audit.results import Claim, Finding, Results, TargetClaim
from fairstep.records.run import CaseLog
from fairstep.stats.groups import grouped

GateOutcome = Literal["broken", "unfair", "slower", "changed", "undecided", "pass"]
"""The gravest first."""

_DAMAGE = ("completed", "intact-logs", "complete-logs")
_BROKEN_STEPS = ("completed", "finite-loss", "weights-train", "real-inputs")
_OF_THE_HOST = ("busy-host", "steal-and-swap", "host-awake", "cpu-clock", "gpu-state")
_OF_TIMES = ("steady-state", "blas-scaling", "own-clock")
"""These can fail through a disturbed host alone."""
_FAILED, _DISTURBED = "A check failed in", "The machine was too busy or disturbed to judge"
_SMALL_SHARE = 1 / 3
_MOST_REASONS, _LONGEST_REASON = 2, 240


@dataclass(frozen=True)
class Gate:
    outcome: GateOutcome
    reason: str
    blocks: bool = False


def gate_of(results: Results, fail_on: Collection[str] = ()) -> Gate:
    """A fault always blocks. `slower`, `changed` and `inconclusive` block if `fail_on` has them."""
    cases = grouped(results.measurements, lambda m: m.log)
    at_fault = _faulty_baselines(results, cases)
    claims = [claim for claim in results.leading_claims if claim.comparison.baseline not in at_fault]
    asked = [claim for claim in claims if claim.comparison.is_asked]
    grounds = [
        *(Gate("broken", f"One set of results was left out. {reason}", blocks=True) for reason in results.refused),
        *_failures(results, claims, at_fault),
        *(ground for arms in cases.values() for ground in _out_of_memory(arms, at_fault, bool(fail_on))),
        *(ground for arms in cases.values() for ground in _of_trainings(arms, fail_on)),
        *(ground for claim in asked for ground in _of_claim(claim, fail_on)),
        *(
            Gate(
                "undecided",
                _in(m, "It was skipped, because its environment could not be set up."),
                blocks=bool(fail_on),
            )
            for m in results.measurements
            if m.is_uninstalled
        ),
        *(Gate("pass", f"There is nothing to compare with. {_in(m, what)}") for m, what in at_fault.items()),
    ]
    if not asked and not at_fault and not results.searches_that_ran:
        grounds.append(Gate("undecided", "Nothing was compared.", blocks=bool(fail_on)))
    if not grounds:
        which = "" if len(asked) == len(claims) else " that the suite file asks for"
        shown = "a slowdown" if results.target_claims else "a slowdown or a change in the work"
        return Gate("pass", f"Every comparison{which} is fair and has a clear result, and none shows {shown}.")
    gravest = min(grounds, key=lambda one: (not one.blocks, get_args(GateOutcome).index(one.outcome)))
    alike = (one.reason for one in grounds if (one.outcome, one.blocks) == (gravest.outcome, gravest.blocks))
    reasons = list(dict.fromkeys(map(_on_one_line, alike)))
    if (rest := len(reasons) - _MOST_REASONS) > 0:
        reasons[_MOST_REASONS:] = [f"There {'is' if rest == 1 else 'are'} {rest:,} more of this kind."]
    return Gate(gravest.outcome, " ".join(reasons), gravest.blocks)


def _failures(results: Results, claims: list[Claim], at_fault: Collection[Measurement]) -> Iterator[Gate]:
    failed = [finding for finding in results.findings if finding.failed and not finding.is_beside_the_target]
    disturbed = {finding.log for finding in failed if finding.rule in _OF_THE_HOST}
    objections = {id(finding) for claim in claims if claim.comparison.is_asked for finding in claim.objections}
    for finding in failed:
        m = finding.measurement
        reason = _reason(finding, results, _FAILED)
        if m in at_fault or finding.against in at_fault:
            continue
        if any(side and side.arm.is_added for side in (m, finding.against)) and id(finding) not in objections:
            continue  # It was only tried, and nothing that was asked rests on it.
        if finding.rule in _OF_THE_HOST:
            yield Gate("undecided", _reason(finding, results, _DISTURBED), blocks=True)
        elif finding.rule in _OF_TIMES and finding.log in disturbed:
            continue
        elif finding.rule in _DAMAGE or id(finding) not in objections:
            yield Gate("broken", reason, blocks=True)
        else:
            yield Gate("unfair", reason, blocks=True)


def _reason(finding: Finding, results: Results, opening: str) -> str:
    evidence = finding.judgement.evidence
    if finding.measurement and evidence.startswith(("It ", "Its ")):
        if opening == _FAILED:
            return _in(finding.measurement, evidence)
        evidence = about(f"The variant {finding.measurement.title}", evidence)
    machines = machine_names(results.runs)
    where = f" on {machines[finding.run.host]}" if len(machines) > 1 and not finding.measurement else ""
    return f"{opening} {finding.log.case.workload}{where}. {evidence}"


def _of_claim(claim: Claim, fail_on: Collection[str]) -> Iterator[Gate]:
    if claim.verdict == "unfair":
        return
    comparison = claim.comparison
    candidate, baseline = comparison.candidate.title, comparison.baseline.title
    workload = comparison.candidate.log.case.workload
    is_to_a_target = isinstance(claim, TargetClaim)
    if claim.verdict == "slower":
        reason = (
            f"{candidate} is slower than {baseline} {'to reach the target of' if is_to_a_target else 'in'} {workload}."
        )
        yield Gate("slower", reason, blocks="slower" in fail_on)
    # A target judges what other work comes to.
    if changes := changes_of(comparison) if "changed" in fail_on or not is_to_a_target else []:
        listed = "; ".join(change.text for change in changes)
        reason = f"{candidate} does different work from {baseline} in {workload}: {listed}."
        yield Gate("changed", reason, blocks="changed" in fail_on)
    elif comparison.is_declared and "changed" in fail_on and not all(side.start for side in comparison.sides):
        reason = f"Fairstep could not see whether {candidate} does the same work as {baseline} in {workload}."
        yield Gate("undecided", reason, blocks=True)
    if claim.verdict == "inconclusive" and not claim.busy:
        reason = f"The comparison of {candidate} with {baseline} in {workload} is inconclusive."
        yield Gate("undecided", reason, blocks="inconclusive" in fail_on)


def _of_trainings(arms: list[Measurement], fail_on: Collection[str]) -> Iterator[Gate]:
    if not arms[0].log.target:
        return
    wanted = [m for m in arms if m.ok and not m.arm.added_for]
    for m in wanted:
        trained = m.to_target.trained if m.to_target else []
        if len(trained) < trainings_of(m.log).seeds:
            yield Gate("broken", _in(m, "It has not trained from all its seeds."), blocks=True)
        elif any(one.fate == "crashed" for one in trained):
            yield Gate("broken", _in(m, "It crashed while it trained to the target."), blocks=True)
    if wanted and all(m.to_target and m.to_target.steps.value is None for m in wanted):
        reason = f"No variant reached the target of {arms[0].log.case.workload} from most of its seeds."
        yield Gate("undecided", reason, blocks="inconclusive" in fail_on)


def _out_of_memory(arms: list[Measurement], at_fault: Collection[Measurement], is_asked: bool) -> Iterator[Gate]:
    """In a study, an arm that does not fit is a result. Where a verdict is asked for, it leaves none."""
    is_a_commit = any(m.arm.source for m in arms)
    for m in (m for m in arms if not m.arm.is_added):
        if _lacks_memory(m) and m not in at_fault and (is_a_commit or (is_asked and any(other.ok for other in arms))):
            yield Gate("broken", _in(m, "It ran out of memory."), blocks=True)


def _faulty_baselines(results: Results, cases: dict[CaseLog, list[Measurement]]) -> dict[Measurement, str]:
    """Earlier code whose step is broken, with what went wrong, where the present code's is not. A fix must pass."""
    broken = {f.measurement: f.judgement for f in results.findings if f.failed and f.rule in _BROKEN_STEPS}
    found = {}
    for arms in cases.values():
        tried = [m for m in arms if m.record.status != "skipped" or _lacks_memory(m)]
        earlier = _earlier(tried)
        present = [m for m in tried if m not in earlier]
        if not present or any(not m.ok or m in broken for m in present):
            continue
        for m in earlier:
            if m in broken:
                found[m] = broken[m].evidence
            # Arms share the memory, so a commit that takes most of it can be why the baseline has none.
            elif _lacks_memory(m) and all(map(_is_small, present)):
                found[m] = "It ran out of memory."
    return found


def _earlier(arms: list[Measurement]) -> list[Measurement]:
    """Those with a `source` that are only ever a baseline."""
    sourced = [m for m in arms if m.arm.source]
    if pairings := arms[0].run.manifest.compare if arms else []:
        return [m for m in sourced if not any(pairing.candidate in (m.arm.name, m.label) for pairing in pairings)]
    return sourced[:1] if len(sourced) == len(arms) else sourced


def _lacks_memory(m: Measurement) -> bool:
    return m.record.status == "skipped" and bool(m.record.traceback)


def _is_small(m: Measurement) -> bool:
    execution, device = m.execution, m.execution.ready.device
    if device and (execution.device_peak_bytes or 0) >= _SMALL_SHARE * device.memory_bytes:
        return False
    available = max((sample.memory_available_bytes for sample in m.log.telemetry), default=0)
    return execution.peak_memory_bytes is not None and execution.peak_memory_bytes < _SMALL_SHARE * available


def _in(m: Measurement, evidence: str) -> str:
    return f"In {m.log.case.workload}, the variant {about(m.title, evidence)}"


def _on_one_line(text: str) -> str:
    line = " ".join(text.split()).removesuffix(".") + "."
    return line if len(line) <= _LONGEST_REASON else f"{line[:_LONGEST_REASON].rpartition(' ')[0]} …"
