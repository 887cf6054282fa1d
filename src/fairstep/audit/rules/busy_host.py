from collections import Counter
from collections.abc import Callable, Sequence

from fairstep.audit.registry import Judgement, rule
from fairstep.records.model import Sample
from fairstep.records.run import CaseLog

# Loads are in cores: 1.0 is one core, fully used.
FAIL_ON_OURS = 0.2
FAIL_ANYWHERE = 0.5
FAIL_SHARE_OF_HOST = 0.1
BURST, FAIL_BURST_SHARE = 0.35, 0.15
WARN_ANYWHERE = 0.1
WARN_STEAL = 0.1
# The kernel counts in steps of 10 ms, which would make a burst of any shorter sample.
SHORTEST_BURST_S = 0.3


@rule("busy-host", "case")
def busy_host(log: CaseLog) -> Judgement | None:
    """Nothing else used the processor while steps were timed.

    Threads wait for each other, so one shared core can slow a step several times over, and not every arm alike.
    It fails if other programs took 0.2 of a core from the arms' own CPUs on average, or 0.35 for 15% of the
    time. Half a core fails on their SMT siblings too, and anywhere if it is a tenth of the whole host. It warns
    from 0.1 of a core, and when a hypervisor withheld 10% of the time.
    """
    trials = [trial for trial in log.trials if trial.finished and trial.step_ns("timed")]
    if log.attempt is None or not trials:
        return None
    samples = log.telemetry
    span_s = sum(sample.span_s for sample in samples)
    if span_s <= 0:
        return Judgement("unknown", "No telemetry was recorded.", "Measure again, with --again.")
    host = log.attempt.host
    ours = {cpu for trial in trials for cpu in trial.opened.cpus or []} or set(range(host.logical_cpus))

    with_siblings = ours.union(*(core for core in host.cores if ours.intersection(core)))

    def on(cpus: set[int], per_cpu: Sequence[float]) -> float:
        return sum(seconds for cpu, seconds in enumerate(per_cpu) if cpu in cpus)

    def load(seconds: Callable[[Sample], float]) -> float:
        return max(0.0, sum(map(seconds, samples)) / span_s)

    def taken_s(sample: Sample) -> float:
        return on(ours, sample.busy_s) - sample.own_s

    anywhere = load(lambda sample: sample.foreign_s)
    on_our_cores = load(lambda sample: on(with_siblings, sample.busy_s) - sample.own_s)
    widespread = anywhere >= max(FAIL_ANYWHERE, FAIL_SHARE_OF_HOST * host.physical_cores)
    bursts = load(lambda s: s.span_s * (s.span_s >= SHORTEST_BURST_S and taken_s(s) >= BURST * s.span_s))
    stolen = load(lambda sample: on(ours, sample.steal_s or [])) / len(ours)
    used = f"other programs used {anywhere:.2f} of a core on average{_chiefly(samples, span_s, anywhere)}"
    remedy = "Stop the other programs, then measure again with --again."
    if load(taken_s) >= FAIL_ON_OURS or on_our_cores >= FAIL_ANYWHERE or widespread:
        return Judgement("fail", f"The host was busy: while steps were timed, {used}.", remedy)
    if bursts >= FAIL_BURST_SHARE:
        return Judgement("fail", f"The host was busy in bursts, for {bursts:.0%} of the time: {used}.", remedy)
    if anywhere >= WARN_ANYWHERE:
        return Judgement("warn", f"The host was not quite idle: {used}.", remedy)
    if stolen >= WARN_STEAL:
        evidence = f"The hypervisor withheld {stolen:.0%} of the processor time, so absolute times read long."
        return Judgement("warn", evidence, "Measure on a host that is not shared, or at a quieter time.")
    return Judgement("pass", f"Over {span_s:.0f} s of turns, {used}.")


def _chiefly(samples: list[Sample], span_s: float, load: float) -> str:
    used_s: Counter[str] = Counter()
    for sample in samples:
        used_s.update(sample.others_s)
    names = [f"'{name}'" for name, seconds in used_s.most_common(2) if seconds / span_s >= load / 4]
    return f", chiefly {' and '.join(names)}" if names and load >= WARN_ANYWHERE else ""
