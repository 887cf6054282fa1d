from fairstep.analysis.comparisons import Comparison
from fairstep.audit.evidence import both, uninspected, unrepeatable
from fairstep.audit.excuses import SHIFTED, unless_declared
from fairstep.audit.registry import EITHER, NEITHER, Judgement, rule
from fairstep.observations import Fingerprint, Origin

ROUNDING = 1e-3
_REMEDY = (
    "Look for code that depends on an environment variable, a library's version or an unseeded random number "
    "generator. If the sides are meant to differ, give them different `params`."
)


@rule("same-start", "comparison", EITHER, "both sides start with the same weights and data")
@unless_declared
def same_start(comparison: Comparison) -> Judgement | None:
    """Both sides start from the same weights, get the same batches, and set up the same optimizer.

    Fairstep takes a digest of each of these in a few untimed steps from the same seed. Tensors whose digests differ
    still pass if a weighted sum of their values shows that they differ only by rounding. Any other difference fails.
    The implementation of an optimizer, such as `fused`, does not count as a difference here.

    Different values are only a warning if the sides were drawing different random numbers by then. The result is
    unknown if a side's losses differ from those of its own repeat.
    """
    if not comparison.candidate.capabilities.has_model:
        return None
    theirs, ours = (side.start.origin if side.start else None for side in comparison.sides)
    if theirs is None or ours is None:
        return uninspected(*comparison.sides)
    baseline = comparison.baseline.title
    if difference := _other_set_up(ours, theirs):
        smaller = comparison.sides[ours.weights.elements < theirs.weights.elements]
        gains = smaller.label if ours.weights.elements != theirs.weights.elements else None
        return Judgement("fail", f"It differs from {baseline} in {difference}.", _REMEDY, gains=gains)
    if found := _other_values(ours, theirs):
        step, difference = found
        if comparison.agreement.unrepeatable:
            return unrepeatable(comparison.agreement.unrepeatable, comparison)
        if comparison.is_shifted_by(step):
            return Judgement("warn", f"It differs from {baseline} in {difference}. {SHIFTED}", gains=NEITHER)
        return Judgement("fail", f"It differs from {baseline} in {difference}.", _REMEDY)
    if not any(batch.elements for batch in ours.batches):
        return Judgement(
            "unknown",
            f"The batches of {both(comparison.sides)} could not be compared, because no tensor was found in them.",
        )
    pairs = [(ours.weights, theirs.weights), *zip(ours.batches, theirs.batches, strict=False)]
    how = "identical to" if all(a.sha256 == b.sha256 for a, b in pairs) else "the same, apart from rounding, as"
    return Judgement(
        "pass", f"Its weights, optimizer and first {len(pairs) - 1} batches are {how} those of {baseline}."
    )


def _other_set_up(ours: Origin, theirs: Origin) -> str | None:
    if ours.weights.elements != theirs.weights.elements:
        return f"the size of its model ({ours.weights.elements:,} weights instead of {theirs.weights.elements:,})"
    # A setting that one version of torch lacks is no difference.
    for key in (key for key in ours.optimizer if key in theirs.optimizer):
        if ours.optimizer[key] != theirs.optimizer[key]:
            return f"its optimizer's {key} ({ours.optimizer[key]} instead of {theirs.optimizer[key]})"
    return None


def _other_values(ours: Origin, theirs: Origin) -> tuple[int, str] | None:
    """With the last step at which they can have been drawn. A lazy layer draws its weights in the first."""
    if not _alike(ours.weights, theirs.weights):
        return 1, "its initial weights"
    for number, (a, b) in enumerate(zip(ours.batches, theirs.batches, strict=False), 1):
        if a.shapes != b.shapes:
            return number, f"the shape of batch {number} ({a.shapes} instead of {b.shapes})"
        if not _alike(a, b):
            return number, f"the values of batch {number}"
    return None


def _alike(a: Fingerprint, b: Fingerprint) -> bool:
    return a.sha256 == b.sha256 or abs(a.signature - b.signature) <= ROUNDING
