"""Drops the arms with fewer threads that cannot win or do not fit, before they cost the other arms time or memory."""

from collections.abc import Iterator

from fairstep.hosts.cgroups import room_bytes
from fairstep.measure.designs import design
from fairstep.measure.experiment import Experiment
from fairstep.measure.spec import TrialSpec
from fairstep.measure.workers.errors import SkippedError, WorkerError
from fairstep.measure.workers.process import Placement
from fairstep.records.model import Arm

_HOPELESS_RATIO, _HOPELESS_FROM_S = 2.0, 0.1
_STEPS, _ENOUGH_S = 4, 5.0


@design(order=10)
def drop_hopeless_arms(experiment: Experiment) -> None:
    experiment.drop(dict(_hopeless_arms(experiment)))


def _hopeless_arms(experiment: Experiment) -> Iterator[tuple[str, WorkerError]]:
    """From the most threads down. Below a count that is hopeless, none is tried."""
    arms = experiment.arms
    added = sorted((one for one in arms if one.arm.added_for), key=lambda one: one.placement.threads, reverse=True)
    original = next((one for one in arms if added and one.arm.name == added[0].arm.added_for), None)
    if original is None or (sized := _sized(experiment, *original)) is None:
        return
    best_s, peak_bytes = sized
    if peak_bytes:
        room = max(0, room_bytes() // peak_bytes - (len(arms) - len(added)))
        reason = "It would not fit in memory beside the variants that the suite file lists."
        yield from ((arm.name, SkippedError(reason)) for arm, _ in added[room:])
        added = added[:room]
    for place, (arm, placement) in enumerate(added):
        if (sized := _sized(experiment, arm, placement)) is None:
            continue
        if (step_s := sized[0]) > max(_HOPELESS_RATIO * best_s, _HOPELESS_FROM_S):
            reason = (
                f"A step of {arm.name} took {step_s / best_s:.1f} times as long as with more threads, "
                "so neither it nor any variant with fewer threads was timed."
            )
            yield from ((other.name, SkippedError(reason)) for other, _ in added[place:])
            return
        best_s = min(best_s, step_s)


def _sized(experiment: Experiment, arm: Arm, placement: Placement) -> tuple[float, int | None] | None:
    """The quickest of a few steps, and the peak of memory. None if they fail: the arm's own trials then say why."""
    try:
        with experiment.trial(TrialSpec(arm, placement, "sizing")) as trial:
            trial.run(("first", 1))
            while len(trial.log.step_ns()) < _STEPS and trial.log.seconds("warmup") < _ENOUGH_S:
                trial.run(("warmup", 1))
            trial.note_memory()
    except WorkerError:
        return None
    return min(trial.log.step_ns()) / 1e9, trial.log.closed.peak_memory_bytes if trial.log.closed else None
