from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import AGAIN, both
from fairstep.audit.registry import EITHER, Judgement, rule
from fairstep.records.run import CaseLog

MANY_CORES = 8


@rule("best-arm", "comparison", EITHER, "each device ran in its fastest set-up")
def best_arm(comparison: Comparison) -> Judgement | None:
    """A comparison of two devices or machines uses the fastest variant that was measured on each.

    The rule looks at the slower side, and at any CPU that is compared with a GPU. It warns if another variant on the
    same device does the same work, passes its checks, and is faster by more than the margin. Fairstep then compares
    that variant too.

    The result is unknown if a CPU lost with 8 threads or more and no variant tried fewer, because small models often
    run several times faster on a few cores. It is also unknown if a variant that `fewer_threads` added looked faster
    but failed a check.
    """
    if not comparison.is_across:
        return None
    if comparison.beaten:
        betters = ", and ".join(
            f"{lost.candidate.title} {'is' if (lost.speedup.low or 0) > 1 else 'may be'} faster than "
            f"{lost.baseline.title} on the same device"
            for lost in comparison.beaten
        )
        evidence = f"The comparison of {both(comparison.sides)} leaves out a better set-up: {betters}."
        best = comparison.at_its_best
        remedy = f"To see which hardware is faster, compare {best.candidate.title} with {best.baseline.title}."
        spared = [side.label for side in comparison.sides if side in best.sides]
        return Judgement("warn", evidence, remedy, gains=spared[0] if spared else None)
    slower = comparison.baseline if comparison.speedup.value > 1 else comparison.candidate
    for added in (m for m in slower.fellows if m.arm.added_for == slower.arm.name):
        if Comparison(slower, added).speedup.value > 1 + comparison.margin:
            evidence = (
                f"The comparison of {both(comparison.sides)} may leave out a better set-up: {added.title} looked "
                f"faster than {slower.title}, but it failed a check."
            )
            return Judgement("unknown", evidence, AGAIN)
    if _has_only_many_threads(slower):
        evidence = (
            f"{slower.title} lost to {comparison.rival_of(slower).title} with {slower.execution.threads} threads. It "
            "may be faster with fewer threads, which was not tried."
        )
        return Judgement("unknown", evidence, "Add `fewer_threads: true` to the suite file.")
    evidence = (
        f"{slower.title} took longer than {comparison.rival_of(slower).title}, and no other variant on its device was "
        "seen to do the same work faster."
    )
    return Judgement("pass", evidence)


def _has_only_many_threads(side: Measurement) -> bool:
    if side.arm.device != "cpu" or not side.capabilities.has_model or _were_fewer_hopeless(side.log):
        return False
    fewest = min(m.execution.threads for m in side.fellows if m.arm.device == "cpu")
    return fewest >= max(MANY_CORES, side.execution.threads)


def _were_fewer_hopeless(log: CaseLog) -> bool:
    """An added arm is skipped after a few steps if they are far slower."""
    added = {arm.name for arm in log.case.arms if arm.added_for} & {trial.opened.arm for trial in log.trials}
    records = log.attempt.arms if log.attempt else []
    return any(record.name in added and record.status == "skipped" and not record.traceback for record in records)
