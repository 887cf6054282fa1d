from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import EITHER, Judgement, rule

_REMEDY = "Time the steps themselves, as `fairstep run` does, or quote these times only as those of whole jobs."


@rule("step-times", "arm", EITHER, "the log timed single steps", needs_turns=False)
def step_times(measurement: Measurement) -> Judgement | None:
    """An imported log timed single steps, and not whole jobs.

    A job also starts Python, imports packages, loads data, warms up, evaluates and saves. The rule therefore warns of
    times from hyperfine and from Snakemake, of times for whole epochs, and of a Hugging Face Trainer's `train_runtime`
    divided by its steps.
    """
    if measurement.capabilities.takes_turns:  # Then Fairstep asked for each step.
        return None
    origin = measurement.origin
    if origin.unit == "epochs":
        evidence = "It was timed in whole epochs and not in steps, so its times include any evaluation and checkpoints."
        return Judgement("warn", evidence, _REMEDY.replace("jobs", "epochs"))
    if origin.timed == "job":
        return Judgement("warn", "It was timed in whole jobs and not in steps, so its times include start-up.", _REMEDY)
    if origin.timed == "share of a job":
        evidence = (
            "It has only a total time divided by its number of steps, which includes warm-up, evaluation and "
            "checkpoints."
        )
        return Judgement("warn", evidence, _REMEDY)
    return Judgement("pass", f"It was timed one {origin.timed} at a time.")
