from fairstep.audit.registry import NEITHER, Judgement, rule
from fairstep.records.run import CaseLog


@rule("declared-files", "case", NEITHER)
def declared_files(log: CaseLog) -> Judgement | None:
    """The suite lists the files that the workload reads.

    A file that is not under `files` has no digest, so a change to it would leave an old result standing. This warns
    of those that Python opened in the parity check. It cannot see a loader's workers, or native code.
    """
    names = sorted({name for trial in log.trials if trial.closed for name in trial.closed.undeclared_files})
    if not names:
        return None
    evidence = f"The workload read {', '.join(names)}. A change there would not be noticed, or measured."
    return Judgement("warn", evidence, "List it under the workload's `files`.")
