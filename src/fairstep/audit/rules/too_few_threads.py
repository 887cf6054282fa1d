from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import both
from fairstep.audit.registry import EITHER, Judgement, rule

_SHARE = 0.1


@rule("too-few-threads", "comparison", EITHER, "each side could use all the cores")
def too_few_threads(comparison: Comparison) -> Judgement | None:
    """No side on a CPU is limited to a few of its cores, unless the number of threads is what is being compared.

    The rule fails if such a side ran fewer threads than its machine has performance cores, for a tenth of its steps or
    more. Some other difference between the sides would then get the credit for the result. The rule does not apply if
    the variants differ only in `threads`, or if both run on the CPU of one machine with the same number of threads. If
    two machines are limited to the same number, it only warns. The threads of a script are those of all its ranks
    together, and two numbers of ranks may be compared with the same threads for each.

    A variant may ask for fewer `threads` if that does not make it slower. To show this, add a variant that differs only
    in using all the cores. In a comparison of devices or machines, any variant that does the same work on all the cores
    is enough. So is a `tune` that began with all the cores.
    """
    if comparison.is_of_a_tuning:
        return None
    a, b = comparison.sides
    counts = {side: _fewest(side) for side in (a, b)}
    cores = {side: side.execution.host.default_threads for side in (a, b)}
    limited = [side for side in (a, b) if side.arm.device == "cpu" and counts[side] < cores[side]]
    if comparison.differs == ["threads"] and a.arm.threads != b.arm.threads:
        return None
    ranks = {side: side.execution.ready.ranks for side in (a, b)}
    if ranks[a] != ranks[b] and counts[a] * ranks[b] == counts[b] * ranks[a]:
        return None
    if not limited:
        return Judgement("pass", f"Neither of {both(comparison.sides)} was limited to a part of its processor's cores.")
    alike = len(limited) == 2 and counts[a] == counts[b]
    if alike and "host" not in comparison.differs:
        return None
    if not (held_back := [side for side in limited if not _is_no_slower(side, comparison.is_across)]):
        evidence = (
            f"The comparison of {both(comparison.sides)} is fair in threads, because {both(limited)} ran no slower "
            "with fewer threads than with all the cores."
        )
        return Judgement("pass", evidence)
    side = min(held_back, key=lambda side: counts[side] / cores[side])
    other = comparison.rival_of(side)
    used = f"{side.title} used only {counts[side]} of its machine's {cores[side]} cores"
    if alike:
        remedy = "Use `threads: auto`, or give the number of cores when you quote the result."
        return Judgement("warn", f"{used}, and {other.title} used the same number.", remedy, gains=other.label)
    evidence = f"{used}, and it differs from {other.title} in more than its `threads` setting."
    remedy = (
        "Use `threads: auto`. If you think that more threads are no faster, add a variant that differs only in using "
        "all the cores."
    )
    return Judgement("fail", evidence, remedy, gains=other.label)


def _is_no_slower(side: Measurement, is_across: bool) -> bool:
    host, tune = side.execution.host, side.arm.tune
    if tune and any(axis.key == "threads" and axis.values[0] is None for axis in tune.axes) and side.arm.threads:
        return True
    if side.arm.threads is None or _fewest(side) < host.threads_for(side.arm):
        return False
    whole = [Comparison(m, side) for m in side.fellows if m.arm.device == "cpu" and _fewest(m) == host.default_threads]
    if alike := [match for match in whole if match.differs == ["threads"]]:
        return all(match.speedup.value >= 1 - match.margin for match in alike)
    return is_across and any(match.speedup.value >= 1 - match.margin for match in whole if not match.is_declared)


def _fewest(side: Measurement) -> int:
    counts = sorted(side.execution.thread_counts.elements())
    return counts[int(_SHARE * len(counts))]
