"""How a case's budget is spent. All that it does but `train_steps` comes out of it."""

from fairstep.measure import pacing
from fairstep.measure.experiment import Experiment, Status
from fairstep.stats.counted import needed_warmup
from fairstep.stats.intervals import FEWEST_ROUNDS

SHORTEST_ROUND = 0.5
"""The share of their usual length to which the last round's turns may be cut."""
_TOLERATED_S, _MARGIN = 1.0, 0.01
_SAID_AGAIN_FROM = 1.25
_WATCHING_SLOWS = 1.5
_SETTLING_ADDS = 1.4
_WHOLE_TRIALS_PACE = 0.25
"""Their error comes from how the host changes between two of them, so many short ones beat a few long ones."""


def least_block_s(experiment: Experiment) -> float:
    return pacing.least_block_s(arm.device for arm, _ in experiment.arms)


def paced_s(experiment: Experiment, budget_s: float) -> float:
    """What sets the length of trials. A budget that grows with the arms is to buy them all as many rounds."""
    grows = any(arm.is_added or arm.device != "cpu" for arm, _ in experiment.arms)
    return _pace(experiment) * (budget_s * min(1, 2 / len(experiment.arms)) if grows else budget_s)


def turns_s(experiment: Experiment) -> float:
    """Of all arms together, in one round."""
    overhead_s = _pace(experiment) * experiment.overhead_s
    budget_s = paced_s(experiment, experiment.budget_s)
    usual_s = pacing.turns_s(budget_s, len(experiment.arms), overhead_s)
    # A script that is slow to start overdraws its budget anyway, and should then give more than a few steps.
    return max(usual_s, min(overhead_s, budget_s / 4)) if experiment.has_own_loops else usual_s


def step_times(experiment: Experiment) -> dict[str, float]:
    """By arm, as far as they are known."""
    checked = {
        name: min(trial.step_ns()) / 1e9 for name, trial in experiment.checks.items() if name in experiment.timed
    }
    return checked | {name: pacing.recent_step_s(trials[-1]) for name, trials in experiment.timed.items() if trials}


def inspected_steps(experiment: Experiment) -> int | None:
    step_s = step_times(experiment)
    return pacing.inspected_steps(experiment.budget_s, max(step_s.values())) if step_s else None


def owed_rounds(experiment: Experiment) -> int:
    """Those that are run whatever the budget. Whole trials come in pairs of rounds, whose orders are opposite."""
    if experiment.has_no_rival:
        return max(0, 1 - experiment.rounds)
    # Only its own trials show a resumed attempt which modules to keep.
    after_resuming = int(experiment.rounds in experiment.resumed_after)
    if experiment.whole_trials and len(experiment.arms) > 1:
        return max(pacing.FEWEST_WHOLE_ROUNDS - experiment.rounds, experiment.rounds % 2 or 2 * after_resuming)
    return max(FEWEST_ROUNDS - experiment.rounds, after_resuming)


def next_round_s(experiment: Experiment, share: float = 1.0) -> float:
    """If its turns get this `share` of their usual length. It is not the first."""
    if not (step_s := step_times(experiment)):
        return share * turns_s(experiment)
    groups = [{name: one} for name, one in step_s.items()] if experiment.whole_trials else [step_s]
    least_s = sum(len(group) * _least_turns_s(experiment, group) for group in groups)
    warmup_s = max((needed_warmup(trials).seconds for trials in experiment.timed.values() if trials), default=0.0)
    return _opening_s(experiment) + len(step_s) * warmup_s + max(share * turns_s(experiment), least_s)


def replay_s(experiment: Experiment, arms: int) -> float:
    """For each of so many replays, once the first round has ended."""
    spare_s = unspent_s(experiment) - _opening_s(experiment) - _rounds_s(experiment, owed_rounds(experiment))
    share_s = _pace(experiment) * pacing.REPLAY_SHARE * experiment.budget_s
    return max(pacing.LEAST_REPLAY_S, min(share_s, spare_s) / arms)


def unspent_s(experiment: Experiment) -> float:
    """Less a little, since a round always takes somewhat longer than was planned."""
    return (1 - _MARGIN) * experiment.budget_s - experiment.context.clock()


