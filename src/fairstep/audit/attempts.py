"""Which of a case's attempts count: every sound one that is like the newest, so that none can be picked to flatter."""

from collections.abc import Mapping, Set
from dataclasses import replace

from fairstep.audit.registry import find_rule
from fairstep.records.pooling import difference, pooled
from fairstep.records.run import DELETED, REPLACED, CaseLog, Run, UnusedAttempt

_OF_THE_MACHINE = {"steal-and-swap", "host-awake", "cpu-clock", "power-state", "gpu-state"}
"""These judge an attempt's machine, and never its outcome. A busy one needs no place: its clean turns are sound."""
_OF_THE_TIMES = {"busy-host", "steady-state"}
_DAMAGED, _CRASHED = "Its logs are damaged.", "A variant crashed in it."
_LOST = {
    DELETED: "An earlier measurement of {} has been deleted or damaged, so the figures leave it out ({}).",
    _CRASHED: "In an earlier measurement of {}, with the same code, a variant crashed. The figures leave it out ({}).",
}


def with_pooled_attempts(run: Run, failed_rules: Mapping[CaseLog, Set[str]]) -> Run:
    """`failed_rules` has those that each attempt of a repeated case fails by itself."""
    if not any(log.earlier for log in run.cases):
        return run
    cases, reasons = [], dict[str | None, str | None]()
    for newest in run.cases:
        each = [*newest.earlier, newest]
        left_out = _left_out(each, failed_rules) if newest.earlier else {}
        used = [log for log in each if log not in left_out]
        cases.append(_joined(used, newest, failed_rules) if newest.earlier else newest)
        reasons |= {log.folder: left_out.get(log) for log in each}
    unused = [old for old in run.unused if old.folder not in reasons]
    unused += [UnusedAttempt(folder, reason) for folder, reason in reasons.items() if folder and reason]
    return replace(run, cases=cases, unused=sorted(unused, key=lambda old: old.folder))


def lost_attempts(run: Run) -> list[str]:
    """A sentence for each case whose figures lack an attempt that should have counted."""
    lost = {old.folder: _LOST.get(DELETED if old.reason == _DAMAGED else old.reason) for old in run.unused}
    said = {
        (log, sentence): sentence.format(log.case.workload, f"{run.name}/{folder}")
        for log in run.cases
        if log.attempt and log.attempt.adds_up
        for folder, sentence in lost.items()
        if sentence and folder.startswith(f"cases/{log.case.key}/")
    }
    return list(said.values())


def _joined(used: list[CaseLog], newest: CaseLog, failed_rules: Mapping[CaseLog, Set[str]]) -> CaseLog:
    """A later, shorter check must not hide what a longer one found, so the untimed trials are those that found most."""

    def findings(log: CaseLog) -> tuple[int, float]:
        return len(failed_rules[log] - _OF_THE_MACHINE - _OF_THE_TIMES), log.attempt.wall_s if log.attempt else 0

    tried = [log for log in (*newest.earlier, newest) if log.attempt and log.attempt.adds_up]
    return replace(
        pooled(used, max(used, key=findings)),
        looks=max(1, sum(not failed_rules[log] & _OF_THE_MACHINE for log in tried)),
        # Reading a run notes these on the newest alone.
        case=newest.case,
        unchecked=newest.unchecked,
        read_otherwise=newest.read_otherwise,
    )


def _left_out(attempts: list[CaseLog], failed_rules: Mapping[CaseLog, Set[str]]) -> dict[CaseLog, str]:
    """Each with the reason. A newest attempt that is damaged stands alone, so that the audit says so."""
    *earlier, newest = attempts
    assert newest.attempt
    if newest.damage or not newest.attempt.adds_up:
        return dict.fromkeys(earlier, REPLACED)
    reasons = {log: _DAMAGED for log in earlier if log.damage or not log.attempt}
    faults = {log: sorted(failed_rules[log] & _OF_THE_MACHINE) for log in attempts if log not in reasons}
    # An older result may stand in for one that its machine spoilt, but not for one that is of something else.
    like = [log for log in faults if not difference(log, newest, but_for_the_machine=True)]
    last = next((log for log in reversed(like) if not faults[log]), newest)
    for log in (log for log in faults if log is not last):
        if faults[log]:
            reasons[log] = f"It failed the check of whether {find_rule(faults[log][0]).topic}."
        elif reason := difference(log, last):
            reasons[log] = _CRASHED if _crashed(log) - _crashed(last) else reason
    return reasons


def _crashed(log: CaseLog) -> set[str]:
    return {arm.name for arm in log.attempt.arms if arm.status == "failed"} if log.attempt else set()
