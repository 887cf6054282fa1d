"""Whose step is faster? Fresh trials of all arms take turns, in round after round, until the answer is good enough."""

from collections.abc import Iterator
from contextlib import contextmanager

from scipy import linalg, ndimage, special  # noqa: F401  Or the statistics would load them in the middle of a round.

from fairstep.measure import budget, pacing
from fairstep.measure.designs import design
from fairstep.measure.experiment import Experiment
from fairstep.measure.rounds import Round
from fairstep.records.model import Phase, StoppedBy
from fairstep.stats import stopping
from fairstep.stats.counted import counted_steps, needed_warmup, paired_series
from fairstep.stats.disturbance import slept_rounds
from fairstep.stats.intervals import FEWEST_ROUNDS

_MOST_OWED_ROUNDS = FEWEST_ROUNDS + 2
_LOOK_AGAIN = 1.1
_ANCHOR_SHARE_IF_BIASED = 0.85


@design(order=20)
def compile_in_the_first_round(experiment: Experiment) -> None:
    """That round must find nothing compiled. The parity check comes next, and can use what it compiles."""
    if _compiles(experiment):
        experiment.announce("compiling, then timing", budget.left_s(experiment))
        _first_round(experiment)


@design(order=40)
def take_turns(experiment: Experiment) -> None:
    stopper = _Stopper(experiment)
    while not (stopped_by := stopper.reason_to_stop()):
        experiment.announce(f"timing (repeat {experiment.rounds + 1})", budget.left_s(experiment))
        if not experiment.rounds:
            _first_round(experiment)
            continue
        if _parents_are_old(experiment, stopper.needs_more_rounds):
            experiment.renew_parents()
        _later_round(experiment, pacing.ANCHOR_SHARE if stopper.phase == "timed" else _ANCHOR_SHARE_IF_BIASED)
    experiment.stopped_by = stopped_by


def _first_round(experiment: Experiment) -> None:
    """It times start-up, is long enough to show where the warm-up ends, and is inspected."""
    clock, case = experiment.context.clock, experiment.case
    began, turns_s, arms = clock(), budget.turns_s(experiment), len(experiment.arms)
    with _timed_round(experiment, first=True) as current:
        # A cold compilation is paid once, and must not be planned for again.
        once_s = clock() - began if _compiles(experiment) else 0.0
        current.heat_devices(pacing.FIRST_SOAK_S)
        experiment.overhead_s = clock() - began - once_s
        left_s = max(case.budget_s - once_s, case.budget_s / 4)
        # Its turns count like any others, so the length of the first trial costs little precision.
        current.turns_for(pacing.first_trial_s(budget.paced_s(experiment, left_s), arms) - turns_s / arms / 2)
        current.take_turns(turns_s / 2, pacing.ANCHOR_SHARE)
        current.turns_until_known(began + once_s + pacing.FIRST_ROUND_SHARE * left_s)
        current.finish(split=True, chores=case.chores)
        current.inspect(case.trace)


def _later_round(experiment: Experiment, anchor_share: float) -> None:
    clock, case = experiment.context.clock, experiment.case
    began, turns_s = clock(), budget.turns_s(experiment)
    is_detailed = experiment.rounds < pacing.DETAILED_ROUNDS
    with _timed_round(experiment, first=False) as current:
        current.heat_devices(pacing.LATER_SOAK_S)
        opening_s, compiled_s = clock() - began, current.compiling_s
        current.turns_until_warm({name: needed_warmup(trials) for name, trials in experiment.timed.items()})
        left_s = case.budget_s - clock() - opening_s
        current.take_turns(max(min(turns_s, left_s), budget.SHORTEST_ROUND * turns_s), anchor_share)
        experiment.overhead_s = opening_s + current.compiling_s - compiled_s
        current.finish(split=is_detailed and clock() < case.budget_s, chores=case.chores if is_detailed else [])


@contextmanager
def _timed_round(experiment: Experiment, first: bool) -> Iterator[Round]:
    """Its trials have made their first steps. Afterwards, the experiment has them."""
    with Round(experiment, experiment.rounds + 1) as current:
        current.start("timed", alone=first, inspected=first)
        current.open()
        yield current
    for trial in current.trials:
        experiment.timed[trial.arm.name].append(trial.log)
    experiment.samples += current.samples
    experiment.drop(current.failures)
    experiment.rounds += 1


def _compiles(experiment: Experiment) -> bool:
    return any(arm.compiles for arm, _ in experiment.arms)


def _parents_are_old(experiment: Experiment, needs_more_rounds: bool) -> bool:
    parents, now_s, budget_s = experiment.parents, experiment.context.clock(), experiment.case.budget_s
    if parents.cancel_out(placement for _, placement in experiment.arms):
        return False
    next_round_s = budget.next_round_s(experiment)
    pressed = now_s + parents.start_s + 3 * next_round_s > budget_s
    if pressed and (needs_more_rounds or parents.generations < FEWEST_ROUNDS):
        return True
    age_s = now_s + next_round_s / 2 - parents.began_s
    affordable = now_s + parents.start_s + next_round_s <= budget_s
    return affordable and age_s > pacing.generation_s(budget_s, parents.start_s)


class _Stopper:
    """Decides from the rounds so far whether to run another."""

    def __init__(self, experiment: Experiment) -> None:
        self.phase: Phase = "timed"
        """The one whose steps would be counted."""
        self.needs_more_rounds = False
        """Whether an interval still lacks independent rounds, which are then run beyond the budget."""
        self._experiment, self._looked = experiment, 0

    def reason_to_stop(self) -> StoppedBy | None:
        experiment, rounds = self._experiment, self._experiment.rounds
        if not experiment.arms:
            return "no_arms"
        if rounds - min(len(slept_rounds(experiment.samples)), FEWEST_ROUNDS) < FEWEST_ROUNDS:
            return None
        # Looking costs time in proportion to all that was logged, so a long case looks less and less often.
        if rounds >= _LOOK_AGAIN * self._looked:
            self._looked = rounds
            counted = counted_steps(list(experiment.timed.values()), experiment.samples, experiment.context.host)
            self.phase = counted.phase
            series = paired_series(counted.trials, counted.phase)
            if stopping.precise_enough(series, experiment.case.target_error):
                return "target_error"
            self.needs_more_rounds = rounds < _MOST_OWED_ROUNDS and stopping.fewest_units(series) < FEWEST_ROUNDS
        if self.needs_more_rounds:
            return None
        ends_s = experiment.context.clock() + budget.next_round_s(experiment, budget.SHORTEST_ROUND)
        return "budget" if ends_s > experiment.case.budget_s else None
