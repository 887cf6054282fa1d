from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import EITHER, Judgement, rule

_REMEDY = "Time the steps themselves, as `fairstep run` does, or speak only of whole jobs."


@rule("step-times", "arm", EITHER, needs_turns=False)
def step_times(measurement: Measurement) -> Judgement | None:
    """What an imported log timed is a step, and not a whole job.

    A job also starts Python, imports, loads data, warms up, evaluates and saves. It warns of hyperfine's and
    Snakemake's times, and of a Trainer's `train_runtime` divided by its steps.
    """
    if measurement.capabilities.takes_turns:  # Then Fairstep asked for each step.
        return None
    origin = measurement.origin
    if origin.unit == "epochs":
        evidence = "Its times are those of whole epochs, with any evaluation and checkpoints, and not of steps."
        return Judgement("warn", evidence, _REMEDY.replace("jobs", "epochs"))
    if origin.timed == "job":
        return Judgement("warn", "Its times are those of whole jobs, with their start-up, and not of steps.", _REMEDY)
    if origin.timed == "share of a job":
        evidence = "Its step time is a whole run's over its steps, with warm-up, evaluation and checkpoints."
        return Judgement("warn", evidence, _REMEDY)
    return Judgement("pass", f"Each of its times is that of one {origin.timed}.")
