"""What a worker observes. Each of these is part of a reply, and is stored in the run as it was sent.

Workers import this module, so it uses the standard library alone. pydantic checks the fields' `metadata` on receipt.
"""

from dataclasses import dataclass, field
from typing import Literal

Inputs = Literal["zero", "constant", "varied"]
Protection = Literal["overlay", "copy", "none"]
"""How a script's writes were kept from its user's files. docs/scripts.md describes each."""
POSITIVE = {"gt": 0}
NOT_EMPTY = {"min_length": 1}


@dataclass(frozen=True, kw_only=True)
class Blas:
    name: str
    version: str | None
    kernel: str | None
    library: str | None


@dataclass(frozen=True, kw_only=True)
class Ceilings:
    """The best that the probe saw of an arm's device."""

    product_gflops: dict[str, float]
    """Of a large matrix product, by dtype."""
    arithmetic_gflops: float | None
    """Of a CPU, from a loop of fp32 multiply-adds on all its cores."""
    memory_gb_s: float
    cache_gb_s: float | None
    cache_bytes: int | None
    operation_us: float


@dataclass(frozen=True, kw_only=True)
class Probe:
    versions: dict[str, str]
    blas: Blas
    matrix_size: int
    threads: int = field(metadata=POSITIVE)
    working_threads: int | None
    gflops: float
    gflops_one_thread: float = field(metadata=POSITIVE)
    native_dtypes: list[str]
    ceilings: Ceilings | None = None


@dataclass(frozen=True, kw_only=True)
class Device:
    name: str
    memory_bytes: int
    cache_bytes: int | None
    uuid: str | None = None


@dataclass(frozen=True, kw_only=True)
class Build:
    compiler: str
    flags: str


@dataclass(frozen=True, kw_only=True)
class ScriptFacts:
    """What a script had shown by the end of its first step. Of several ranks, these are the first one's."""

    pid: int
    rank: int
    marked_by: Literal["optimizer", "backward", "function"]
    """What ends a step."""
    compiles: bool
    device: str
    variables: dict[str, str]
    """Those that bear on speed."""
    packages: dict[str, str]
    """With their versions. Only a trial that is inspected lists them."""
    ahead_s: float
    """How long before the reply its first step began."""
    protection: Protection = "none"


@dataclass(frozen=True, kw_only=True)
class Census:
    """What one eager step does. worker/inspection/census.py says how it is counted."""

    event: Literal["census"] = "census"
    items: float = field(metadata=POSITIVE)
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


@dataclass(frozen=True, kw_only=True)
class Fingerprint:
    shapes: str
    elements: int
    sha256: str
    signature: float
    """It hardly moves if the values differ only by rounding."""


@dataclass(frozen=True, kw_only=True)
class Origin:
    weights: Fingerprint
    batches: list[Fingerprint]
    optimizer: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class ParameterCounts:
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


@dataclass(frozen=True, kw_only=True)
class Pool:
    kind: str
    file: str
    threads: int | None


@dataclass(frozen=True, kw_only=True)
class Inspection:
    """What a few eager steps did, at the end of the parity check or of an arm's long first trial."""

    event: Literal["inspection"] = "inspection"
    product_flops: list[float] = field(metadata=NOT_EMPTY)
    shapes: list[str]
    batches: list[int] = field(default_factory=list)
    items: list[float] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    rows_read: list[int | None] = field(default_factory=list)
    """These six have an entry for each step. The rows are those of its batches."""
    inputs: Inputs | None
    dtypes: dict[str, float]
    """Shares of the products' FLOPs, without the optimizer's own."""
    optimizer_dtypes: dict[str, float] = field(default_factory=dict)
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
    switched_off: list[str] = field(default_factory=list)
    """Of torch's backends."""
    parameters: ParameterCounts | None = None
    rows_drawn: list[int] = field(default_factory=list)
    """For each step of a script, the rows that its DataLoaders gave. 0 if that is not known."""
    origin: Origin | None = None
    """Only in the parity check."""

    def __post_init__(self) -> None:
        if not all(count > 0 for count in self.items):
            raise ValueError("its `items` must be positive")


@dataclass(frozen=True, kw_only=True)
class Stretch:
    """What some consecutive steps of a replay did, with the making of their batches."""

    loss: list[float | None] = field(metadata=NOT_EMPTY)
    items: float = field(metadata=POSITIVE)
    product_flops: float
    operations: dict[str, tuple[int, int]]
    """By name: the calls, and the elements of their tensors."""
    drawn: dict[str, list[int]]
    """By library, for each step: a digest of the generators that it drew from, or 0 if it drew from none."""


@dataclass(frozen=True, kw_only=True)
class Built:
    """What building the workload did."""

    kept: dict[str, int]
    """By operation, the elements that it wrote to tensors that outlived the building."""
    drawn: dict[str, int]
    """By library, a digest of the state in which it left the default generator."""
