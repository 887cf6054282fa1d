import math

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import SET_THREADS, counted
from fairstep.audit.registry import RIVALS, Judgement, rule


@rule("too-many-threads", "arm", RIVALS, "there were more threads than cores")
def too_many_threads(measurement: Measurement) -> Judgement | None:
    """A variant ran no more threads than there are physical cores to run them.

    The rule uses the number of threads that torch reported during the steps, whoever set it. The limit is the number of
    physical cores that the process may use, or its CPU quota if that is lower. More threads than that fail.

    They are only a warning if the variant's `threads` asks for them and the sides differ in nothing else, or if both
    sides run just as many on the CPU. A variant that asks for them passes if it is no slower than a variant that
    differs only in having one thread for each core.
    """
    host, threads = measurement.execution.host, max(measurement.execution.thread_counts)
    limit, room = len(host.cores), counted(len(host.cores), "usable physical core")
    if host.cpu_quota is not None and host.cpu_quota < limit:
        limit, room = math.ceil(host.cpu_quota), f"a quota of {host.cpu_quota:g} cores"
    bound = measurement.trials[0].opened.cpus
    if bound and len(bound) < min(threads, limit):
        limit, room = len(bound), f"the {counted(len(bound), 'core')} that it was bound to"
    evidence = f"It ran {counted(threads, 'thread')} on {room}"
    if threads <= limit:
        return Judgement("pass", f"{evidence}.")
    declared = measurement.arm.threads is not None and host.threads_for(measurement.arm) == threads
    within = (Comparison(m, measurement) for m in measurement.fellows if m.execution.threads == host.default_threads)
    if declared and any(match.differs == ["threads"] and match.speedup.value >= 1 for match in within):
        return Judgement(
            "pass", f"{evidence}, as its `threads` asks, and was no slower than with {host.default_threads}."
        )
    remedy = "Use `threads: auto`." if declared else SET_THREADS
    evidence += ", so its threads have to wait for each other."
    return Judgement("fail", evidence, remedy, excused_by="threads" if declared else None, habit=evidence)
