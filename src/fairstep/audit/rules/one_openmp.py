import re

from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import uninspected
from fairstep.audit.registry import RIVALS, Judgement, rule


@rule("one-openmp", "arm", RIVALS, "only one OpenMP library was loaded")
def one_openmp(measurement: Measurement) -> Judgement | None:
    """A process loads only one OpenMP runtime, which is the library that runs its threads.

    Each runtime keeps a pool of threads that spin while they are idle, and so take cores from the other pool. The rule
    fails if a variant on the CPU ends with runtimes from two different makers loaded. It only warns of any other pair
    of runtimes, or if both sides load the same pair.
    """
    if not (seen := measurement.inspections):
        return uninspected(measurement)
    files = max(([pool.file for pool in one.pools if pool.kind == "openmp"] for one in seen), key=len)
    if len(files) < 2:
        return Judgement(
            "pass", f"It loads one OpenMP runtime, {files[0]}." if files else "It loads no OpenMP runtime."
        )
    makers = {re.split(r"[-.\d]", file)[0] for file in files}
    remedy = "Take all packages from one source, such as conda-forge, and remove any LD_PRELOAD."
    evidence = f"It loads {len(files)} OpenMP runtimes ({', '.join(files)}), whose threads can compete for the cores."
    competes = len(makers) > 1 and measurement.arm.device == "cpu"
    return Judgement("fail" if competes else "warn", evidence, remedy, habit=evidence)
