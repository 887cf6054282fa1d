from fairstep.audit.registry import EITHER, Judgement, rule
from fairstep.records.run import CaseLog


@rule("intact-logs", "case", EITHER, waivable=False, needs_turns=False, needs_times=False)
def intact_logs(log: CaseLog) -> Judgement | None:
    """The raw logs are as they were written.

    Each file must match the sha256 that was taken when its attempt ended. That shows damage and careless edits. It
    does not stop a forger, who could rewrite the checksums too. Line ends that git has converted are no change.
    It warns if the manifest has lost the checksum of itself.
    """
    if log.damage:
        return Judgement("fail", " ".join(log.damage), "Get an undamaged copy, or measure again with --again.")
    if log.unchecked:
        return Judgement("warn", " ".join(log.unchecked), "Get a copy of the run as it was written.")
    if log.seal is None:
        return None
    return Judgement("pass", f"All {len(log.seal.checksums)} files match their checksums.")
