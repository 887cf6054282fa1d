from fairstep.analysis.comparisons import Comparison
from fairstep.audit.registry import Judgement, rule


@rule("too-few-threads", "comparison")
def too_few_threads(comparison: Comparison) -> Judgement | None:
    """Neither side is held to fewer cores than the other may use.

    It applies where the thread counts differ and something else does too. It fails if a side then runs fewer
    threads than its host has performance cores, since the other difference would get the credit for them.
    """
    if "threads" not in comparison.differs or comparison.differs == ["threads"]:
        return None
    for side, other in (comparison.sides, comparison.sides[::-1]):
        cores = side.log.attempt.host.default_threads if side.log.attempt else 0
        if side.timing.threads < cores:
            evidence = (
                f"{side.label} used {side.timing.threads} of its host's {cores} cores, and {other.label} ran "
                f"{other.timing.threads}, in a comparison that is not about threads alone."
            )
            return Judgement("fail", evidence, "Give both arms the same `threads`, or let them differ in nothing else.")
    return Judgement("pass", "Each side uses all the cores of its host.")
