from fairstep.analysis.comparisons import Comparison
from fairstep.audit.evidence import UNPROBED
from fairstep.audit.registry import EITHER, Judgement, rule


@rule("same-versions", "comparison", EITHER)
def same_versions(comparison: Comparison) -> Judgement:
    """The sides ran the same Python, torch and numpy, unless their `env` differs.

    One name can stand for two things, as `host` does on two machines, or a file that was locked twice. That fails.
    """
    theirs, ours = (side.record.probe for side in comparison.sides)
    if theirs is None or ours is None:
        return UNPROBED
    shared = sorted(ours.versions.keys() & theirs.versions.keys())
    # After a plus sign torch names its build, which follows the device.
    pairs = {name: [probe.versions[name].partition("+")[0] for probe in (ours, theirs)] for name in shared}
    if not (listed := ", ".join(f"{name} {a} against {b}" for name, (a, b) in pairs.items() if a != b)):
        return Judgement("pass", f"Both have the same {', '.join(shared)}.")
    if comparison.baseline.arm.env != comparison.candidate.arm.env:
        return Judgement("pass", f"Their environments are declared to differ, and do in {listed}.")
    evidence = f"Its `env` has the same name as that of {comparison.baseline.label}, but it has {listed}."
    return Judgement("fail", evidence, "Use one lock on both hosts, or give the environments two names.")
