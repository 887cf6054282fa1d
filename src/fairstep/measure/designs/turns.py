"""Whose step is faster? Fresh trials of all arms take turns, in round after round, until the answer is good enough.

Arms that do not fit in memory together have the same rounds, in which each takes its turns by itself.
"""

from collections.abc import Callable
from functools import partial

from scipy import linalg, ndimage, special  # noqa: F401  Or the statistics would load them in the middle of a round.

from fairstep.measure import budget, own_loops, pacing
from fairstep.measure.designs import design
from fairstep.measure.experiment import Experiment
from fairstep.measure.fitting import run_round
from fairstep.measure.rounds import Round
from fairstep.records.model import Phase, StoppedBy
from fairstep.stats import stopping
from fairstep.stats.busy.clean_turns import SERIOUS_BELOW, Selection
from fairstep.stats.busy.disturbance import slept_rounds
from fairstep.stats.counted import counted_steps, needed_warmup, paired_series
from fairstep.stats.intervals import FEWEST_ROUNDS, Series
from fairstep.stats.pairs import Pair

_LOOK_AGAIN = 1.1
_KEPT_IN_HAND = 1.5
"""Times the least that must follow the first round, which is reckoned before the warm-up is known."""
_ANCHOR_SHARE_IF_BIASED = 0.85


@design(order=20)
def compile_in_the_first_round(experiment: Experiment) -> None:
    """That round must find nothing compiled. The parity check comes next, and can use what it compiles."""
    if _compiles(experiment):
        experiment.announce("compiling, then timing", budget.left_s(experiment))
        _first_round(experiment)
    elif experiment.has_own_loops:  # Whether they compile is not yet known.
        time_the_first_round(experiment)


@design(order=40)
def time_the_first_round(experiment: Experiment) -> None:
    if experiment.arms and not experiment.rounds:
        experiment.announce("timing (repeat 1)", budget.left_s(experiment))
        _first_round(experiment)


@design(order=50)
def take_turns(experiment: Experiment) -> None:
    stopper = _Stopper(experiment)
    while not (stopped_by := stopper.reason_to_stop()):
        stage = f"timing (repeat {experiment.rounds + 1})"
        budget.say_if_short(experiment, stage)
        experiment.announce(stage, budget.left_s(experiment))
        if _parents_are_old(experiment):
            experiment.renew_parents()
        _later_round(experiment, pacing.ANCHOR_SHARE if stopper.phase == "timed" else _ANCHOR_SHARE_IF_BIASED)
        experiment.save(experiment)
    experiment.stopped_by = stopped_by


def _first_round(experiment: Experiment) -> None:
    """It times start-up, is long enough to show where the warm-up ends, and is inspected."""
    began_s = experiment.context.clock()
    _timed_round(experiment, partial(_first_trials, experiment, began_s))
    _look(experiment)


def _first_trials(experiment: Experiment, round_began_s: float, current: Round) -> float:
    clock, case, arms = experiment.context.clock, experiment.case, len(experiment.arms)
    began_s, turns_s, share = clock(), budget.turns_s(experiment), len(current.arms) / arms
    current.start("timed", alone=True, inspected=True)
    current.open()
    # A cold compilation is paid once, and must not be planned for again.
    once_s = clock() - began_s if _compiles(experiment) else 0.0
    if experiment.has_own_loops:
        once_s = sum(trial.log.seconds("first", "compile") for trial in current.trials if trial.arm.compiles)
        experiment.overhead_s = (clock() - began_s - once_s) / share
        turns_s = budget.turns_s(experiment)
    opened_s = clock()
    current.heat_devices(pacing.FIRST_SOAK_S)
    opening_s, heating_s = clock() - began_s - once_s, clock() - opened_s
    left_s = max(experiment.budget_s - once_s, experiment.budget_s / 4)
    trial_s = pacing.first_trial_s(budget.paced_s(experiment, left_s), arms)
    kept_s = _KEPT_IN_HAND * budget.after_first_turns_s(experiment)
    room_s = min(pacing.FIRST_ROUND_SHARE * left_s, left_s - round_began_s - kept_s)
    deadline_s = clock() + share * room_s - opening_s
    # Its turns count like any others, so the length of the first trial costs little precision.
    current.turns_for(trial_s - turns_s / arms / 2)
    current.take_turns(share * turns_s / 2, pacing.ANCHOR_SHARE)
    current.turns_until_known(deadline_s)
    current.finish(split=True, chores=case.chores)
    current.inspect(case.trace, budget.inspected_steps(experiment))
    return opening_s - heating_s * (1 - pacing.LATER_SOAK_S / pacing.FIRST_SOAK_S)


def _later_round(experiment: Experiment, anchor_share: float) -> None:
    clock, case = experiment.context.clock, experiment.case
    is_detailed = experiment.rounds < pacing.DETAILED_ROUNDS
    is_cold = _compiles(experiment) and experiment.rounds in experiment.resumed_after
    # What is left is shared among the rounds that are still owed.
    owed = budget.owed_rounds(experiment) or (2 if experiment.whole_trials else 1)
    usual_s = budget.turns_s(experiment)
    spare_s = budget.unspent_s(experiment) / owed - (budget.next_round_s(experiment) - usual_s)
    turns_s = max(min(usual_s, spare_s), budget.SHORTEST_ROUND * usual_s)

    def trials(current: Round) -> float:
        began_s, share = clock(), len(current.arms) / len(experiment.arms)
        current.start("timed", alone=False, inspected=False)
        current.open()
        current.heat_devices(pacing.LATER_SOAK_S)
        opening_s, compiled_s = clock() - began_s, current.compiling_s
        current.turns_until_warm({name: needed_warmup(trials) for name, trials in experiment.timed.items()})
        current.take_turns(share * turns_s, anchor_share)
        current.finish(split=is_detailed and clock() < experiment.budget_s, chores=case.chores if is_detailed else [])
        return share * experiment.overhead_s if is_cold else opening_s + current.compiling_s - compiled_s

    _timed_round(experiment, trials)


