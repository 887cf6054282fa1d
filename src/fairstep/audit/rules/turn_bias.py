from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import NEITHER, Judgement, rule
from fairstep.stats.counted import is_biased, turn_bias
from fairstep.stats.intervals import CONFIDENCE

UNKNOWN_FROM = 0.25
_MOSTLY = 0.9


@rule("turn-bias", "arm", NEITHER, "timing in short bursts changed the step time")
def short_turns_read_true(measurement: Measurement) -> Judgement | None:
    """Timing a variant in short bursts did not change its step time.

    Fairstep lets the variants run a few steps each in alternation, so that a slow moment of the machine affects all of
    them equally. To check that the pauses do no harm, each process also runs one long, unbroken stretch of steps.

    The rule warns if the steps of the short bursts differ from those of the long stretches by more than 2%, at 99%
    confidence. The times of all variants of the workload are then taken from their long stretches, which is correct but
    less precise. The result is unknown if the long stretches are too few to rule out a bias of 25%.
    """
    if not any(trial.blocks_of("anchor") for trial in measurement.logged):
        return None
    setting = "A smaller `target_error`" if measurement.stopped_early else "A larger `budget`"
    too_short = "It was not measured for long enough to check whether timing it in short bursts changed its speed."
    settle: str | None = f"{setting} in the suite file would settle this."
    if measurement.timing.own_share < 1 or measurement.timing.counted_turns < _MOSTLY * measurement.timing.turns:
        too_short = "It was held up by other programs too often to check whether short bursts changed its speed."
        settle = None
    shown = turn_bias(measurement.trials, CONFIDENCE)
    if shown is None or shown.low is None or shown.high is None:
        return Judgement("unknown", too_short, settle)
    measured = (
        f"steps took {shown.value:.3f} times as long in short bursts as in long stretches ({shown.low:.3f} to "
        f"{shown.high:.3f})"
    )
    if not is_biased(turn_bias(measurement.trials)):
        if max(shown.high - 1, 1 - shown.low) > UNKNOWN_FROM:
            return Judgement("unknown", f"{too_short} Its {measured}.", settle)
        return Judgement("pass", f"Its {measured}.")
    evidence = (
        "It changes speed when it is timed in short bursts, so this workload's figures come only from long, unbroken "
        f"stretches of steps. Its {measured}."
    )
    return Judgement("warn", evidence, f"{setting} in the suite file would narrow the intervals, if they are too wide.")
