from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import EITHER, Judgement, rule

_SHARE = 0.1


@rule("too-few-threads", "comparison", EITHER)
def too_few_threads(comparison: Comparison) -> Judgement | None:
    """No side on a CPU is held to a few of its cores, unless that is the question.

    It fails if such a side ran fewer threads than its host has performance cores, for a tenth of its steps or more,
    since what else differs would get the credit. It does not apply where the arms' `threads` are all that differs, or
    where both are CPU arms of one host with the same count. If two hosts are limited alike, it warns.

    Fewer `threads` are no fault where they are no slower. That is shown by an arm of the same case that differs only
    in using all the cores. Across devices or hosts, any arm on all the cores that does the same work will do.
    """
    a, b = comparison.sides
    counts = {side: _fewest(side) for side in (a, b)}
    cores = {side: side.execution.host.default_threads for side in (a, b)}
    limited = [side for side in (a, b) if side.arm.device == "cpu" and counts[side] < cores[side]]
    if comparison.differs == ["threads"] and a.arm.threads != b.arm.threads:
        return None
    if not limited:
        return Judgement("pass", "Each side on a CPU uses all the cores of its host.")
    alike = len(limited) == 2 and counts[a] == counts[b]
    if alike and "host" not in comparison.differs:
        return None
    if not (held_back := [side for side in limited if not _is_no_slower(side, comparison.is_across)]):
        names = " and ".join(side.label for side in limited)
        return Judgement("pass", f"With fewer threads, {names} ran no slower than with all the cores.")
    side = min(held_back, key=lambda side: counts[side] / cores[side])
    other = comparison.rival_of(side)
    evidence = f"{side.label} used {counts[side]} of its host's {cores[side]} cores"
    if alike:
        remedy = "Say in any claim that it is for that many cores, or use `threads: auto`."
        return Judgement("warn", f"{evidence}, and {other.label} as many.", remedy, gains=other.label)
    remedy = "Use `threads: auto`, or add an arm that differs only in that, to show that it is no faster."
    return Judgement("fail", f"{evidence}, in a comparison that is not about threads alone.", remedy, gains=other.label)


def _is_no_slower(side: Measurement, is_across: bool) -> bool:
    host = side.execution.host
    if side.arm.threads is None or _fewest(side) < host.threads_for(side.arm):
        return False
    whole = [Comparison(m, side) for m in side.fellows if m.arm.device == "cpu" and _fewest(m) == host.default_threads]
    if alike := [match for match in whole if match.differs == ["threads"]]:
        return all(match.speedup.value >= 1 - match.margin for match in alike)
    return is_across and any(match.speedup.value >= 1 - match.margin for match in whole if not match.is_declared)


def _fewest(side: Measurement) -> int:
    counts = sorted(side.execution.thread_counts.elements())
    return counts[int(_SHARE * len(counts))]
