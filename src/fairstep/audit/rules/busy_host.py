from collections import Counter

from fairstep.analysis.measurements import counted_in
from fairstep.audit.evidence import UNRECORDED
from fairstep.audit.registry import EITHER, NEITHER, Judgement, rule
from fairstep.records.model import BUSY, BUSY_HOST, Sample
from fairstep.records.run import CaseLog
from fairstep.stats.busy.clean_turns import SERIOUS_BELOW, Selection
from fairstep.stats.busy.disturbance import slept_rounds
from fairstep.stats.busy.load import HEAVY, Load, in_cores
from fairstep.stats.busy.waits import PRESENT_FROM
from fairstep.stats.counted import series

# Loads are in cores: 1.0 is one core, fully used.
WARN_FROM, NOTICEABLE = 0.1, 0.25
UNSEEN_WINDOWS = "Under WSL, Fairstep cannot see how much of the processor Windows programs use."
_FEW_DROPPED = 0.15
_PAUSED = 0.005
_STOP_THEM = (
    "Stop the other programs, then run the same command{}. It measures further, which helps little while they run."
)
_MOVE = "Run the same command{} at a quieter time, or on a machine that is not shared."
_NARROWER = "On a quiet machine, the same budget would give a narrower interval."


@rule(BUSY_HOST, "case", EITHER, "other programs were using the processor")
def busy_host(log: CaseLog) -> Judgement:
    """Other programs did not slow the steps that count.

    The threads of a step wait for each other, so one shared core can slow a step several times over, and it does not
    slow every variant equally. Fairstep times the variants in short turns, and counts only the turns in which no other
    program kept them waiting for a core, and no hypervisor paused them. The rule warns if that left out more than 15%
    of a variant's turns.

    If too few turns were undisturbed, all of them count, and every interval is widened by what the waiting could
    explain. If that is 7% of a variant's time or more, and a comparison is then left inconclusive, the rule fails. That
    never makes a comparison unfair. A waiver of this rule takes such times as they are, with no wider interval.

    Where waits are not counted, Fairstep goes by how much of the processor other programs used. It sets aside a repeat
    of the measurement in which they took 0.2 of a core from the CPUs that the variants ran on, if few repeats were like
    that. It takes the whole machine for busy if they took 0.2 of a core on average, or 0.35 of a core for 15% of the
    time. The same goes for half a core of those CPUs and their SMT siblings together, and for half a core anywhere if
    that is a tenth of the machine. In any case, the rule warns from 0.1 of a core on the variants' cores, and from half
    a core anywhere.

    A larger machine has more background activity, so 0.5% of each CPU beyond the first two is not counted. Where
    threads cannot be bound to cores, an eighth of each efficiency core is not counted either. A single program that
    uses half a core always counts, and one that uses a quarter of a core causes a warning. If all variants run on a
    GPU, other programs may use a tenth of the usable cores. The result is unknown under WSL, and where the kernel's
    counters do not move, as under gVisor.
    """
    assert log.attempt
    counted, recorded, host = counted_in(log), log.telemetry, log.attempt.host
    samples = [sample for sample in recorded if sample.round not in counted.disturbed_rounds]
    if (span_s := sum(sample.span_s for sample in samples)) <= 0:
        return UNRECORDED
    load = Load.of(host, log.trials)
    anywhere, is_noticeable = in_cores(load.anywhere_s, samples), in_cores(load.busiest_s, samples) >= NOTICEABLE
    cores = f"{in_cores(load.foreign_s, samples):.2f} cores on average"
    held_up = [
        trials for trials in counted.trials if any((t.blocks_of(counted.phase).queued_s > 0).any() for t in trials)
    ]
    selections = [Selection.of(series(trials, counted.phase)) for trials in held_up]
    # Those of an earlier attempt may have been stopped since.
    latest = [sample for sample in samples if sample.round in log.sittings[-1].rounds]
    culprits = _chiefly(latest if latest and in_cores(load.foreign_s, latest) >= WARN_FROM else samples, load)
    flag = "" if BUSY in log.attempt.hindrances else " with --again"
    paused = in_cores(load.stolen_s, samples)
    pauses = f"the virtual machine itself was paused for {paused:.1%} of the time"
    if paused >= _PAUSED and in_cores(load.taken_s, samples) < PRESENT_FROM:
        cause, remedy = pauses, _MOVE.format(flag)
    else:
        cause = f"other programs used {cores}{culprits}{f', and {pauses}' if paused >= _PAUSED else ''}"
        remedy = _STOP_THEM.format(flag)
    if said := _of_turns(selections, cause, remedy):
        return said
    used = f"other programs used {cores}{culprits if anywhere >= WARN_FROM or is_noticeable else ''}"
    remedy = "Stop the other programs, then measure again with --again."
    if aside := set(counted.disturbed_rounds) - slept_rounds(recorded):
        culprits = _chiefly([sample for sample in recorded if sample.round in aside], load)
        evidence = (
            f"Other programs disturbed {len(aside)} of the {log.attempt.method.rounds} repeats of the "
            f"measurement{culprits}. Fairstep left the disturbed times out of every figure."
        )
        return Judgement("warn", evidence, remedy, gains=NEITHER)
    if in_cores(load.with_siblings_s, samples) >= WARN_FROM or anywhere >= HEAVY or is_noticeable:
        return Judgement("warn", f"The machine was not quite idle: {used}.", remedy)
    if not all(map(load.is_counted, samples)):
        return Judgement("unknown", "The machine does not report how busy its processor is.")
    if host.is_wsl:
        return Judgement(
            "unknown", f"Within Linux, {used}. {UNSEEN_WINDOWS}", "Close other Windows programs before you measure."
        )
    return Judgement("pass", f"The machine was quiet during {span_s:.0f} s of timing: {used}.")


def _of_turns(arms: list[Selection], used: str, remedy: str) -> Judgement | None:
    """None if other programs held up few of them."""
    if not arms:
        return None
    if (own_share := min(arm.own_share for arm in arms)) < 1:
        evidence = (
            f"The machine was busy: {used}. Too few steps were undisturbed, so the intervals allow for that load."
        )
        if own_share < SERIOUS_BELOW:
            return Judgement("fail", evidence, remedy)
        return Judgement("warn", evidence, _NARROWER, gains=NEITHER)
    if min(arm.kept.mean() for arm in arms) >= 1 - _FEW_DROPPED:
        return None
    share = min(arm.kept.mean() for arm in arms)
    evidence = (
        f"The machine was in use: {used}. Fairstep counted only the steps that were not held up, which was "
        f"{share:.0%} of those of the variant that was held up most."
    )
    return Judgement("warn", evidence, _NARROWER, gains=NEITHER)


def _chiefly(samples: list[Sample], load: Load) -> str:
    by_name: Counter[str] = Counter()
    by_process: Counter[tuple[str, int]] = Counter()
    for sample in samples:
        by_name.update(sample.others_s)
        by_process.update({(name, pid): sample.others_s.get(name, 0) for name, pid in sample.pids.items()})
    pids = {name: pid for (name, pid), _ in reversed(by_process.most_common())}
    total_s = sum(map(load.foreign_s, samples))
    chief = [name for name, seconds in by_name.most_common(2) if seconds >= total_s / 4]
    names = [f"'{name}' (process {pids[name]})" if name in pids else f"'{name}'" for name in chief]
    return f", mainly {' and '.join(names)}" if names else ""
