"""What is planted, at which strengths, and the rule that should name it. The numbers are those of docs/faults.md."""

from dataclasses import dataclass, field
from pathlib import Path

LATE = 70
NETLIB = str(Path(__file__).resolve().parents[3] / "examples/two-traps/netlib/environment.yaml")


@dataclass(frozen=True)
class Planting:
    number: int
    what: str
    rule: str
    base: str
    fault: str = ""
    """A function of workload.py."""
    strength: float = 0.0
    shown: str = ""
    """The strength, in words."""
    start: int = 0
    arm: dict = field(default_factory=dict)
    """What the suite says of its arm."""
    seconds: float = 3.0
    """Of budget."""
    quick: bool = False
    """Whether the tests plant it too."""

    @property
    def label(self):
        return " ".join([str(self.number), self.what, self.shown]).strip()


def graded(number, what, rule, bases, fault, strengths, shown="{:.0%}".format, **more):
    """Weakest first, each in another workload if several are named. The tests take the middle one."""
    quick, arm = more.pop("quick", False), more.pop("arm", lambda _: {})
    return [
        Planting(
            number, what, rule, base, fault, s if fault else 0, shown(s), arm=arm(s), quick=quick and n == 1, **more
        )
        for n, (base, s) in enumerate(zip((bases * 3)[:3], strengths, strict=True))
    ]


def variable(name, value):
    return {"vars": {name: str(value)}}


def ms(seconds):
    return f"{seconds * 1e3:g} ms"


