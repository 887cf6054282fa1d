from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import RIVALS, Judgement, rule


@rule("tuning-range", "arm", RIVALS, "the best value lies within the range tried")
def tuning_range(measurement: Measurement) -> Judgement | None:
    """The value that tuning chose is neither the lowest nor the highest that was tried.

    At the edge of its range, a value beyond it may be better still, and the variant then looks slower than it is. The
    rule warns of that, and so it always warns if only two values were tried. Values that are not numbers have no edge.
    """
    if not (tuning := measurement.tuning) or not tuning.tries:
        return None
    for axis in tuning.axes:
        try:
            tried = {arm.name: float(str(tuning.setting(arm, axis))) for arm in tuning.arms}
        except ValueError:
            continue
        own = tried[measurement.arm.name]
        if edge := {min(tried.values()): "lowest", max(tried.values()): "highest"}.get(own):
            evidence = f"It did best with the {edge} `{axis}` that was tried, so one beyond that may be better."
            remedy = f"Add a {edge.replace('est', 'er')} value to its `grid`."
            return Judgement("warn", evidence, remedy, habit=measurement.label)  # Two sides would gain unequally.
    return Judgement("pass", "It did best with values that are not at the edge of those tried.")
