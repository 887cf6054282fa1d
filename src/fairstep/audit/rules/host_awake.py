from fairstep.audit.registry import EITHER, NEITHER, Judgement, rule
from fairstep.records.run import CaseLog
from fairstep.stats.disturbance import SLEPT, disturbed_rounds, slept_rounds


@rule("host-awake", "case", EITHER)
def host_awake(log: CaseLog) -> Judgement | None:
    """The host did not sleep in a round that counts.

    A host wakes cool, with cold caches and a backlog of other work, and the step in between may hold some of the
    pause. Such a round is set aside and replaced, with a warning. It fails if too few others were left to do that.
    """
    samples = log.telemetry
    if log.attempt is None or not any(SLEPT in sample.counters for sample in samples):
        return None
    if not (slept := slept_rounds(samples)):
        return Judgement("pass", "The host never slept while steps were timed.")
    total_s = sum(sample.counters.get(SLEPT, 0) for sample in samples)
    evidence = f"The host slept for {total_s:,.0f} s, in round {', '.join(map(str, sorted(slept)))}."
    remedy = "Keep it awake, with its lid open."
    if slept <= disturbed_rounds(samples, [log.trials], log.attempt.host):
        return Judgement("warn", f"{evidence} That is in the logs, and in no figure.", remedy, gains=NEITHER)
    return Judgement("fail", evidence, f"{remedy} Then measure again, with --again.")
