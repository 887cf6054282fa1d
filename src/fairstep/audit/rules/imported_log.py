from fairstep.audit.registry import EITHER, Judgement, rule
from fairstep.records.run import CaseLog


@rule("imported-log", "case", EITHER, "the imported timings were measured fairly", needs_turns=False, needs_times=False)
def imported_log(log: CaseLog) -> Judgement | None:
    """A log that was imported from another tool holds too little for most rules.

    Those rules are not applied to it, and this rule says what is therefore unknown. Fairstep checks only the log's
    checksums, its number of processes, its losses, any trend in its step times, and whether it timed steps or whole
    jobs.
    """
    if all(arm.takes_turns for arm in log.capabilities.values()):
        return None
    evidence = (
        "Imported logs cannot show whether the sides did the same work in the same precision, or whether their "
        "libraries and threads were set up well. Nor do they show whether the machine was idle and at full speed, or "
        "whether the timer waited for the GPU."
    )
    return Judgement("unknown", evidence, "To have these things checked, measure the workload with `fairstep run`.")
