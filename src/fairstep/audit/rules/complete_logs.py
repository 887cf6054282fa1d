from fairstep.audit.registry import EITHER, Judgement, rule
from fairstep.records.run import CaseLog


@rule("complete-logs", "case", EITHER, waivable=False, needs_times=False)
def complete_logs(log: CaseLog) -> Judgement | None:
    """Every trial that was run is in the logs, with all its turns.

    It fails if an arm lacks the trial of a round, or took fewer turns in one than another arm did, even if the
    checksums have been made to agree.
    """
    if log.attempt is None or not (arms := [arm.name for arm in log.attempt.arms if arm.status == "ok"]):
        return None
    turns = {(t.opened.arm, t.round): len(t.blocks_of("timed")) for t in log.trials if t.finished}
    remedy = "Get a whole copy, or measure again with --again."
    for number in range(1, log.attempt.method.rounds + 1):
        counts = {arm: turns.get((arm, number)) for arm in arms}
        most = max(count or 0 for count in counts.values())
        for arm, count in counts.items():
            if count is None:
                return Judgement("fail", f"Round {number} of {arm} is missing from {log.folder}.", remedy)
            if count < most:
                return Judgement("fail", f"In round {number}, {arm} has {count} of the {most} turns.", remedy)
    return Judgement("pass", f"All {log.attempt.method.rounds} rounds are there, for every arm.")
