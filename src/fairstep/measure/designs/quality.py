"""`train_steps`: trains each arm for a fixed number of steps, and evaluates all their weights on one backend."""

import statistics
from contextlib import suppress

from fairstep.measure import pacing
from fairstep.measure.designs import design
from fairstep.measure.experiment import Experiment
from fairstep.measure.spec import TrialSpec
from fairstep.measure.trial import LiveTrial
from fairstep.measure.workers.errors import WorkerError
from fairstep.records.model import Quality

_CHUNK_S = 2.0


@design(order=60)
def train_and_evaluate(experiment: Experiment) -> None:
    """A failure here leaves the timed rounds standing."""
    models = [placed for placed in experiment.arms if experiment.capabilities(placed.arm).has_model]
    for arm, placement in models:
        if not arm.train_steps:
            continue
        judge = next((placed for placed in models if placed.arm.device == "cpu"), models[0])
        spec = TrialSpec(arm, placement, "training", round=experiment.rounds + 1)
        with suppress(WorkerError), experiment.trial(spec) as trial:
            _train(experiment, trial, arm.train_steps)
            weights = trial.save_weights()
            trial.end_worker()
            with experiment.judge(spec, judge.placement) as evaluate:
                metrics = evaluate(weights) or {}
            trial.note(Quality(steps=arm.train_steps, metrics=metrics, evaluated_in=judge.arm.env))


def _train(experiment: Experiment, trial: LiveTrial, steps: int) -> None:
    done, chunk, said = 0, 1, -1
    while done < steps:
        trial.run(("train", chunk := min(chunk, steps - done)))
        done += chunk
        step_s = statistics.fmean(trial.log.blocks[-1].step_ns) / 1e9
        chunk = pacing.timed_steps(step_s, _CHUNK_S)
        if (tenths := 10 * done // steps) > said and done > 1:
            experiment.announce(f"training {trial.arm.name}, step {done:,} of {steps:,}", (steps - done) * step_s)
            said = tenths
