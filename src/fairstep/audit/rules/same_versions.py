from fairstep.analysis.comparisons import Comparison
from fairstep.audit.evidence import UNPROBED, because_of, listing
from fairstep.audit.registry import EITHER, Judgement, rule


@rule("same-versions", "comparison", EITHER, "both sides ran the same package versions")
def same_versions(comparison: Comparison) -> Judgement:
    """The sides ran the same versions of Python, torch and numpy, unless their `env` differs.

    One `env` can stand for two different sets of packages, as `host` does on two machines, or as a file does that was
    locked twice. The rule fails if the versions then differ.
    """
    theirs, ours = (side.record.probe for side in comparison.sides)
    if theirs is None or ours is None:
        return because_of(comparison.baseline if theirs is None else comparison.candidate, comparison.sides, UNPROBED)
    baseline = comparison.baseline.title
    shared = sorted(ours.versions.keys() & theirs.versions.keys())
    # After a plus sign torch names its build, which follows the device.
    pairs = {name: [probe.versions[name].partition("+")[0] for probe in (ours, theirs)] for name in shared}
    if not (listed := ", ".join(f"{name} {a} instead of {b}" for name, (a, b) in pairs.items() if a != b)):
        return Judgement("pass", f"It has the same versions of {listing(shared)} as {baseline}.")
    if comparison.baseline.arm.env != comparison.candidate.arm.env:
        return Judgement("pass", f"It has a different `env` from {baseline}, with {listed}.")
    if "script" in comparison.differs and comparison.paired:
        return Judgement("pass", f"Its command runs another Python than that of {baseline}, with {listed}.")
    evidence = f"It runs different versions from {baseline} ({listed}), although both name the same `env`."
    return Judgement(
        "fail", evidence, "Use the same lock file on both machines, or give the two environments different names."
    )
