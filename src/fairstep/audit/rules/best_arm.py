from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import AGAIN
from fairstep.audit.registry import EITHER, Judgement, rule
from fairstep.records.run import CaseLog

MANY_CORES = 8


@rule("best-arm", "comparison", EITHER)
def best_arm(comparison: Comparison) -> Judgement | None:
    """A claim across devices or hosts is not made against an arm that another of the same device beats.

    It warns if the slower side, or a CPU that is set against a GPU, has a sound arm in the same case that does the
    same work faster by more than the margin. That arm is then compared too. It is unknown if a CPU arm lost with 8
    threads or more, and no arm tried fewer: small models often run several times faster on a few cores. It is
    unknown too if an arm that `fewer_threads` added read faster, and failed a check.
    """
    if not comparison.is_across:
        return None
    if comparison.beaten:
        evidence = " ".join(
            f"{lost.baseline.label} is not the best of its side: {lost.candidate.label} "
            f"{'is' if (lost.speedup.low or 0) > 1 else 'may be'} faster."
            for lost in comparison.beaten
        )
        best = comparison.at_its_best
        remedy = f"To say which device or host is faster, set {best.candidate.label} against {best.baseline.label}."
        spared = [side.label for side in comparison.sides if side in best.sides]
        return Judgement("warn", evidence, remedy, gains=spared[0] if spared else None)
    slower = comparison.baseline if comparison.speedup.value > 1 else comparison.candidate
    for added in (m for m in slower.fellows if m.arm.added_for == slower.arm.name):
        if Comparison(slower, added).speedup.value > 1 + comparison.margin:
            evidence = f"{added.label} read faster than {slower.label}, but failed a check, so it does not count."
            return Judgement("unknown", evidence, AGAIN)
    if _has_only_many_threads(slower):
        evidence = f"{slower.label} ran {slower.execution.threads} threads, and no arm was timed with fewer."
        return Judgement("unknown", f"{evidence} Those may be faster.", "Add `fewer_threads: true` to the suite.")
    return Judgement("pass", "The slower side has no better arm that does the same work.")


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
