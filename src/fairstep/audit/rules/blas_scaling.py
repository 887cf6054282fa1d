from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import UNPROBED
from fairstep.audit.registry import RIVALS, Judgement, rule

SCALES_FROM = 1.15


@rule("blas-scaling", "arm", RIVALS, needs=["uses_torch"])
def blas_scaling(measurement: Measurement) -> Judgement | None:
    """The BLAS uses the threads that it is given.

    A probe multiplies two large matrices through torch, with the arm's variables, on one thread and on all of the
    host's cores. It fails if only one thread did any work, or if the library is the reference BLAS. It also fails if
    the workload's code has limited the library to fewer threads than torch has. It warns if several threads worked
    and gained less than 15%, since then the host is the likelier cause.
    """
    if measurement.arm.device != "cpu":
        return None
    probe = measurement.record.probe
    if probe is None:
        return UNPROBED
    name, gain = probe.blas.name, probe.gflops / probe.gflops_one_thread
    rates = f"{probe.gflops_one_thread:.0f} GFLOP/s on 1 thread and {probe.gflops:.0f} on {probe.threads}"
    if "netlib" in name or (probe.threads > 1 and probe.working_threads == 1 and gain < SCALES_FROM * 1.3):
        evidence = f"Its BLAS is unthreaded: {name} gives {rates}."
        remedy = (
            "Use a threaded BLAS, as in `env: cpu-openblas` or `env: cpu-onednn`, and remove any of the arm's "
            "`vars` that limit its threads."
        )
        return Judgement("fail", evidence, remedy)
    own = (probe.blas.library or "").partition(".")[0].partition("_")[0]
    threads = measurement.execution.threads
    pools = (pool for seen in measurement.inspections for pool in seen.pools if pool.kind == "blas")
    for pool in pools:
        if own and pool.file.startswith(own) and (pool.threads or 0) < min(threads, probe.threads):
            evidence = f"In its trials {name} was held to {pool.threads} of torch's {threads} threads."
            return Judgement("fail", evidence, "Set threads with the arm's `threads`, not in code or `vars`.")
    if probe.threads == 1:
        return Judgement("unknown", f"The host offers one core, so whether {name} scales cannot be seen.")
    if gain < SCALES_FROM:
        evidence = f"{name} started its threads but hardly gained from them: {rates}."
        remedy = "The host may have been busy, or its virtual CPUs may share one core. Measure again, with --again."
        return Judgement("warn", evidence, remedy)
    return Judgement("pass", f"{name} gives {rates} ({gain:.1f}×).")