def _timed_round(experiment: Experiment, run_trials: Callable[[Round], float]) -> None:
    """`run_trials` returns what a later round would spend on opening them. Afterwards, the experiment has them."""
    opening_s: dict[Round, float] = {}

    def body(current: Round) -> None:
        opening_s[current] = run_trials(current)
        own_loops.probe(experiment, current.trials)

    parts = run_round(experiment, experiment.rounds + 1, body)
    for part in parts:
        for trial in part.trials:
            experiment.timed[trial.arm.name].append(trial.log)
        experiment.samples += part.samples
        experiment.drop(part.failures)
    experiment.overhead_s = sum(opening_s[part] + part.closing_s for part in parts)
    experiment.rounds += 1


def _look(experiment: Experiment) -> tuple[Phase, list[Series]]:
    """The steps that count so far. It also renews the running estimate."""
    if not experiment.arms:
        return "timed", []
    whole_trials = experiment.whole_trials
    counted = counted_steps(list(experiment.timed.values()), experiment.samples, experiment.context.host, whole_trials)
    series = paired_series(counted.trials, counted.phase, whole_trials)
    by_arm = {arm.name: own for (arm, _), own in zip(experiment.arms, series, strict=True) if own.rounds}
    # As in the report, an earlier commit is the baseline.
    baseline = min((arm for arm, _ in experiment.arms), key=lambda arm: not arm.source).name
    pairs = {name: Pair.of(by_arm[baseline], own, whole_trials) for name, own in by_arm.items() if name != baseline}
    listed = {arm.name for arm, _ in experiment.arms if not arm.is_for_a_tuning}
    experiment.so_far = [
        (baseline, name, pair.bounded(pair.as_timed)) for name, pair in pairs.items() if name in listed
    ]
    selections = [pair.above for pair in pairs.values()] + [pair.below for pair in pairs.values()]
    is_busy = any(one.own_share < SERIOUS_BELOW for one in selections or map(Selection.of, by_arm.values()))
    is_busy &= not experiment.has_no_rival
    experiment.is_too_busy = is_busy and _is_open(pairs, by_arm, whole_trials)
    return counted.phase, series


def _is_open(against_the_baseline: dict[str, Pair], arms: dict[str, Series], whole_trials: bool) -> bool:
    """Whether a lone arm's time is, a comparison with the baseline, or which arm is the fastest."""
    ranked = sorted(against_the_baseline, key=lambda name: arms[name].value)
    pairs = list(against_the_baseline.values())
    if ranked and arms[ranked[0]].value == min(own.value for own in arms.values()):
        pairs += [Pair.of(arms[other], arms[ranked[0]], whole_trials) for other in ranked[1:]]
    ratios = [pair.bounded(pair.as_timed) for pair in pairs]
    return not ratios or not all(ratio.excludes(1) for ratio in ratios)


def _compiles(experiment: Experiment) -> bool:
    return any(arm.compiles for arm, _ in experiment.arms)


def _parents_are_old(experiment: Experiment) -> bool:
    parents, now_s, budget_s = experiment.parents, experiment.context.clock(), experiment.budget_s
    if parents.cancel_out(placement for _, placement in experiment.arms):
        return False
    if parents.generations == 1 and not pacing.renewing_pays(budget_s, parents.start_s):
        return False
    next_round_s = budget.next_round_s(experiment)
    age_s = now_s + next_round_s / 2 - parents.began_s
    affordable = now_s + parents.start_s + next_round_s <= budget_s
    return affordable and age_s > pacing.generation_s(budget_s, parents.start_s)


class _Stopper:
    """Decides from the rounds so far whether to run another."""

    def __init__(self, experiment: Experiment) -> None:
        self.phase: Phase = "timed"
        """The one whose steps would be counted."""
        self._experiment, self._looked = experiment, 0

    def reason_to_stop(self) -> StoppedBy | None:
        experiment, rounds = self._experiment, self._experiment.rounds
        if not experiment.arms:
            return "no_arms"
        if experiment.has_no_rival:
            return "no_rival"
        series = None
        # Looking costs time in proportion to all that was logged, so a long case looks less and less often.
        if rounds >= _LOOK_AGAIN * self._looked:
            self._looked = rounds
            self.phase, series = _look(experiment)
        awake = rounds - min(len(slept_rounds(experiment.samples)), FEWEST_ROUNDS)
        if awake < FEWEST_ROUNDS or budget.owed_rounds(experiment):
            return None
        # A warm-up that was found late may have left some rounds without a turn that counts.
        if series and min(own.round_count for own in series) < FEWEST_ROUNDS and rounds < 2 * FEWEST_ROUNDS:
            return None
        if series and stopping.precise_enough(series, experiment.case.target_error, experiment.whole_trials):
            return "target_error"
        next_s = budget.next_round_s(experiment, budget.SHORTEST_ROUND) * (2 if experiment.whole_trials else 1)
        if next_s <= budget.unspent_s(experiment):
            return None
        if series is None:
            _look(experiment)
        return "budget"
