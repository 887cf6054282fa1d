import math

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import RIVALS, Judgement, rule


@rule("too-many-threads", "arm", RIVALS)
def too_many_threads(measurement: Measurement) -> Judgement | None:
    """No more threads ran than there are physical cores to run them.

    The count is the one that torch reported during the steps, whoever set it. The limit is the physical cores that
    the process may use, or its CPU quota if that is lower. More fails, unless the arm's `threads` asks for them and
    the comparison differs in nothing else, or both sides are CPU arms with just as many. An arm that asks for them
    passes if it is no slower than one that differs only in having a thread for each core.
    """
    host, threads = measurement.execution.host, max(measurement.execution.thread_counts)
    limit, room = len(host.cores), f"{_count(len(host.cores), 'usable physical core')}"
    if host.cpu_quota is not None and host.cpu_quota < limit:
        limit, room = math.ceil(host.cpu_quota), f"a quota of {host.cpu_quota:g} cores"
    bound = measurement.trials[0].opened.cpus
    if bound and len(bound) < min(threads, limit):
        limit, room = len(bound), f"the {_count(len(bound), 'core')} that it was bound to"
    evidence = f"It ran {_count(threads, 'thread')} on {room}"
    if threads <= limit:
        return Judgement("pass", f"{evidence}.")
    declared = measurement.arm.threads is not None and host.threads_for(measurement.arm) == threads
    within = (Comparison(m, measurement) for m in measurement.fellows if m.execution.threads == host.default_threads)
    if declared and any(match.differs == ["threads"] and match.speedup.value >= 1 for match in within):
        return Judgement("pass", f"{evidence}, as its arm asks, and was no slower than with {host.default_threads}.")
    remedy = "Use `threads: auto`." if declared else "Set threads with the arm's `threads`, not in code or `vars`."
    evidence += ": too many threads, which slows it."
    return Judgement("fail", evidence, remedy, excused_by="threads" if declared else None, habit=evidence)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
