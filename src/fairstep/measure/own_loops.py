"""What a round does for arms that run their own loop. Little is known of those until they have started."""

from collections.abc import Sequence
from contextlib import suppress

from fairstep.measure import pacing
from fairstep.measure.experiment import Experiment
from fairstep.measure.trial import LiveTrial
from fairstep.measure.workers.errors import AgainError, EndedError, WorkerError

_WATCHED_STEPS = 2


def note_start(experiment: Experiment, trial: LiveTrial) -> None:
    name = trial.arm.name
    if trial.log.ready and (seen := trial.log.ready.script) and not experiment.learned(name).device:
        experiment.learn(name, device=seen.device.removesuffix(":0"), mode="compile" if seen.compiles else "eager")
        trial.arm = experiment.learned(name).of(trial.arm)


def watch_early(experiment: Experiment, trial: LiveTrial) -> None:
    """In place of a parity check. Eager steps would change a compiled arm's random numbers and its peak memory."""
    name = trial.arm.name
    if trial.arm.compiles or not experiment.learned(name).bears_watching:
        return
    try:
        trial.inspect(_WATCHED_STEPS)
    except EndedError:
        raise
    except WorkerError as error:  # A fault of its own comes again.
        experiment.learn(name, bears_watching=False)
        raise AgainError(f"{name} failed while its operations were watched ({error})") from None
    trial.run(("check", _WATCHED_STEPS))  # Those that were watched, so that the log lacks none.


def probe(experiment: Experiment, trials: Sequence[LiveTrial]) -> None:
    """Only its own process shows which Python and which variables it has. Arms that have the same share a probe."""
    for trial in (one for one in trials if one.capabilities.own_loop and not experiment.learned(one.arm.name).probe):
        alike = (experiment.learned(other.arm.name).probe for other in trials if _setting(other) == _setting(trial))
        with suppress(WorkerError):  # It may have come to its end, and is then probed in the next round.
            experiment.learn(trial.arm.name, probe=next(filter(None, alike), None) or trial.probe())


def after_the_end(experiment: Experiment, trial: LiveTrial, ended: EndedError) -> WorkerError:
    """Raises AgainError if it is long enough to be measured. A length that varies is taken ever shorter."""
    known = experiment.learned(trial.arm.name).length
    if (length := min(ended.steps, known // 2) if known else ended.steps) >= pacing.SHORTEST_SCRIPT:
        experiment.learn(trial.arm.name, length=length)
        raise AgainError(f"{trial.arm.name} came to its end after {ended.steps:,} steps")
    return WorkerError(f"{ended} Fairstep needs at least {pacing.SHORTEST_SCRIPT} to time it.", ended.traceback)


def _setting(trial: LiveTrial) -> object:
    assert trial.log.ready
    seen = trial.log.ready.script
    return seen and (seen.packages, seen.variables, seen.device, trial.log.blocks[-1].threads / trial.log.ready.ranks)
