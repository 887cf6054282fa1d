"""Everything that a run stores. docs/run-format.md describes the files."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, PositiveInt, model_validator

from fairstep.files import digest_of
from fairstep.observations import Built, Census, Inspection, Probe, Stretch
from fairstep.protocol import ChoreName, Started

FORMAT = 1
MANIFEST = "manifest.json"
ATTEMPT = "attempt.json"
UNFINISHED = "unfinished.json"
OWN_CHECKSUM = "own_checksum"
TELEMETRY = "telemetry.jsonl"

Params = dict[str, JsonValue]
Phase = Literal["check", "twin", "first", "warmup", "settle", "timed", "anchor", "split", "compile", "train"]
Role = str
"""What a trial is for. docs/run-format.md describes each. A design may name its own, which the analysis passes over."""
CHORES: tuple[ChoreName, ...] = ("evaluation", "checkpoint")
SLOWDOWNS = ("hardware slowdown", "thermal slowdown", "hardware thermal slowdown", "power brake")
"""Of a GPU's reasons for a low clock, those that are faults. Reaching its power cap is not one."""
SURE_SLOWDOWNS = SLOWDOWNS[2:]
"""These halve the clock at least. The others also show during a change of clock, or at a laptop's usual limit."""
StoppedBy = Literal["budget", "target_error", "no_arms", "no_rival"]
Design = Literal["turns", "whole-trials"]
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

    def hardware(self) -> dict[str, object]:
        """Its identity, but for which of its CPUs are usable. A scheduler may give each job others."""
        return self.identity() | {"cores": [len(siblings) for siblings in self.cores]}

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


THREADS_SETTING = re.compile(
    r"(?:env\s+(?=OMP)|export\s+(?=OMP_NUM_THREADS=\d+\s*(?:;|&&)))?"
    r"((?:\w+=[^\s'\"]*\s+)*?)OMP_NUM_THREADS=([1-9]\d{0,3})(?:\s*(?:;|&&)\s*|\s+)"
)
"""At the start of a command, with any variables that come before it."""


class ArmScript(Record):
    """The training script of an arm."""

    line: str
    """Its command, with the arm's `args` and with its parameters filled in."""
    step: str | None = None
    chooses_device: bool = True
    """If so, the suite names no `device`, and the arm's is the one on which the script was seen to train."""
    is_compiled_for_it: bool = False
    """Whether Fairstep calls torch.compile on its models."""

    @property
    def without_threads(self) -> str:
        found = THREADS_SETTING.match(self.line)
        return (found[1] + self.line[found.end() :] if found else self.line).strip()


class GridPoint(Record):
    """Where an arm stands in the `grid` that made it."""

    name: str
    """Of the suite's entry."""
    settings: dict[str, str]
    """By axis, its value as it was typed."""
    places: dict[str, int]
    """By axis, the place of that value in its list."""


TunedKey = Literal[
    "env", "dtype", "threads", "mode", "data_on_device", "allocator", "bind", "fused", "channels_last", "args", "vars",
    "params",
]  # fmt: skip
Places = tuple[int, ...]
"""One combination of settings: for each axis of a `Tune`, the place of a value in its list."""


def changed(places: Places, axis: int, place: int) -> Places:
    return (*places[:axis], place, *places[axis + 1 :])


class Axis(Record):
    """A setting that a search may change."""

    key: TunedKey
    inner: str | None = None
    """The name of the variable or the parameter."""
    values: list[JsonValue] = Field(min_length=1)
    """The first is the starting one. None leaves it unset."""
    lists_start: bool = True
    """Whether the suite lists the starting value too."""
    is_auto: bool = False
    doubles_from: int | None = None
    """From this place on, a value is tried only once the one before it has run."""

    @property
    def name(self) -> str:
        return self.inner or self.key

    @property
    def may_change_training(self) -> bool:
        return self.key in ("params", "args", "dtype")


class Tune(Record):
    axes: list[Axis]
    script: str | None = None
    args: str | None = None
    """These two are as the suite has them, before any parameter is filled in."""
    steps: float | None = None
    items: float | None = None
    """How long the real training is, if the suite says."""

    @property
    def start(self) -> Places:
        return (0,) * len(self.axes)

    def check(self, places: Places) -> None:
        counts = [len(axis.values) for axis in self.axes]
        if len(places) != len(counts) or not all(0 <= at < count for at, count in zip(places, counts, strict=True)):
            raise ValueError("it names settings that its `tune` does not have")