def after_first_turns_s(experiment: Experiment) -> float:
    """The least that must follow the first round's turns: its inspection, the replays, and the rounds that are owed."""
    step_s, later = step_times(experiment), max(0, owed_rounds(experiment) - 1)
    inspection_s = ((inspected_steps(experiment) or 0) + 2) * _WATCHING_SLOWS * sum(step_s.values())
    return inspection_s + _replays_s(experiment) + _rounds_s(experiment, later)


def least_left_s(experiment: Experiment) -> float:
    if experiment.rounds or not experiment.arms:
        is_replayed = "replay_first_trials" in experiment.designs_done
        return _rounds_s(experiment, owed_rounds(experiment)) + (0 if is_replayed else _replays_s(experiment))
    arms = len(experiment.arms)
    trials_s = arms * pacing.first_trial_s(paced_s(experiment, experiment.budget_s), arms)
    first_s = max(next_round_s(experiment, 0), _opening_s(experiment) + trials_s) + _soaks_s(experiment)
    return first_s + after_first_turns_s(experiment)


def left_s(experiment: Experiment) -> float:
    """At most. The least that gives an interval is run even if it overdraws the budget."""
    step_s = step_times(experiment)
    training_s = sum((arm.train_steps or 0) * step_s.get(arm.name, 0) for arm, _ in experiment.arms)
    in_budget_s = 0.0 if experiment.has_no_rival else experiment.budget_s - experiment.context.clock()
    return max(in_budget_s, least_left_s(experiment)) + training_s


def say_if_short(experiment: Experiment, stage: str, before_s: float = 0.0) -> None:
    """`before_s` is what the present stage still needs."""
    now_s = experiment.context.clock()
    needed_s = now_s + before_s + least_left_s(experiment)
    if needed_s > max(experiment.budget_s, _SAID_AGAIN_FROM * experiment.said_needed_s) + _TOLERATED_S:
        experiment.said_needed_s = needed_s
        experiment.progress(Status(stage, now_s, before_s + left_s(experiment), needed_s=needed_s))


def _pace(experiment: Experiment) -> float:
    return _WHOLE_TRIALS_PACE if experiment.whole_trials else 1.0


def _least_turns_s(experiment: Experiment, step_s: dict[str, float]) -> float:
    """For each of the arms that take turns with each other."""
    free, least_s = experiment.free_batches, least_block_s(experiment)
    block_s = pacing.block_s(step_s, free, least_s)
    settling = _SETTLING_ADDS if min(step_s.values()) < pacing.NO_SETTLING_FROM_S else 1
    return pacing.FEWEST_TURNS * block_s * settling + pacing.anchor_s(step_s, free, 0, least_s)


def _opening_s(experiment: Experiment) -> float:
    if experiment.rounds or experiment.has_own_loops:
        return experiment.overhead_s
    step_s = step_times(experiment)
    checks = {name: trial for name, trial in experiment.checks.items() if name in step_s and trial.ready}
    return _soaks_s(experiment) * pacing.LATER_SOAK_S / pacing.FIRST_SOAK_S + sum(
        trial.startup_s() - trial.opened.parent_s + max(step_s[name], pacing.LEAST_WARMUP_S)
        for name, trial in checks.items()
    )


def _soaks_s(experiment: Experiment) -> float:
    """Of the first round."""
    devices = [arm.device for arm, _ in experiment.arms if arm.device != "cpu"]
    return len(devices if experiment.whole_trials else set(devices)) * pacing.FIRST_SOAK_S


def _rounds_s(experiment: Experiment, rounds: int) -> float:
    return rounds * next_round_s(experiment, SHORTEST_ROUND) if experiment.arms else 0.0


def _replays_s(experiment: Experiment) -> float:
    """The least, if every arm is replayed."""
    if len(experiment.arms) < 2 or experiment.has_own_loops:
        return 0.0
    step_s = step_times(experiment).values()
    return _opening_s(experiment) + sum(max(pacing.LEAST_REPLAY_S, _WATCHING_SLOWS * one) for one in step_s)
