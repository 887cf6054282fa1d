from fairstep.audit.registry import EITHER, Judgement, rule
from fairstep.records.run import CaseLog


@rule("imported-log", "case", EITHER, needs_turns=False, needs_times=False)
def imported_log(log: CaseLog) -> Judgement | None:
    """Another tool's log holds too little for most rules.

    They are not applied to it, and this one says what is therefore unknown. Only its checksums, its number of
    processes, its losses, its drift and what it timed are judged.
    """
    if all(arm.takes_turns for arm in log.capabilities.values()):
        return None
    evidence = (
        "These logs cannot show that the arms did the same work, in the same precision and with sound libraries and "
        "threads; that the host was idle and unthrottled; or that the clock waited for the device."
    )
    return Judgement("unknown", evidence, "To know, measure the workload with `fairstep run`.")
