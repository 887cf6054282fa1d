from fairstep.audit.registry import EITHER, Judgement, rule
from fairstep.records.run import CaseLog


@rule("complete-logs", "case", EITHER, "the logs hold everything that was measured", waivable=False, needs_times=False)
def complete_logs(log: CaseLog) -> Judgement | None:
    """The logs hold every timed process, with all of its steps.

    Fairstep repeats its measurement several times, with a fresh process for each variant, and within a repeat every
    variant is timed in the same number of short bursts. The rule fails if a variant's process is missing from a repeat,
    or if it has fewer bursts than another variant's. That holds even if the checksums have been made to agree.
    Variants that ran one after the other, as whole trials, need not have as many bursts as each other.
    """
    if log.attempt is None or not (arms := [arm.name for arm in log.attempt.arms if arm.status == "ok"]):
        return None
    turns = {(t.opened.arm, t.round): len(t.blocks_of("timed")) for t in log.trials if t.finished and t.role == "timed"}
    remedy = "Get a complete copy of the results, or measure again with --again."
    for number in range(1, log.attempt.method.rounds + 1):
        counts = {arm: turns.get((arm, number)) for arm in arms}
        most = max(count or 0 for count in counts.values())
        for arm, count in counts.items():
            if count is None:
                return Judgement("fail", f"The log of process {number} of {arm} is missing from {log.folder}.", remedy)
            if count < most and not log.has_whole_trials:
                evidence = (
                    f"The log of process {number} of {arm} is incomplete: it holds {count} of the {most} bursts of "
                    "steps that were timed."
                )
                return Judgement("fail", evidence, remedy)
    return Judgement("pass", f"The logs hold all {log.attempt.method.rounds} timed processes of every variant.")
