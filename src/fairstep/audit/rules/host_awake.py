from fairstep.analysis.measurements import counted_in
from fairstep.audit.evidence import listing
from fairstep.audit.registry import EITHER, NEITHER, Judgement, rule
from fairstep.records.run import CaseLog
from fairstep.stats.busy.disturbance import SLEPT, slept_rounds


@rule("host-awake", "case", EITHER, "the machine stayed awake")
def host_awake(log: CaseLog) -> Judgement | None:
    """The machine did not go to sleep while steps that count were timed.

    A machine wakes up cool, with cold caches and a backlog of other work, and the step that was interrupted may include
    some of the pause. Fairstep repeats its measurement several times, so it sets aside a repeat in which the machine
    slept and replaces it. The rule then warns. It fails if too few other repeats were left to do that.
    """
    samples = log.telemetry
    if log.attempt is None or not any(SLEPT in sample.counters for sample in samples):
        return None
    if not (slept := slept_rounds(samples)):
        return Judgement("pass", "The machine never slept while steps were timed.")
    total_s = sum(sample.counters.get(SLEPT, 0) for sample in samples)
    repeats = f"{'repeat' if len(slept) == 1 else 'repeats'} {listing([str(number) for number in sorted(slept)])}"
    evidence = f"The machine slept for {total_s:,.0f} s during {repeats} of the measurement."
    remedy = "Keep the machine awake, and leave a laptop's lid open."
    if slept <= set(counted_in(log).disturbed_rounds):
        return Judgement("warn", f"{evidence} Fairstep left those times out of every figure.", remedy, gains=NEITHER)
    return Judgement("fail", evidence, f"{remedy} Then measure again, with --again.")
