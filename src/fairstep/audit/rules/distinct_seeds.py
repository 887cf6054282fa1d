from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import NEITHER, Judgement, rule


@rule("distinct-seeds", "arm", NEITHER, "each seed gave another training")
def distinct_seeds(measurement: Measurement) -> Judgement | None:
    """Each seed gives another training.

    Trainings whose losses are identical at every step are counted once, since they say nothing of what another seed
    would do. The rule warns if there are any. Fairstep adds an offset to the seeds that a program gives to the global
    generators of Python, numpy and torch, but cannot reach a generator that the program makes for itself.
    """
    if not (time := measurement.to_target) or len(time.trained) < 2:
        return None
    if len(time.arrivals) == len(time.trained):
        return Judgement("pass", f"It had other losses from each of its {len(time.trained)} seeds.")
    evidence = (
        f"It repeated the same losses from different seeds, so its {len(time.trained)} trainings count as "
        f"{len(time.arrivals)}."
    )
    remedy = "Draw the initial weights and the order of the data from torch's global generator."
    return Judgement("warn", evidence, remedy)
