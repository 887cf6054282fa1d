"""Everything that a run stores. docs/run-format.md describes the files."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, PositiveFloat, PositiveInt, model_validator

from fairstep.files import digest_of

FORMAT = 1
MANIFEST = "manifest.json"
ATTEMPT = "attempt.json"
OWN_CHECKSUM = "own_checksum"
TELEMETRY = "telemetry.jsonl"

Params = dict[str, JsonValue]
Phase = Literal["check", "twin", "first", "warmup", "settle", "timed", "anchor", "split", "compile", "train"]
ChoreName = Literal["evaluation", "checkpoint"]
CHORES: tuple[ChoreName, ...] = ("evaluation", "checkpoint")
SLOWDOWNS = ("hardware slowdown", "thermal slowdown", "hardware thermal slowdown", "power brake")
"""Of a GPU's reasons for a low clock, those that are faults. Reaching its power cap is not one."""
SURE_SLOWDOWNS = SLOWDOWNS[2:]
"""These halve the clock at least. The others also show during a change of clock, or at a laptop's usual limit."""
Status = Literal["ok", "skipped", "failed"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Gpu(Record):
    name: str
    driver: str
    uuid: str | None = None
    memory_bytes: int | None = None
    top_clock_mhz: int | None = None
    power_limit_w: float | None = None
    mig: bool = False


def is_gvisor(kernel: str) -> bool:
    """By the releases that this sandbox claims. A real kernel's has a suffix."""
    return kernel == "4.4.0" or "gvisor" in kernel


class HostFacts(Record):
    system: str
    kernel: str
    machine: str
    cpu_model: str
    instruction_sets: list[str]
    packages: int | None = None
    numa_nodes: int | None = None
    logical_cpus: int
    physical_cores: int
    efficiency_cores: int = 0
    """Of those in `cores`."""
    cores: list[list[int]]
    """The logical CPUs that we may use, grouped by physical core, performance cores first."""
    cpu_quota: float | None
    default_threads: PositiveInt
    can_bind: bool
    virtual: bool | None
    memory_bytes: int
    cache_bytes: int | None = None
    """All the last-level caches that the usable cores reach."""
    gpus: list[Gpu] = []

    def identity(self) -> dict[str, object]:
        """What makes it this machine, and survives an update of its system."""
        processor = self.model_dump(include={"system", "machine", "cpu_model", "cores", "cpu_quota"})
        return processor | {"gpus": [gpu.name for gpu in self.gpus]}

    @property
    def is_wsl(self) -> bool:
        return "microsoft" in self.kernel.lower()

    def threads_for(self, arm: "Arm") -> int:
        named = {
            None: self.default_threads,
            "half": self.default_threads // 2,
            "smt": sum(map(len, self.cores[: self.default_threads])),
        }
        return arm.threads if isinstance(arm.threads, int) else named[arm.threads]


class Arm(Record):
    name: str
    env: str
    device: str = "cpu"
    dtype: str = "fp32"
    threads: int | Literal["half", "smt"] | None = None
    """None leaves the count to the host."""
    mode: str = "eager"
    data_on_device: bool | None = None
    """None puts it there if it fits."""
    train_steps: int | None = None
    vars: dict[str, str] = {}
    params: Params = {}
    data: dict[str, str] = {}
    """The digests of files that `params` names."""
    source: str | None = None
    """As the suite gives it: `git:REF`, or a folder."""
    commit: str | None = None
    """What a `git:` source came to."""
    command: list[str] | None = None
    """A trainer of the user's. Its `mode` is native."""
    code: str | None = None
    """A digest of what `source` or `command` runs. None if that is the workload's own code."""
    added_for: str | None = None
    """For an arm that `fewer_threads` added: the arm of which it is a copy."""

    @property
    def compiles(self) -> bool:
        """Whether its first trial builds code that its later ones reuse."""
        return self.mode not in ("eager", "graph")


class Case(Record):
    key: str
    """The case's folder name. It ends in a digest of all that bears on the measurement."""
    workload: str
    params: Params
    workload_digest: str
    arms: list[Arm]
    budget_s: float
    target_error: float
    chores: list[ChoreName] = []
    """What is timed besides steps, because a projection needs it."""
    task: str = "train"
    trace: bool = False


class Environment(Record):
    name: str
    lock_digest: str | None
    """None for the host's own Python, and for an image of the user's."""
    runtime: str
    runtime_version: str | None = None
    fallback_reason: str | None = None
    image_sha256: str | None = None

    @property
    def identity(self) -> str | None:
        """None if nothing pins it."""
        return self.lock_digest or self.image_sha256


class Blas(Record):
    name: str
    version: str | None
    kernel: str | None
    library: str | None


class Ceilings(Record):
    """The best that the probe saw of an arm's device."""

    product_gflops: dict[str, float]
    """Of a large matrix product, by dtype."""
    arithmetic_gflops: float | None
    """Of a CPU, from a loop of fp32 multiply-adds on all its cores."""
    memory_gb_s: float
    cache_gb_s: float | None
    cache_bytes: int | None
    operation_us: float


class Probe(Record):
    versions: dict[str, str]
    blas: Blas
    matrix_size: int
    threads: PositiveInt
    working_threads: int | None
    gflops: float
    gflops_one_thread: PositiveFloat
    native_dtypes: list[str]
    ceilings: Ceilings | None = None


class ArmRecord(Record):
    """What became of one arm in one attempt."""

    name: str
    status: Status
    reason: str | None = None
    traceback: str | None = None
    environment: Environment | None = None
    probe: Probe | None = None
    variables: dict[str, str] = {}
    """Those of Fairstep's own that bear on speed. The arm's `vars` come on top."""


class Method(Record):
    """The settings with which an attempt was really measured."""

    seed: int
    order_seed: int
    block_s: float
    settle_s: float
    free_batches: dict[str, int] = {}
    """By arm, the steps that it spent after each freeze on using up what its loader had gained."""
    rounds: int
    stopped_by: Literal["budget", "target_error", "no_arms"]


class Sealed(Record):
    """Written last: a folder without it is an interrupted attempt."""

    case: Case
    fairstep_version: str
    checksums: dict[str, str]


UNINSTALLED = "environment "
"""How a hindrance's name begins, if that environment could not be set up."""


class Attempt(Sealed):
    started: str
    wall_s: float
    host: HostFacts
    arms: list[ArmRecord]
    method: Method
    hindrances: dict[str, str] = {}
    """What spoilt it and may pass, such as a battery, each with its state."""


class Pairing(Record):
    baseline: str
    candidate: str


class Chores(Record):
    """Work between steps that a projection is to include."""

    count: float
    seconds: float | None = None
    """For each. None takes the measured time."""


class ProjectionRequest(Record):
    workload: str
    items: float | None
    """None is one epoch."""
    chores: dict[ChoreName, Chores] = {}


class Waiver(Record):
    rule: str
    reason: str
    workload: str | None = None
    arm: str | None = None


class Description(Record):
    """The part of a manifest that is known before its host has been seen."""

    format: int
    fairstep_version: str
    host: str
    suite: str
    title: str | None
    margin: float = Field(ge=0, lt=1)
    compare: list[Pairing]
    projections: list[ProjectionRequest]
    prices_per_hour: dict[str, float]
    waivers: list[Waiver] = []
    command: str
    cases: list[Case]


class Manifest(Description):
    host_facts: HostFacts | None
    """None for imported logs."""
    lock_digests: dict[str, str]
    versions: dict[str, dict[str, str]]
    checksums: dict[str, str] = {}


def own_checksum(manifest: dict[str, JsonValue]) -> str:
    """Of all else in a manifest's file. Its margin and its waivers decide verdicts, and no other checksum has them."""
    return digest_of({key: value for key, value in manifest.items() if key != OWN_CHECKSUM})


class Opened(Record):
    event: Literal["opened"] = "opened"
    arm: str
    round: int
    """Round 0 is the parity check."""
    t_s: float
    cpus: list[int] | None
    started_alone: bool
    parent: int | None = None
    """Numbers the process that the trial was forked from, within the attempt."""
    parent_s: float = 0.0
    """What that process took to launch and to import torch."""
    rounded_as: str | None = None
    """Set for a twin: the parity check once more, with errors added that are the size of this dtype's rounding."""
    replayed: bool = False
    """Whether it repeats the first trial's steps, untimed, to count their operations."""
    own_params: bool = False
    """Whether a trial of round 0 ran with its arm's `params`. If not, it had the workload's alone."""


class Device(Record):
    name: str
    memory_bytes: int
    cache_bytes: int | None
    uuid: str | None = None


class Build(Record):
    compiler: str
    flags: str


class Ready(Record):
    event: Literal["ready"] = "ready"
    wall_s: float
    import_s: float
    build_s: float
    parameters: int
    unit: str
    epoch_items: float | None
    optimizer: str
    kind: Literal["model", "kernel"] = "model"
    device: Device | None = None
    """None for the CPU."""
    data_on_device: bool | None = None
    working_set_bytes: int | None = None
    build: Build | None = None
    shortcuts: str | None = None
    """A native trainer's own account of the work that it leaves out."""


class GpuReading(Record):
    t_s: float
    clock_mhz: int | None = None
    memory_clock_mhz: int | None = None
    power_w: float | None = None
    temperature_c: float | None = None
    utilisation: float | None = None
    memory_used_bytes: int | None = None
    reasons: list[str] | None = None
    """Why the clock is below its top."""
    other_processes: int | None = None
    mig: bool = False
    error: str | None = None
    """Why nothing could be read."""


class Usage(Record):
    """Of an unbroken run of steps. The last of its blocks holds it."""

    steps: int = Field(gt=0)
    seconds: float = Field(gt=0)
    page_faults: int | None
    system_s: float
    updates: int | None = None
    shapes: str | None = None
    """Of its last batch."""


class Block(Record):
    event: Literal["block"] = "block"
    phase: Phase
    t_s: float
    threads: int
    helpers: int = 0
    """Processes or threads that the workload runs beside its steps, such as a loader's workers."""
    step_ns: list[PositiveInt] = Field(min_length=1)
    parts_ns: dict[str, list[int]] | None = None
    """In a split pass, what each step spent on data, forward, backward and optimizer."""
    loss: list[float | None] | None
    """An entry of None stands for a loss that was not finite. A kernel has no list, but in the parity check."""
    items: list[float]
    paths: dict[str, int] = {}
    """How many of the steps ran in each mode. That may be another than the arm asked for."""
    energy_j: dict[str, float] = {}
    """Of the `cpu` packages and the `gpu`, where they count it."""
    gpu: list[GpuReading] = []
    """Taken while these steps ran."""
    usage: Usage | None = None
    waited_s: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """For a native trainer: these steps' share of how long its reply took, by Fairstep's clock."""

    @model_validator(mode="after")
    def _same_lengths(self) -> "Block":
        if not len(self.step_ns) == len(self.items if self.loss is None else self.loss) == len(self.items):
            raise ValueError("step_ns, loss and items differ in length")
        return self


class Chore(Record):
    event: Literal["chore"] = "chore"
    name: ChoreName
    seconds: float = Field(gt=0, allow_inf_nan=False)


class Soak(Record):
    event: Literal["soak"] = "soak"
    seconds: float


class Census(Record):
    """What one eager step does. worker/inspection/census.py says how it is counted."""

    event: Literal["census"] = "census"
    items: float = Field(gt=0)
    flops: float
    flops_rule: str | None = None
    counted_flops: float | None = None
    """These two are set if the workload declared its FLOPs."""
    operations: int
    moved_bytes: int
    products_s: float
    others_s: float
    """The time inside products and attention, and inside all other operations, without what launching them takes."""
    launches_s: float = 0.0


class Fingerprint(Record):
    shapes: str
    elements: int
    sha256: str
    signature: float
    """It hardly moves if the values differ only by rounding."""


class Origin(Record):
    weights: Fingerprint
    batches: list[Fingerprint]
    optimizer: dict[str, str]


class ParameterCounts(Record):
    trained: int
    """Those that the optimizer holds, and that are not frozen."""
    moved: int
    """Since the trial began."""
    ungraded: int
    """Trained, but with no gradient, or one of zero, in the inspected steps."""
    idle: int
    """Of those, the ones that nothing but weight decay has moved."""
    ungraded_names: list[str]
    learning: int | None = None
    """Those that a gradient has moved."""
    last_layers: int | None = None
    """How many layers hold those, if they are the last ones that a step comes to, and not all."""


class Pool(Record):
    kind: str
    file: str
    threads: int | None


class Inspection(Record):
    """What a few eager steps did, at the end of the parity check or of an arm's long first trial."""

    event: Literal["inspection"] = "inspection"
    product_flops: list[float] = Field(min_length=1)
    shapes: list[str]
    items: list[PositiveFloat] = []
    rows: list[int] = []
    rows_read: list[int | None] = []
    """These five have an entry for each step. The rows are those of its batches."""
    inputs: Literal["zero", "constant", "varied"] | None
    dtypes: dict[str, float]
    """Shares of the products' FLOPs, without the optimizer's own."""
    optimizer_dtypes: dict[str, float] = {}
    """Shares of all products' FLOPs, of those that the optimizer makes for itself, as Muon does."""
    devices: dict[str, float]
    """Shares of all FLOPs."""
    shortcuts: list[str]
    waits: dict[str, float]
    """How often a step read from its device, by what did."""
    scaler_waits: float | None = None
    """How often a loss scaler did. None if that is counted among the `waits`."""
    scales_loss: bool
    """Whether a loss scaler looked for overflows in each of the steps."""
    zero_share: float
    """Of the forward products' FLOPs, those with an operand that is all zero."""
    denormal_share: float
    pools: list[Pool]
    cpu_capability: str
    switched_off: list[str] = []
    """Of torch's backends."""
    parameters: ParameterCounts | None = None
    origin: Origin | None = None
    """Only in the parity check."""


class Quality(Record):
    event: Literal["quality"] = "quality"
    steps: int
    metrics: dict[str, float | None]
    evaluated_in: str
    """The environment. The device is always the CPU, and the dtype fp32."""


class Stretch(Record):
    """What some consecutive steps of a replay did, with the making of their batches."""

    loss: list[float | None] = Field(min_length=1)
    items: PositiveFloat
    product_flops: float
    operations: dict[str, tuple[int, int]]
    """By name: the calls, and the elements of their tensors."""
    drawn: dict[str, list[int]]
    """By library, for each step: a digest of the generators that it drew from, or 0 if it drew from none."""


class Built(Record):
    """What building the workload did."""

    kept: dict[str, int]
    """By operation, the elements that it wrote to tensors that outlived the building."""
    drawn: dict[str, int]
    """By library, a digest of the state in which it left the default generator."""


class Replay(Record):
    build: Built
    stretches: list[Stretch] = Field(min_length=1)


class Closed(Record):
    event: Literal["closed"] = "closed"
    error: str | None = None
    undeclared_files: list[str] = []
    """In the parity check, some of the user's files that it read and that the suite does not list."""
    peak_memory_bytes: int | None = None
    device_peak_bytes: int | None = None
    fallback: str | None = None
    """Why a step that was to be replayed was not."""
    graph_breaks: int = 0
    loss_scale: float | None = None
    parameters: int | None = None
    """Only for a model whose layers take their sizes from the first batch."""
    replay: Replay | None = None


Event = Annotated[
    Opened | Ready | Block | Chore | Soak | Census | Inspection | Quality | Closed, Field(discriminator="event")
]


class Sample(Record):
    """What the host did during one stretch of a round's turns. Lists are indexed by logical CPU."""

    round: int
    t_s: float
    span_s: float
    busy_s: list[float]
    """Empty where the kernel's counters do not move."""
    steal_s: list[float] | None
    own_s: float
    """CPU time of the trials and of Fairstep itself."""
    others_s: dict[str, float]
    """CPU time of the busiest other programs, by name."""
    memory_available_bytes: int
    clock_mhz: float | None = None
    temperature_c: float | None = None
    governor: str | None = None
    on_battery: bool | None = None
    counters: dict[str, float] = {}
    """What was added to those of `Sensors.counters` that the host has."""

    @property
    def foreign_s(self) -> float:
        """CPU time of all other programs, or else of the busiest. Coarse counts can take it just below zero."""
        return sum(self.busy_s) - self.own_s if self.busy_s else sum(self.others_s.values())
