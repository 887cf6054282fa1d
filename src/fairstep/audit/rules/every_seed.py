from collections.abc import Sequence

from fairstep.analysis.measurements import Measurement
from fairstep.analysis.searches.seeds import trainings_of
from fairstep.audit.evidence import counted
from fairstep.audit.registry import RIVALS, Judgement, rule
from fairstep.stats.targets.arrivals import Arrival


@rule("every-seed", "arm", RIVALS, "every seed was trained to its end")
def every_seed(measurement: Measurement) -> Judgement | None:
    """The variant trained from every seed until it met its target, diverged or ran out of steps.

    The rule warns if a training crashed, also in tuning, or if a script ended by itself before `max_steps`. Either
    counts as a miss that is known to take longer than it had run. It also warns if seeds are missing because the run
    was stopped. Outside tuning, a crash or a missing seed makes the gate `broken`.
    """
    if not measurement.log.target or measurement.arm.added_for:
        return None
    trained, seeds = measurement.to_target.trained if measurement.to_target else [], trainings_of(measurement.log).seeds
    tried = [one for own in measurement.tuning.tried.values() for one in own] if measurement.tuning else []
    if said := _crashes(trained, "to the target") or _crashes(tried, "for tuning"):
        return said
    if len(trained) < seeds:
        evidence = f"It has trained to the target from only {len(trained)} of its {counted(seeds, 'seed')}."
        return Judgement("warn", evidence, "Run the same command again. The seeds that were finished are kept.")
    if ended := [one for one in trained if one.fate == "ended"]:
        evidence = f"It ended by itself, short of the target and of `max_steps`, in {counted(len(ended), 'training')}."
        return Judgement("warn", evidence, "Let the script train for longer, with more steps or more epochs.")
    return Judgement("pass", f"It trained from all of its {counted(seeds, 'seed')}.")


def _crashes(trainings: Sequence[Arrival], purpose: str) -> Judgement | None:
    if not (crashed := [one for one in trainings if one.fate == "crashed"]):
        return None
    first, closed = crashed[0], crashed[0].trial.closed
    error = " ".join((closed.error if closed and closed.error else "Its log is incomplete").split())
    evidence = (
        f"It crashed in {len(crashed)} of its {counted(len(trainings), 'training')} {purpose}, and each crash counts "
        f"as a miss. For {first.arm} from seed {first.seed}, after {counted(first.trained_steps, 'step')}, the error "
        f"was: {error.removesuffix('.')}."
    )
    return Judgement("warn", evidence, "Fix that error. If no file has to change, measure again with --again.")
