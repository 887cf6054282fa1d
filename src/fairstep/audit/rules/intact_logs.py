from fairstep.audit.registry import EITHER, Judgement, rule
from fairstep.records.run import CaseLog


@rule(
    "intact-logs",
    "case",
    EITHER,
    "the logs are unchanged since they were written",
    waivable=False,
    needs_turns=False,
    needs_times=False,
)
def intact_logs(log: CaseLog) -> Judgement | None:
    """The raw logs have not changed since they were written.

    Each file must match the SHA-256 checksum that was taken when the measurement ended, or the rule fails. That reveals
    damage and careless edits. It does not stop a forger, who could rewrite the checksums too. Line endings that git has
    converted do not count as a change. The rule warns if `manifest.json` has lost its own checksum.
    """
    if log.damage:
        evidence = " ".join(["The stored results are damaged.", *log.damage])
        return Judgement("fail", evidence, "Get an undamaged copy of the results, or measure again with --again.")
    if log.unchecked:
        evidence = " ".join(["The stored results cannot be fully verified.", *log.unchecked])
        return Judgement("warn", evidence, "Get a copy of the results as Fairstep wrote them.")
    if log.seal is None:
        return None
    return Judgement("pass", f"All {len(log.seal.checksums)} files match their checksums.")
