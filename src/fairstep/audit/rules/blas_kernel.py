from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import UNPROBED
from fairstep.audit.registry import RIVALS, Judgement, rule
from fairstep.observations import Blas

FAIL_BELOW = 0.3
_BEFORE_AVX2 = (
    *("generic", "katmai", "coppermine", "northwood", "prescott", "banias", "atom", "core2", "penryn", "dunnington"),
    *("nehalem", "sandybridge", "athlon", "opteron", "barcelona", "nano", "bobcat", "bulldozer", "piledriver"),
)
_CAPS = ("ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS", "MKL_CBWR")
_OLD_CAPS = ("SSE2", "SSE3", "SSSE3", "SSE41", "SSE4_1", "SSE4_2", "AVX", "COMPATIBLE")
_REMEDY = (
    "Remove any environment variable that chooses a kernel from this variant's `vars`, or use a newer build of the "
    "library."
)


@rule(
    "blas-kernel", "arm", RIVALS, "the math libraries used the processor's fastest instructions", needs=["uses_torch"]
)
def blas_kernel(measurement: Measurement) -> Judgement | None:
    """The math libraries use the instructions that the processor has.

    On a processor with AVX2, the rule fails if OpenBLAS, oneDNN, MKL or torch's own kernels are limited to older
    instructions. On any processor, it fails if oneDNN is switched off. It also fails if a large matrix multiplication
    on one thread reaches less than 30% of the core's peak, which Fairstep measures with a loop of multiply-adds.
    """
    arm = measurement.arm
    if arm.device != "cpu":
        return None
    if (probe := measurement.record.probe) is None:
        return UNPROBED
    name = probe.blas.name
    if any("mkldnn" in seen.switched_off for seen in measurement.inspections):
        evidence = "It runs with oneDNN, torch's library of fast CPU kernels, switched off."
        return Judgement("fail", evidence, "Remove the code that switches off `torch.backends.mkldnn.enabled`.")
    if (old := _old_kernels(measurement, probe.blas)) and "avx2" in measurement.execution.host.instruction_sets:
        return Judgement("fail", f"It does not use the processor's fast AVX2 instructions, because {old}.", _REMEDY)
    if not (probe.ceilings and probe.ceilings.arithmetic_gflops):
        return Judgement(
            "unknown",
            "It ran on a processor whose peak rate was not measured.",
            "Add `cxx-compiler` to its environment.",
        )
    # One thread by itself, or else the mean of all, since either reading may have met a slow moment.
    rate = max(probe.gflops_one_thread, probe.gflops / probe.threads)
    share = rate / (probe.ceilings.arithmetic_gflops / probe.threads)
    evidence = f"It multiplies matrices at {share:.0%} of a core's peak rate ({rate:.0f} GFLOP/s with {name})."
    return Judgement("fail", evidence, _REMEDY) if share < FAIL_BELOW else Judgement("pass", evidence)


def _old_kernels(measurement: Measurement, blas: Blas) -> str | None:
    if (blas.kernel or "").lower() in _BEFORE_AVX2:
        return f"{blas.name} runs its {blas.kernel} kernels"
    if any(seen.cpu_capability in ("DEFAULT", "NO AVX") for seen in measurement.inspections):
        return "torch runs its kernels without AVX"
    variables = measurement.arm.vars
    return next((f"{key} is {variables[key]}" for key in _CAPS if variables.get(key, "").upper() in _OLD_CAPS), None)
