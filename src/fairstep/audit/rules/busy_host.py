from collections import Counter
from collections.abc import Callable

from fairstep.audit.evidence import UNRECORDED
from fairstep.audit.registry import EITHER, NEITHER, Judgement, rule
from fairstep.records.model import Sample
from fairstep.records.run import CaseLog
from fairstep.stats.disturbance import disturbed_rounds, slept_rounds
from fairstep.stats.load import DISTURBED_FROM, HEAVY, WIDESPREAD_SHARE, Load

# Loads are in cores: 1.0 is one core, fully used.
BURST, FAIL_BURST_SHARE = 0.35, 0.15
WARN_FROM, NOTICEABLE = 0.1, 0.25
# The kernel counts in steps of 10 ms, which would make a burst of any shorter sample.
SHORTEST_BURST_S = 0.3
UNSEEN_WINDOWS = "Under WSL, Fairstep cannot see how much of the processor Windows programs use."


@rule("busy-host", "case", EITHER, "other programs were using the processor")
def busy_host(log: CaseLog) -> Judgement:
    """Nothing else used the processor while steps were timed.

    The threads of a step wait for each other, so one shared core can slow a step several times over, and it does not
    slow every variant equally. The rule fails if other programs took 0.2 of a core on average from the CPUs that the
    variants ran on, or 0.35 of a core for 15% of the time. It also fails if they took half a core from those CPUs and
    their SMT siblings together, or half a core anywhere if that is a tenth of the whole machine. It warns from 0.1 of a
    core on the variants' cores, and from half a core anywhere.

    Fairstep repeats its measurement several times, and sets aside a repeat that other programs disturbed. The rule does
    not judge such repeats, but it warns that there were some.

    A larger machine has more background activity, so 0.5% of each CPU beyond the first two is not counted. Where
    threads cannot be bound to cores, an eighth of each efficiency core is not counted either. A single program that
    uses half a core always counts, and one that uses a quarter of a core causes a warning. If all variants run on a
    GPU, other programs may use a tenth of the usable cores. The result is unknown under WSL, and where the kernel's
    counters do not move, as under gVisor.
    """
    assert log.attempt
    recorded, host = log.telemetry, log.attempt.host
    aside = disturbed_rounds(recorded, [log.trials], host)
    samples = [sample for sample in recorded if sample.round not in aside]
    span_s = sum(sample.span_s for sample in samples)
    if span_s <= 0:
        return UNRECORDED
    load = Load.of(host, log.trials)

    def mean(seconds: Callable[[Sample], float]) -> float:
        return max(0.0, sum(map(seconds, samples)) / span_s)

    anywhere, on_our_cores = mean(load.anywhere_s), mean(load.with_siblings_s)
    widespread = anywhere >= max(HEAVY, WIDESPREAD_SHARE * host.physical_cores)
    bursts = mean(lambda s: s.span_s if s.span_s >= SHORTEST_BURST_S and load.taken_s(s) >= BURST * s.span_s else 0.0)
    is_noticeable = mean(load.busiest_s) >= NOTICEABLE
    culprits = _chiefly(samples, load) if anywhere >= WARN_FROM or bursts >= FAIL_BURST_SHARE or is_noticeable else ""
    used = f"other programs used {mean(load.foreign_s):.2f} cores on average{culprits}"
    remedy = "Stop the other programs, then measure again with --again."
    if mean(load.taken_s) >= DISTURBED_FROM or on_our_cores >= HEAVY or widespread:
        return Judgement("fail", f"The machine was busy while steps were timed: {used}.", remedy)
    if bursts >= FAIL_BURST_SHARE:
        return Judgement("fail", f"The machine was busy in bursts, for {bursts:.0%} of the time: {used}.", remedy)
    if aside := aside - slept_rounds(recorded):
        culprits = _chiefly([sample for sample in recorded if sample.round in aside], load)
        evidence = (
            f"Other programs disturbed {len(aside)} of the {log.attempt.method.rounds} repeats of the "
            f"measurement{culprits}. Fairstep left the disturbed times out of every figure."
        )
        return Judgement("warn", evidence, remedy, gains=NEITHER)
    if on_our_cores >= WARN_FROM or anywhere >= HEAVY or is_noticeable:
        return Judgement("warn", f"The machine was not quite idle: {used}.", remedy)
    if not all(map(load.is_counted, samples)):
        return Judgement("unknown", "The machine does not report how busy its processor is.")
    if host.is_wsl:
        return Judgement(
            "unknown", f"Within Linux, {used}. {UNSEEN_WINDOWS}", "Close other Windows programs before you measure."
        )
    return Judgement("pass", f"The machine was quiet during {span_s:.0f} s of timing: {used}.")


def _chiefly(samples: list[Sample], load: Load) -> str:
    used_s: Counter[str] = Counter()
    for sample in samples:
        used_s.update(sample.others_s)
    total_s = sum(map(load.foreign_s, samples))
    names = [f"'{name}'" for name, seconds in used_s.most_common(2) if seconds >= total_s / 4]
    return f", mainly {' and '.join(names)}" if names else ""