class Tuned(Record):
    """What an arm is to the tuning of the suite's arm of this name."""

    arm: str
    role: Literal["tried", "chosen", "start", "without"]
    """One that is `without` has the chosen settings, but for one that is as at the start."""
    places: Places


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
    script: ArmScript | None = None
    """Its `mode` is then the one that the script was seen to use."""
    code: str | None = None
    """A digest of what `source`, `command` or `script` runs. None if that is the workload's own code."""
    added_for: str | None = None
    """For an arm that `fewer_threads` added: the arm of which it is a copy."""
    grid: GridPoint | None = None
    allocator: Literal["system", "glibc-keep", "jemalloc", "tcmalloc", "mimalloc"] = "system"
    bind: bool | None = None
    """None binds the threads of a workload on a CPU, and not those of a script."""
    fused: bool = False
    channels_last: bool = False
    tune: Tune | None = None
    tuned: Tuned | None = None
    """Only once its search has begun."""

    @model_validator(mode="after")
    def _is_within_its_tune(self) -> "Arm":
        if self.tuned:
            (self.tune or Tune(axes=[])).check(self.tuned.places)
        return self

    @property
    def is_bound(self) -> bool:
        return not self.script if self.bind is None else self.bind

    @property
    def original(self) -> str:
        """The arm whose code it runs."""
        return self.tuned.arm if self.tuned else self.name

    @property
    def is_for_a_tuning(self) -> bool:
        """Whether it is only there for another arm's settings to be measured against."""
        return self.tuned is not None and self.tuned.role != "chosen"

    @property
    def shows_a_worth(self) -> bool:
        """Whether it only shows what one chosen setting is worth. It is spared the untimed checks."""
        return self.tuned is not None and self.tuned.role == "without"

    @property
    def is_added(self) -> bool:
        """Whether Fairstep added it to those that the suite lists."""
        return bool(self.added_for) or self.is_for_a_tuning

    @property
    def environments(self) -> list[str]:
        """With those that its search may try."""
        axes = self.tune.axes if self.tune and not self.tuned else []
        return [self.env, *(str(value) for axis in axes if axis.key == "env" for value in axis.values[1:])]

    @property
    def entry(self) -> str:
        """Its name in the suite."""
        return self.grid.name if self.grid else self.name

    @property
    def compiles(self) -> bool:
        """Whether its first trial builds code that its later ones reuse."""
        return self.mode not in ("eager", "graph")


TRAINING_LOSS = "training_loss"
LOSS_NAMES = (TRAINING_LOSS, "train_loss", "loss")


class Target(Record):
    metric: str
    """A key of what `evaluate` returns, or `TRAINING_LOSS`. With a `pattern`, it is only a name."""
    pattern: str | None = None
    """Its one group is a number that a script prints."""
    direction: Literal["below", "above"]
    level: float
    every: PositiveInt
    max_steps: PositiveInt
    tuned: list[str] = []
    """The axes of grids whose best values are chosen on the tuning seeds."""

    @property
    def sign(self) -> int:
        """A reading times this is lower where it is better."""
        return 1 if self.direction == "below" else -1

    @property
    def aim(self) -> object:
        """Times are comparable where this is the same."""
        return self.metric, self.pattern, self.direction, self.level

    def is_met_by(self, reading: float | None) -> bool:
        return reading is not None and self.sign * reading <= self.sign * self.level


class Training(Record):
    """What makes a case one in which the arms train to a target, from one seed, and take no turns."""

    target: Target
    seed: int
    is_tuning: bool = False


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
    whole_trials: bool = False
    """Whether the suite asks for them. Arms that do not fit in memory together get them anyway."""
    training: Training | None = None
    is_search: bool = False
    """If so it has one arm, and only chooses the settings with which another case then times that."""

    @property
    def point(self) -> str:
        """It is the same for a case that times steps and for those that train or tune its arms."""
        return repr([self.workload, self.params, self.task])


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


class Tried(Record):
    """What became of one combination of settings in a search."""

    name: str
    """That of its trials' arm."""
    places: Places
    fate: Literal["ran", "crashed", "out_of_memory", "other_losses", "too_slow", "unsupported"] = "ran"
    reason: str | None = None
    needs_room: bool = False
    """Whether it ran out of memory beside others."""


class Searched(Record):
    tried: list[Tried] = Field(min_length=1)
    """The starting settings come first."""
    chosen: Places
    left_out: list[str] = []
    """A sentence for each thing that was not tried."""
    apart: list[int] = []
    """The rounds whose trials ran one after the other."""


class Method(Record):
    """The settings with which an attempt was really measured."""

    seed: int
    order_seed: int
    block_s: float
    settle_s: float
    free_batches: dict[str, int] = {}
    """By arm, the steps that it spent after each freeze on using up what its loader had gained."""
    rounds: int
    stopped_by: StoppedBy
    design: Design = "turns"
    resumed_after: list[int] = []
    """For each time that it was interrupted, the rounds that it had finished."""
    search: Searched | None = None


