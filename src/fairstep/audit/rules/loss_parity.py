from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.parity import loss_gaps, tolerance
from fairstep.audit.registry import Judgement, rule

_REMEDY = (
    "Make both arms compute the same thing: look for code that depends on a variable, a library version, the "
    "clock or an unseeded generator. If they are meant to differ, say so with the arm's `params`."
)


@rule("loss-parity", "comparison")
def loss_parity(comparison: Comparison) -> Judgement:
    """Both sides do the same work.

    Before any timing, each arm trains from the same seed at the workload's own parameters, with dropout masks
    that do not depend on the library. The losses may differ by 0.01% at the first step, and by half as much
    again with each step, up to 10%. A larger gap fails.
    """
    baseline, candidate = comparison.sides
    if baseline.check is None or candidate.check is None:
        return Judgement("unknown", "The log of the parity check is missing.", "Measure again, with --again.")
    gaps = loss_gaps(baseline.check, candidate.check)
    step = next((step for step, gap in enumerate(gaps) if gap > tolerance(step)), None)
    if step is None:
        closeness = f"agree to {max(gaps):.1e}, relative," if max(gaps) else "are identical"
        return Judgement("pass", f"Its losses and those of {baseline.label} {closeness} over {len(gaps)} steps.")
    theirs, ours = (check.losses("check")[step] for check in (baseline.check, candidate.check))
    if theirs is None or ours is None:
        evidence = f"At step {step + 1} a loss is not finite, so its work cannot be matched with {baseline.label}."
        return Judgement("fail", evidence, "Mend the training first.")
    evidence = (
        f"It does other work than {baseline.label}: at step {step + 1} its loss is {ours:.6g} against "
        f"{theirs:.6g}, a gap of {gaps[step]:.2%} where rounding explains {tolerance(step):.2%}."
    )
    return Judgement("fail", evidence, _REMEDY)
