"""Every request that a worker is sent, and its reply. docs/protocol.md shows them as they are on the wire.

Workers import this module, so it uses the standard library alone. pydantic checks the fields' `metadata` on receipt.
"""

import json
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Literal, TypeVar, get_args

from fairstep.observations import POSITIVE, Build, Built, Census, Device, Inspection, Probe, ScriptFacts, Stretch

ChoreName = Literal["evaluation", "checkpoint"]
Reply = TypeVar("Reply")


@dataclass(frozen=True)
class Dtype:
    torch_name: str
    """Of its tensors."""
    rounding: float
    """The error that a rounding check adds: half the gap between neighbours. For fp32 it is sixteen times that, as
    when a long sum is taken in another order."""
    tolerance: float
    """By how much two first losses may differ. Two fp32 libraries agree to about 1e-6."""
    cpu_flags: tuple[str, ...] = ()
    """Any of these instruction sets gives it to a CPU."""
    onednn_caps: tuple[str, ...] = ()
    """A cap on oneDNN's instruction sets leaves it those if its name holds one of these."""
    least_gpu: int = 0
    """The first major compute capability that has it."""


DTYPES = {
    "fp32": Dtype("float32", 2**-20, 1e-4),
    "tf32": Dtype("float32", 2**-11, 2**-8, least_gpu=8),
    "bf16": Dtype("bfloat16", 2**-8, 2**-5, ("avx512_bf16", "amx_bf16", "bf16"), ("BF16", "FP16", "AMX", "AVX10"), 8),
    "fp16": Dtype("float16", 2**-11, 2**-8, ("amx_fp16",), ("AMX_FP16", "AVX10_2")),
}
HALF_DTYPES = [name for name, dtype in DTYPES.items() if dtype.torch_name != "float32"]
"""Those that a step runs under autocast."""


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """What a program or an imported log can do. Designs, rules and the analysis ask this, and never its kind."""

    has_model: bool = False
    """Its step runs a model, and has a loss. A bare operation has only a result."""
    evaluates: bool = False
    """It can evaluate its model as that stands, and then train on. If not, it has to save its weights for that."""
    uses_torch: bool = False
    """The torch of its environment does its work, so what the probe found of that torch holds for it."""
    inspectable: bool = False
    """Its operations can be watched, counted and replayed."""
    fairstep_clock: bool = False
    """Fairstep's loop times its steps. If not, it reports its own times."""
    trusted: bool = False
    """What it says of its parameters, items and device comes from Fairstep's code. If not, that is only its word."""
    own_loop: bool = False
    """Fairstep finds its steps in a loop that it did not write. So it cannot replay them, or set their precision."""
    takes_turns: bool = True
    """Fairstep starts, freezes and thaws it, and so sees its start-up, its warm-up and its host."""
    times_steps: bool = True
    """Each of its times is that of one step, and not of a call or a whole job."""

    @property
    def is_replayable(self) -> bool:
        return self.has_model and self.inspectable and not self.own_loop


@dataclass(frozen=True, kw_only=True)
class Started:
    import_s: float = 0.0
    build_s: float = 0.0
    """The worker fills these two in."""
    parameters: int
    unit: str
    epoch_items: float | None
    optimizer: str
    kind: Literal["model", "kernel"] = "model"
    capabilities: Capabilities | None = None
    device: Device | None = None
    """None for the CPU."""
    data_on_device: bool | None = None
    working_set_bytes: int | None = None
    build: Build | None = None
    shortcuts: str | None = None
    """A native trainer's own account of the work that it leaves out."""
    defaults: dict[str, Any] = field(default_factory=dict)
    """Of the parameters of the workload's function. The worker fills them in."""
    ranks: int = field(default=1, metadata=POSITIVE)
    """The processes that make each step together."""
    script: ScriptFacts | None = None
    tweakable: list[str] = field(default_factory=list)
    """Those of `fused`, `channels_last` and `compile` that it does not use, and could."""

    def __post_init__(self) -> None:
        if self.capabilities and not (self.capabilities.takes_turns and self.capabilities.times_steps):
            raise ValueError("every program has `takes_turns` and `times_steps`, which only an imported log can lack")


