"""How a case's budget is spent on rounds."""

from fairstep.measure import pacing
from fairstep.measure.experiment import Experiment
from fairstep.stats.counted import needed_warmup
from fairstep.stats.intervals import FEWEST_ROUNDS

SHORTEST_ROUND = 0.5
"""The share of their usual length to which the last round's turns may be cut."""


def least_block_s(experiment: Experiment) -> float:
    return pacing.least_block_s(arm.device for arm, _ in experiment.arms)


def paced_s(experiment: Experiment, budget_s: float) -> float:
    """What sets the length of trials. A budget that grows with the arms is to buy them all as many rounds."""
    grows = any(arm.added_for or arm.device != "cpu" for arm, _ in experiment.arms)
    return budget_s * min(1, 2 / len(experiment.arms)) if grows else budget_s


def turns_s(experiment: Experiment) -> float:
    """Of all arms together, in one round."""
    return pacing.turns_s(paced_s(experiment, experiment.case.budget_s), len(experiment.arms), experiment.overhead_s)


def next_round_s(experiment: Experiment, share: float = 1.0) -> float:
    """If its turns get this `share` of their usual length."""
    if not experiment.rounds or not experiment.arms:
        return turns_s(experiment)
    step_s = {name: pacing.recent_step_s(trials[-1]) for name, trials in experiment.timed.items()}
    free, block_s = experiment.free_batches, least_block_s(experiment)
    least_s = pacing.FEWEST_TURNS * pacing.block_s(step_s, free, block_s) + pacing.anchor_s(step_s, free, 0, block_s)
    warmup_s = max(needed_warmup(trials).seconds for trials in experiment.timed.values())
    return experiment.overhead_s + len(step_s) * warmup_s + max(share * turns_s(experiment), len(step_s) * least_s)


def left_s(experiment: Experiment) -> float:
    """The fewest rounds are run even if they overdraw it."""
    owed_s = max(1, FEWEST_ROUNDS - experiment.rounds) * next_round_s(experiment, SHORTEST_ROUND)
    return max(experiment.case.budget_s - experiment.context.clock(), owed_s)
