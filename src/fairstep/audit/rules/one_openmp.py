import re

from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import uninspected
from fairstep.audit.registry import RIVALS, Judgement, rule


@rule("one-openmp", "arm", RIVALS)
def one_openmp(measurement: Measurement) -> Judgement | None:
    """Only one OpenMP runtime is loaded.

    Each keeps a pool of threads that spin when idle, and so take cores from the other's. It fails if a CPU arm's
    trial ends with runtimes of two makers loaded. Any other two warn, and so do the same two on both sides.
    """
    if not (seen := measurement.inspections):
        return uninspected(measurement)
    files = max(([pool.file for pool in one.pools if pool.kind == "openmp"] for one in seen), key=len)
    if len(files) < 2:
        return Judgement("pass", f"Its only OpenMP runtime is {files[0]}." if files else "It loads no OpenMP runtime.")
    makers = {re.split(r"[-.\d]", file)[0] for file in files}
    remedy = "Take all packages from one source, such as conda-forge, and remove any LD_PRELOAD."
    evidence = f"It has loaded {len(files)} OpenMP runtimes: {', '.join(files)}."
    competes = len(makers) > 1 and measurement.arm.device == "cpu"
    return Judgement("fail" if competes else "warn", evidence, remedy, habit=evidence)