@dataclass(frozen=True, kw_only=True)
class HandingOver(Started):
    """Another program takes the channel, and is sent `Start` again. Its reply may replace any of these fields."""

    hands_over: bool = True


@dataclass(frozen=True, kw_only=True)
class StepUsage:
    page_faults: int | None
    system_s: float
    updates: int | None = None
    shapes: str | None = None


@dataclass(frozen=True, kw_only=True)
class State:
    """The last of these is stored when the trial closes."""

    fallback: str | None = None
    graph_breaks: int = 0
    loss_scale: float | None = None
    parameters: int | None = None


@dataclass(frozen=True, kw_only=True)
class StepFacts:
    """What a program says of some steps, besides what the clock read."""

    threads: int
    helpers: int = 0
    path: str | list[str] | None = None
    """The mode of all the steps, or of each. None is eager."""
    compiled_in: list[int] = field(default_factory=list)
    usage: StepUsage | None = None
    state: State | None = None


@dataclass(frozen=True)
class Wait:
    """How long a block's compute threads were kept from their cores. None is what was not counted."""

    queued_s: float | None = None
    main_queued_s: float | None = None
    stolen_s: float | None = None


@dataclass(frozen=True)
class Break:
    """An evaluation or a checkpoint that a script made by itself, in one of the steps of a reply."""

    step: int
    chore: ChoreName
    ns: int


@dataclass(frozen=True, kw_only=True)
class Steps(StepFacts):
    step_ns: list[int]
    loss: list[float | None] | None
    items: list[float]
    parts_ns: dict[str, list[int]] | None = None
    waits: list[Wait] | None = None
    """For each of the `metered` blocks."""
    breaks: list[Break] = field(default_factory=list)
    """Their time is not in `step_ns`."""

    def __post_init__(self) -> None:
        if min(self.step_ns, default=1) <= 0:
            raise ValueError("each of its `step_ns` must be at least 1")


@dataclass(frozen=True)
class Nothing:
    pass


@dataclass(frozen=True)
class Seconds:
    seconds: float | None = None


@dataclass(frozen=True)
class Memory:
    peak_bytes: int | None = None
    device_peak_bytes: int | None = None


@dataclass(frozen=True)
class Replayed:
    build: Built
    stretch: Stretch


@dataclass(frozen=True)
class File:
    file: str | None = None
    """A name in the worker's home."""


@dataclass(frozen=True)
class Metrics:
    metrics: dict[str, float | None] | None = None


@dataclass(frozen=True)
class Printed:
    matches: list[tuple[int, str]] = field(default_factory=list)
    """For each match, the updates that had been made when its line was begun, and the text of its group."""


@dataclass(frozen=True)
class Stray:
    place: str | None = None
    """The `FILE:LINE` at which a tensor would stay on the CPU."""


@dataclass(frozen=True)
class TorchImported:
    at: float
    """The Unix time."""
    forks: bool
    """Whether the worker is now a parent, which answers no more requests."""


@dataclass(frozen=True)
class Refusal:
    """It takes the place of any reply. `skipped` says why the arm cannot run here, which is no fault of the arm."""

    skipped: object = None
    error: object = None
    traceback: object = None
    out_of_memory: object = False
    ended_after: object = None
    """How many steps a script had made when it came to its end."""
    is_hung: object = False
    is_unprotected: object = False
    """Whether a script was not started, because its writes could not be contained."""


@dataclass(frozen=True, kw_only=True)
class Setup:
    """How an arm runs its workload."""

    device: str = "cpu"
    dtype: str = "fp32"
    mode: str = "eager"
    task: str = "train"
    data_on_device: bool | None = None
    """None puts it there if it fits."""
    cache: str | None = None
    """Where compiled code is kept. It is empty for an arm's first trial, and shared by its later ones."""
    inspected: bool = False
    """Whether it will be asked to `Inspect`, which needs a note of its weights as they begin."""
    rounded_as: str | None = None
    """A dtype whose rounding errors are added."""
    replayed: bool = False
    """Whether its steps will be counted, by `ReplaySteps`, and not timed."""
    command: list[str] | None = None
    fused: bool = False
    channels_last: bool = False
    preloaded: str | None = None
    """The start of the file name of an allocator that must have been loaded."""