class Sealed(Record):
    """Written last: a folder without it is an interrupted attempt."""

    case: Case
    fairstep_version: str
    checksums: dict[str, str]


UNINSTALLED = "environment "
"""How a hindrance's name begins, if that environment could not be set up."""
BUSY = "busy"
"""The hindrance of an attempt in which other programs left the answer open."""


def _a_date(text: str) -> str:
    datetime.fromisoformat(text)
    return text


class Attempt(Sealed):
    started: Annotated[str, AfterValidator(_a_date)]
    wall_s: float
    host: HostFacts
    arms: list[ArmRecord]
    method: Method
    hindrances: dict[str, str] = {}
    """What spoilt it and may pass, such as a battery, each with its state."""
    adds_up: bool = False
    """Whether it may be pooled with the case's other attempts. In earlier versions, a new one replaced the old."""

    @model_validator(mode="after")
    def _searched_within_its_tune(self) -> "Attempt":
        if search := self.method.search:
            tune = next((arm.tune for arm in self.case.arms if arm.tune), Tune(axes=[]))
            for places in (search.chosen, *(one.places for one in search.tried)):
                tune.check(places)
        return self

    @property
    def set_up(self) -> dict[str, str]:
        """Its hindrances but for other programs, whose load leaves the clean turns sound."""
        return {name: state for name, state in self.hindrances.items() if name != BUSY}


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
    """None is one epoch, unless there are `steps`."""
    steps: float | None = None
    chores: dict[ChoreName, Chores] = {}


class Waiver(Record):
    rule: str
    reason: str
    workload: str | None = None
    arm: str | None = None


BUSY_HOST = "busy-host"


def accepts_load(waivers: Iterable[Waiver], workload: str) -> bool:
    """Whether the suite takes the times of a busy machine as they are."""
    return any(waiver.rule == BUSY_HOST and waiver.workload in (None, workload) for waiver in waivers)


class WorkingCopy(Record):
    """Where the user's own files stood in git, for a workload that is compared with a commit."""

    commit: str
    is_modified: bool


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
    working_copies: dict[str, WorkingCopy] = {}
    """By workload."""
    command: str
    cases: list[Case]

    @property
    def was_typed(self) -> bool:
        """Whether its suite was written for commands that the user typed."""
        return self.command.startswith(("fairstep compare ", "fairstep time ", "fairstep tune "))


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
    role: Role | None = None
    seed: int | None = None
    """Earlier versions stored neither. Reading a run fills both in."""
    round: int
    """The timed trials of one round took turns with each other, or as whole trials ran one after the other."""
    t_s: float
    cpus: list[int] | None
    started_alone: bool
    parent: int | None = None
    """Numbers the process that the trial was forked from, within the attempt."""
    parent_s: float = 0.0
    """What that process took to launch and to import torch."""
    rounded_as: str | None = None
    """In a rounding check, the dtype whose rounding errors were added."""
    replayed: bool = False
    """Whether it repeats the first trial's steps, untimed, to count their operations."""
    own_params: bool = False
    """Whether an untimed trial ran with its arm's `params`. If not, it had the workload's alone."""


@dataclass(frozen=True, kw_only=True)
class Ready(Started):
    event: Literal["ready"] = "ready"
    wall_s: float
    import_s: float = field()
    build_s: float = field()
    """A stored record must have these two."""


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
    queued_s: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """How long its compute threads waited for their cores, all added up, less what its own helpers ran."""
    main_queued_s: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """The main thread's part of that."""
    stolen_s: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """The most that a hypervisor took from one of those cores in a whole turn. Only its last block has that."""

    @model_validator(mode="after")
    def _same_lengths(self) -> "Block":
        if not len(self.step_ns) == len(self.items if self.loss is None else self.loss) == len(self.items):
            raise ValueError("step_ns, loss and items differ in length")
        return self


class Chore(Record):
    event: Literal["chore"] = "chore"
    name: ChoreName
    seconds: float = Field(gt=0, allow_inf_nan=False)
    step: PositiveInt | None = None
    """For one that a script made by itself: the step that it came in, counted from 1."""


class Soak(Record):
    event: Literal["soak"] = "soak"
    seconds: float


class Quality(Record):
    event: Literal["quality"] = "quality"
    steps: int
    metrics: dict[str, float | None]
    evaluated_in: str
    """The environment. The device is always the CPU, and the dtype fp32."""


class Score(Record):
    """One reading of a target's metric."""

    event: Literal["score"] = "score"
    step: int = Field(ge=0)
    """The updates that had been made."""
    reading: float | None
    """None if it was not finite."""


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
    Opened | Ready | Block | Chore | Soak | Census | Inspection | Quality | Score | Closed, Field(discriminator="event")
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
    pids: dict[str, int] = {}
    """For each of those names, the id of its busiest process."""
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
