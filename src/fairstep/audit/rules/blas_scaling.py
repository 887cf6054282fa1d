from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import SET_THREADS, UNPROBED
from fairstep.audit.registry import RIVALS, Judgement, rule

SCALES_FROM = 1.15


@rule("blas-scaling", "arm", RIVALS, "matrix multiplication gets faster with more threads", needs=["uses_torch"])
def blas_scaling(measurement: Measurement) -> Judgement | None:
    """The matrix library (BLAS) uses the threads that it is given.

    Fairstep multiplies two large matrices through torch, with the variant's environment variables, first on one thread
    and then on all the machine's cores. The rule fails if only one thread did any work, or if the library is the slow
    reference BLAS. It also fails if the workload's code has limited the library to fewer threads than torch has.

    It only warns if several threads worked but gained less than 15%, because the machine is then the more likely cause.
    """
    if measurement.arm.device != "cpu":
        return None
    probe = measurement.record.probe
    if probe is None:
        return UNPROBED
    name, gain = probe.blas.name, probe.gflops / probe.gflops_one_thread
    rates = f"{probe.gflops_one_thread:.0f} GFLOP/s on 1 thread and {probe.gflops:.0f} on {probe.threads}"
    if "netlib" in name or (probe.threads > 1 and probe.working_threads == 1 and gain < SCALES_FROM * 1.3):
        evidence = f"It uses a matrix library (BLAS) that works on one thread only: {name} reaches {rates}."
        remedy = (
            f"If the suite file limits the threads of {measurement.title} with a variable such as `OMP_NUM_THREADS`, "
            "remove that. Its torch may also have been built without threads. Fairstep's own builds have them: "
            "`env: cpu-openblas` for OpenBLAS, or `env: cpu-onednn` for MKL. Then run the same command."
        )
        return Judgement("fail", evidence, remedy)
    own = (probe.blas.library or "").partition(".")[0].partition("_")[0]
    threads = measurement.execution.threads
    pools = (pool for seen in measurement.inspections for pool in seen.pools if pool.kind == "blas")
    for pool in pools:
        if own and pool.file.startswith(own) and (pool.threads or 0) < min(threads, probe.threads):
            evidence = (
                f"It multiplies matrices on only {pool.threads} of torch's {threads} threads, because something has "
                f"limited its matrix library, {name}."
            )
            return Judgement("fail", evidence, SET_THREADS)
    if probe.threads == 1:
        return Judgement(
            "unknown", f"It had only one thread, so Fairstep could not see whether {name} gains from more."
        )
    if gain < SCALES_FROM:
        evidence = f"It gains little from more threads when it multiplies matrices ({name} reaches {rates})."
        remedy = "The machine may have been busy, or its virtual CPUs may share one core. Measure again, with --again."
        return Judgement("warn", evidence, remedy)
    return Judgement(
        "pass", f"It multiplies matrices {gain:.1f}× as fast on all cores as on one ({name} reaches {rates})."
    )
