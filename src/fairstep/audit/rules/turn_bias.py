from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import NEITHER, Judgement, rule
from fairstep.stats.counted import is_biased, turn_bias
from fairstep.stats.intervals import CONFIDENCE

UNKNOWN_FROM = 0.25


@rule("turn-bias", "arm", NEITHER)
def short_turns_read_true(measurement: Measurement) -> Judgement | None:
    """Taking short turns did not change its step time.

    Each trial also runs one long, unbroken block. It warns if the short turns differ from those by more than 2%, at
    99% confidence. All arms of the case are then read from their long blocks, which is right but less precise. It is
    unknown if the long blocks leave room for a bias of 25%.
    """
    if not any(trial.blocks_of("anchor") for trial in measurement.logged):
        return None
    longer = "Lower the suite's `target_error`" if measurement.stopped_early else "Raise the suite's `budget`"
    shown = turn_bias(measurement.trials, CONFIDENCE)
    if shown is None or shown.low is None or shown.high is None:
        return Judgement("unknown", "Too few long blocks were timed to tell.", f"{longer}.")
    evidence = (
        f"Short turns read {shown.value - 1:+.1%} against long blocks ({shown.low - 1:+.1%} to {shown.high - 1:+.1%})"
    )
    if not is_biased(turn_bias(measurement.trials)):
        if max(shown.high - 1, 1 - shown.low) > UNKNOWN_FROM:
            return Judgement("unknown", f"{evidence}, too rough to rule out a bias.", f"{longer}.")
        return Judgement("pass", f"{evidence}.")
    return Judgement(
        "warn",
        f"{evidence}, so the case's figures come from the long blocks alone.",
        f"{longer} if their intervals are too wide.",
    )