@dataclass(frozen=True, kw_only=True)
class Script:
    line: str
    """For a shell."""
    step: list[str] | None = None
    """The file and the function whose calls mark its steps."""
    variables: dict[str, str] | None = None
    """All that it starts with, if it runs in its user's Python. Otherwise it has the worker's."""
    in_container: bool = False
    unprotected: bool = False
    patience_s: float
    """How long it may take to begin training."""
    is_read: bool = False
    """Whether it will be asked to `ReadPrinted`."""
    is_compiled_for_it: bool = False


@dataclass(frozen=True)
class FileWatch:
    """The arguments of `watch` in worker/process/opened_files.py."""

    log: str
    skipped: list[str]
    folders: list[str]


@dataclass(frozen=True, kw_only=True)
class Request(Generic[Reply]):
    op: ClassVar[str]
    reply_type: ClassVar[Any]
    room_bytes: int | None = None
    """By how much the worker may still grow."""
    watch: FileWatch | None = None

    def __init_subclass__(cls, op: str = "") -> None:
        super().__init_subclass__()
        cls.op, _REQUESTS[op] = op, cls
        (cls.reply_type,) = get_args(vars(cls)["__orig_bases__"][0])


_REQUESTS: dict[str, type[Request[Any]]] = {}


@dataclass(frozen=True, kw_only=True)
class Start(Request[Started], op="start"):
    folder: str | None = None
    file: str | None
    function: str
    params: dict[str, Any]
    paths: list[str]
    """The `params` that are files."""
    seed: int
    portable: bool = False
    """Whether to draw the same random numbers on every device, as the parity check does."""
    setup: Setup = Setup()
    script: Script | None = None


@dataclass(frozen=True, kw_only=True)
class Prepare(Request[Nothing], op="prepare"):
    file: str
    function: str
    params: dict[str, Any]
    paths: list[str]
    seed: int


@dataclass(frozen=True)
class TakeProbe(Request[Probe], op="probe"):
    threads: int
    device: str = "cpu"
    cache_bytes: int | None = None


@dataclass(frozen=True)
class RunSteps(Request[Steps], op="run"):
    steps: int
    split: bool = False
    """Whether to time the parts of each step too."""
    metered: list[int] | None = None
    """The steps of each block that may count. These blocks are the last of the `steps`."""


@dataclass(frozen=True)
class ReplaySteps(Request[Replayed], op="replay"):
    steps: int


@dataclass(frozen=True)
class TraceSteps(Request[File], op="trace"):
    steps: int


@dataclass(frozen=True)
class HeatDevice(Request[Seconds], op="soak"):
    seconds: float


@dataclass(frozen=True)
class TimeChore(Request[Seconds], op="chore"):
    chore: ChoreName


@dataclass(frozen=True)
class Evaluate(Request[Metrics], op="evaluate"):
    weights: str | None = None
    """A file that any arm of this workload saved."""


@dataclass(frozen=True)
class ReadPrinted(Request[Printed], op="printed"):
    """What a script has printed since it was last asked. It is answered even after the script's end."""

    pattern: str
    patience_s: float


class ImportTorch(Request[TorchImported], op="import"): ...


class ReadMemory(Request[Memory], op="memory"): ...


class TakeCensus(Request[Census | None], op="census"): ...


@dataclass(frozen=True)
class Inspect(Request[Inspection | None], op="inspect"):
    most_steps: int | None = None


class SaveWeights(Request[File], op="save"): ...


class FindStray(Request[Stray], op="stray"): ...


def encode_request(request: Request[Any]) -> str:
    # A command need not know these, so they are left out where they say nothing.
    optional = ("room_bytes", "watch", "metered", "most_steps", "script")
    fields = {name: value for name, value in vars(request).items() if value is not None or name not in optional}
    return json.dumps({"op": request.op} | fields, default=vars)


def decode_request(line: str | bytes) -> Request[Any]:
    fields = json.loads(line)
    if (op := fields.pop("op")) not in _REQUESTS:
        raise RuntimeError(f"'{op}' is not a request")
    for name, kind in (("setup", Setup), ("watch", FileWatch), ("script", Script)):
        if name in fields:
            fields[name] = kind(**fields[name])
    return _REQUESTS[op](**fields)