GPT, MLP = ["microgpt"], ["mlp"]
MIXED, BATCHED = ["microgpt", "mlp", "polynet"], ["adder", "mlp", "polynet"]
PLANTINGS = [
    *graded(4, "Recompiles among the timed steps", "recompiles", MLP, "recompiling", (1, 4, 6), str, quick=True),
    *graded(7, "Each step slower than the last", "steady-state", GPT, "leaking", (1e-6, 4e-6, 2e-5), ms, seconds=9),
    *graded(7, "A cost that keeps fading", "steady-state", GPT, "speeding_up", (0.004, 0.01, 0.03), ms, seconds=9),
    Planting(10, "Another model", "same-start", "adder", "other_model"),
    *graded(10, "Noise in one initial tensor", "same-start", MIXED, "other_weights", (0.01, 0.1, 1), quick=True),
    Planting(10, "Other data", "same-start", "cnn", "other_data"),
    Planting(10, "Other data, from step 70", "late-losses", "mlp", "other_data", start=LATE, quick=True),
    *graded(10, "A smaller batch", "same-start", BATCHED, "smaller_batch", (0.07, 0.25, 0.5)),
    *graded(
        10,
        "A smaller batch, from step 70",
        "same-work",
        BATCHED,
        "smaller_batch",
        (0.07, 0.25, 0.5),
        start=LATE,
        quick=True,
    ),
    Planting(10, "Another optimizer", "same-start", "polynet", "other_optimizer"),
    Planting(10, "A little more weight decay", "same-start", "mlp", "other_decay", quick=True),
    Planting(10, "A second forward pass, from step 70", "same-work", "adder", "twice_forward", start=LATE),
    *graded(
        10,
        "Layers frozen from step 70",
        "same-work",
        ["microgpt", "mlp", "mlp"],
        "freezing",
        (0.3, 0.5, 0.7),
        start=LATE,
        quick=True,
    ),
    Planting(11, "A rate of zero", "weights-train", "mlp", "zero_rate", quick=True),
    Planting(11, "A rate of zero, from step 70", "late-losses", "mlp", "halting", start=LATE),
    Planting(11, "An optimizer of another model", "weights-train", "cnn", "stale_optimizer"),
    *graded(
        11, "Parameters cut off from the gradient", "weights-train", MIXED, "cut_off", (0.02, 0.2, 0.7), quick=True
    ),
    *graded(
        12,
        "Steps skipped by a loss scaler",
        "skipped-updates",
        ["cnn", "mlp", "adder"],
        "overflowing",
        (0.04, 0.2, 0.5),
        quick=True,
    ),
    Planting(13, "A loss of NaN, from step 70", "finite-loss", "mlp", "not_a_number", start=LATE, quick=True),
    Planting(14, "Inputs of zero", "real-inputs", "mlp", "zeros", quick=True),
    Planting(14, "Tokens of zero, from step 70", "real-inputs", "microgpt", "zeros", start=LATE),
    *graded(
        15, "A scaled loss", "loss-parity", ["adder", "mlp", "cnn"], "scaled_loss", (0.001, 0.01, 0.1), "{:.1%}".format
    ),
    *graded(
        15,
        "A higher rate, by its schedule",
        "loss-parity",
        ["microgpt", "mlp", "cnn"],
        "scheduled_rate",
        (0.02, 0.1, 1),
        quick=True,
    ),
    Planting(16, "TF32", "same-precision", "mlp", "tf32", quick=True),
    Planting(16, "bf16 inside fp32 products, from step 70", "same-precision", "polynet", "rough_products", start=LATE),
    Planting(16, "Flushed denormals", "same-precision", "adder", "flushing"),
    Planting(16, "Autocast, from step 70", "same-precision", "adder", "autocast", start=LATE),
    Planting(
        17,
        "Compilation switched off",
        "path-taken",
        "mlp",
        arm={"mode": "compile"} | variable("TORCHDYNAMO_DISABLE", 1),
    ),
    Planting(18, "A CPU arm that is called a GPU", "device-used", "mlp", arm={"name": "gpu"}, quick=True),
    *graded(
        19,
        "Time to make a batch",
        "data-share",
        ["adder", "mlp", "microgpt"],
        "slow_data",
        (0.001, 0.003, 0.01),
        ms,
        quick=True,
    ),
    *graded(20, "Denormal inputs", "denormals", MLP, "denormal_inputs", (0.1, 0.5, 1), quick=True),
    Planting(21, "The reference BLAS", "blas-scaling", "mlp", arm={"env": NETLIB}),
    Planting(
        21, "MKL held to one thread", "blas-scaling", "mlp", arm={"env": "cpu-onednn"} | variable("MKL_NUM_THREADS", 1)
    ),
    *graded(
        22,
        "OpenBLAS's kernel",
        "blas-kernel",
        MLP,
        "",
        ("Sandybridge", "Nehalem", "Prescott"),
        str,
        arm=lambda name: variable("OPENBLAS_CORETYPE", name),
    ),
    Planting(22, "torch's kernels without AVX", "blas-kernel", "mlp", arm=variable("ATEN_CPU_CAPABILITY", "default")),
    Planting(24, "One thread, set in code", "too-few-threads", "mlp", "threads", 1, quick=True),
    Planting(24, "One thread, from step 70", "too-few-threads", "microgpt", "threads", 1, start=LATE),
    *graded(25, "Threads, on two cores", "too-many-threads", ["cnn"], "threads", (3, 4, 8), str, seconds=1),
    Planting(27, "A second OpenMP runtime", "one-openmp", "mlp", "second_openmp", quick=True),
    Planting(
        28,
        "bf16 chosen in code, and emulated",
        "native-dtype",
        "adder",
        "autocast",
        arm=variable("ONEDNN_MAX_CPU_ISA", "AVX2"),
    ),
    *graded(
        29,
        "Memory returned from this size up",
        "page-faults",
        MLP,
        "",
        (131072, 65536, 4096),
        "{:,} bytes".format,
        arm=lambda size: variable("MALLOC_MMAP_THRESHOLD_", size),
    ),
    Planting(
        39,
        "Another library and another batch",
        "one-difference",
        "mlp",
        arm={"env": "cpu-onednn", "params": {"batch": 128}},
    ),
    *graded(
        40,
        "Declared FLOPs, over the true ones",
        "flop-count",
        MLP,
        "miscounted",
        (1.5, 2, 100),
        "{:g}×".format,
        quick=True,
    ),
]
