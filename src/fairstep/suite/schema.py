"""The keys of a suite. docs/suites.md describes them."""

import re
import shlex
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from fairstep import limits
from fairstep.errors import suggest
from fairstep.paths import modules_in
from fairstep.protocol import DTYPES
from fairstep.records.model import CHORES, Chores, GridPoint, ProjectionRequest
from fairstep.records.privacy.credentials import credentials_in
from fairstep.suite import values
from fairstep.suite.searches.allocators import ALLOCATORS
from fairstep.yamlfile import fold_key

_TORCH_DTYPES = {"float32": "fp32", "float": "fp32", "bfloat16": "bf16", "float16": "fp16", "half": "fp16"}
_DTYPES = {name: name for name in DTYPES} | _TORCH_DTYPES


def _one_of(*choices: str, **aliases: str) -> BeforeValidator:
    def check(value: object) -> str:
        word = str(value).strip().lower()
        if word in choices:
            return word
        raise ValueError(f"{value!r} is not valid here. {suggest(aliases.get(word, word), choices)}")

    return BeforeValidator(check, json_schema_input_type=Literal[choices])


def _text(value: object) -> str:
    if isinstance(value, dict | list) or value is None or not str(value).strip():
        raise ValueError(f"needs text, not {value!r}. Put quotes around text with a ':', '[' or '{{'.")
    return str(value).strip()


def _arm_name(value: object) -> str:
    if "/" in _text(value):
        raise ValueError(f"{value!r} cannot name an arm, since '/' separates a host's name from an arm's.")
    return _text(value)


def _device(value: object) -> str:
    word = str(value).strip().lower()
    if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", word):
        nearest = suggest("cuda" if word == "gpu" else word, ("cpu", "cuda", "cuda:1", "mps"))
        raise ValueError(f"{value!r} is not a device. {nearest}")
    return word


def _word(value: object) -> str:
    """A name that becomes an argument of gcloud or sbatch."""
    if not re.fullmatch(r"\w[\w.:-]*", word := _text(value), re.ASCII):
        raise ValueError(f"{value!r} is not one name. Use letters, digits and hyphens, and [a, b] for a list.")
    return word


def _destination(value: object) -> str:
    word = _text(value).removeprefix("ssh ").strip().removeprefix("ssh://")
    if not re.fullmatch(r"(\w[\w.@-]*@)?(\w[\w.-]*|\[[0-9a-fA-F:]+\])(:\d{1,5})?", word, re.ASCII):
        # It may hold a password, so it is not repeated.
        raise ValueError("this is not a host. Write me@lab or me@lab:2222. Keys and options go in your SSH config.")
    return word


def _zone(value: object) -> str:
    if not re.fullmatch(r"[a-z]+-[a-z]+\d+-[a-z][a-z0-9]*", word := _text(value).lower()):
        raise ValueError(f"{value!r} is not a zone. A zone is a region and a letter, as in us-central1-a.")
    return word


def _dtype(value: object) -> str:
    word = str(value).strip().lower().removeprefix("torch.")
    if word not in _DTYPES:
        raise ValueError(f"{value!r} is not valid here. {suggest(word, _DTYPES)}")
    return _DTYPES[word]


def _threads(value: object) -> int | str | None:
    word = str(value).strip().lower()
    if word in ("auto", "half", "smt"):
        return None if word == "auto" else word
    if not (re.fullmatch(r"[0-9]{1,4}", word) and int(word) > 0):
        raise ValueError(f"{value!r} is not a thread count. Use 'auto', 'half', 'smt' or a whole number from 1.")
    return int(word)


def _truth_or_auto(value: object) -> bool | None:
    if str(value).strip().lower() == "auto":
        return None
    try:
        return values.truth(value)
    except ValueError:
        raise ValueError(f"{value!r} is not true, false or auto.") from None


def _seconds_or_auto(value: object) -> float | str:
    if str(value).strip().lower() == "auto":
        return "auto"
    try:
        return values.seconds(value)
    except ValueError as error:
        raise ValueError(f"{error} It may also be `auto`.") from None


def _mode(value: object) -> str:
    """Spaces around the plus, and the order of its sides, do not matter."""
    return "+".join(sorted(part.strip() for part in str(value).lower().split("+")))


def _variable_name(name: object) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", str(name)):
        raise ValueError(f"{name!r} cannot name an environment variable.")
    return str(name)


def _secret_name(name: object) -> str:
    """What is no name may be the secret itself, so it is not repeated."""
    match = re.fullmatch(r"\$?\{?([A-Za-z_][A-Za-z0-9_]*)\}?", name.strip()) if isinstance(name, str) else None
    if not match or credentials_in(match[1]):
        raise ValueError("takes only names, as in [HF_TOKEN, DB_PASS]. Their values come from the host's variables.")
    if re.fullmatch(r"PATH|HOME|TMPDIR|(PYTHON|LD_|CUDA_|OMP_|MKL_|OPENBLAS_|MALLOC_)\w*", match[1]):
        raise ValueError(
            f"{match[1]} affects how training runs, so it must be stored with the results and cannot be a secret. "
            "Put it in an arm's `vars`."
        )
    return match[1]


def _variable_value(value: object) -> str:
    if isinstance(value, dict | list) or value is None or "\0" in str(value):
        raise ValueError(f"{value!r} cannot be a variable's value. Put it in quotes.")
    return str(value)


def _words(value: object) -> object:
    """A command on one line is split as a shell would, and nothing in it is expanded."""
    words = shlex.split(value) if isinstance(value, str) else value
    if (
        not isinstance(words, list)
        or not words
        or not words[0]
        or not all(isinstance(w, str) and "\0" not in w for w in words)
    ):
        raise ValueError(f"{value!r} is not a command. Write it like [python, trainer.py].")
    return words


def _line(value: object) -> str:
    """For a shell. A list is taken for its words."""
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        return " ".join(word if re.fullmatch(r"[\w@%+=:,./{}-]+", word) else shlex.quote(word) for word in value)
    return _text(value)


def _line_or_nothing(value: object) -> str:
    return "" if value in ("", None) else _line(value)


def _pattern(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"needs text, not {value!r}. Put it in single quotes.")
    try:
        groups = re.compile(value).groups
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"this is not a regular expression: {error}.") from None
    if groups != 1:
        raise ValueError(
            f"it has {groups} groups, and needs one around the number, as in 'val loss ([\\d.]+)'. "
            "Write any other as (?:...)."
        )
    return value


def _seed_count(value: object) -> float:
    if isinstance(value, list):
        raise ValueError(f"takes the number of seeds, such as {len(value) or 5}. They are always 0, 1, 2 and so on.")
    return values.count(value)


def _at_most(most: int) -> Callable[[int], int]:
    def check(number: int) -> int:
        if number > most:
            raise ValueError(f"{number:,} is over the limit of {most:,}.")
        return number

    return check


def _typed(parse: Callable[[object], object], kind: object = float | str) -> BeforeValidator:
    """`kind` is what the JSON Schema lets a user type."""
    return BeforeValidator(parse, json_schema_input_type=kind)


def _listed(kind: Any = float | str, from_text: Callable[[str], object] = str) -> BeforeValidator:
    """Take a lone entry for a list of one, and a bare word for the entry that it names."""

    def convert(value: object) -> list[object]:
        entries = value if isinstance(value, list) else [value]
        return [from_text(entry) if isinstance(entry, str) else entry for entry in entries]

    return _typed(convert, list[kind] | kind)


_Mode = Literal["eager", "compile", "graph", "compile+graph", "native"]
Text = Annotated[str, _typed(_text)]
Texts = Annotated[list[Text], _listed()]
Line = Annotated[str, _typed(_line, list[float | str] | float | str)]
Word = Annotated[str, _typed(_word)]
Switch = Annotated[bool, _typed(values.truth, bool | Literal["yes", "no", "on", "off"])]
Count = Annotated[float, _typed(values.count)]
Steps = Annotated[int, _typed(values.count)]
Seconds = Annotated[float, _typed(values.seconds)]
Percentage = Annotated[float, _typed(values.fraction)]
Platform = Annotated[
    str,
    _one_of(
        "linux-64",
        "linux-aarch64",
        "osx-arm64",
        "osx-64",
        x86_64="linux-64",
        aarch64="linux-aarch64",
        mac="osx-arm64",
        **{"linux-arm64": "linux-aarch64"},
        macos="osx-arm64",
    ),
]
VariableName = Annotated[str, BeforeValidator(_variable_name)]
VariableValue = Annotated[str, _typed(_variable_value, float | str | bool)]
Variables = dict[VariableName, VariableValue]
Device = Annotated[str, _typed(_device, Literal["cpu", "cuda", "mps"] | Annotated[str, Field(pattern=r"^cuda:\d+$")])]
Dtype = Annotated[str, _typed(_dtype, Literal[(*_DTYPES, *(f"torch.{name}" for name in _TORCH_DTYPES))])]
Threads = Annotated[int | Literal["half", "smt"] | None, _typed(_threads, int | Literal["auto", "half", "smt"])]
Mode = Annotated[str, _one_of(*get_args(_Mode)), _typed(_mode, _Mode)]
Placing = Annotated[bool | None, _typed(_truth_or_auto, bool | Literal["auto"])]
Allocator = Annotated[str, _one_of(*ALLOCATORS, glibc="system", default="system", keep="glibc-keep")]
Level = Annotated[float, _typed(values.level)]
Seeds = Annotated[int, _typed(_seed_count), AfterValidator(_at_most(limits.TARGET_SEEDS))]
_AXIS = (Field(min_length=1), _listed(float | str | bool))


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, data: Any) -> Any:
        """Letter case and hyphens in keys do not matter, and a key left empty is a key left out."""
        if not isinstance(data, dict):
            return data
        folded = [fold_key(key) for key in data]
        for key in folded:
            if folded.count(key) > 1:
                raise ValueError(f"has the key '{key}' twice.")
        pairs = zip(folded, data.values(), strict=True)
        return {key: value for key, value in pairs if value is not None or key not in cls.model_fields}


class TargetEntry(Section):
    metric: Text | None = None
    pattern: Annotated[str, _typed(_pattern, str)] | None = None
    below: Level | None = None
    above: Level | None = None
    every: Steps | None = None
    max_steps: Annotated[Steps, AfterValidator(_at_most(limits.TARGET_STEPS))]
    seeds: Seeds = 5
    tuned: Texts | None = None
    tuning_seeds: Seeds = 2

    @model_validator(mode="after")
    def _is_whole(self) -> "TargetEntry":
        if (self.below is None) == (self.above is None):
            raise ValueError("needs either `below`, as for a loss, or `above`, as for an accuracy.")
        if self.every and self.every > self.max_steps:
            raise ValueError(f"has `every: {self.every}`, which is more than its `max_steps`.")
        return self


class WorkloadEntry(Section):
    name: Text
    file: Text | None = None
    script: Line | None = None
    step: Text | None = None
    folder: Text | None = None
    unprotected: Switch = False
    params: dict[str, JsonValue] = {}
    files: Texts = []
    arms: Annotated[Texts, Field(min_length=1)] | None = None
    task: Annotated[str, _one_of("train", "eval", inference="eval")] = "train"
    train_steps: Steps | None = None
    budget: Seconds | None = None
    prepare: Text | None = None
    target: TargetEntry | None = None

    @model_validator(mode="after")
    def _trains_if_it_has_steps(self) -> "WorkloadEntry":
        for key in (key for key in ("train_steps", "target") if getattr(self, key) and self.task != "train"):
            raise ValueError(f"has `{key}`, but `task: eval` trains nothing. Remove one of them.")
        return self


class _Axes(Section):
    env: Annotated[list[Text], *_AXIS] | None = None
    dtype: Annotated[list[Dtype], *_AXIS] | None = None
    threads: Annotated[list[Threads], *_AXIS] | None = None
    mode: Annotated[list[Mode], *_AXIS] | None = None
    data_on_device: Annotated[list[Placing], *_AXIS] | None = None
    allocator: Annotated[list[Allocator], *_AXIS] | None = None
    bind: Annotated[list[Placing], *_AXIS] | None = None
    fused: Annotated[list[Switch], *_AXIS] | None = None
    channels_last: Annotated[list[Switch], *_AXIS] | None = None
    args: Annotated[list[Annotated[str, _typed(_line_or_nothing)]], *_AXIS] | None = None
    vars: dict[VariableName, Annotated[list[VariableValue], *_AXIS]] = {}
    params: dict[str, Annotated[list[JsonValue], Field(min_length=1), _listed(Any)]] = {}

    @model_validator(mode="after")
    def _has_an_axis(self) -> Self:
        if not any(value for _, value in self):
            raise ValueError("needs a list of values, as in `{threads: [1, 2]}`.")
        return self


class GridEntry(_Axes):
    device: Annotated[list[Device], *_AXIS] | None = None
    source: Annotated[list[Text], *_AXIS] | None = None
    script: Annotated[list[Line], *_AXIS] | None = None


class TuneEntry(_Axes):
    auto: Switch = False


def _tune(value: object) -> object:
    if not isinstance(value, str | bool):
        return value
    try:
        return None if _truth_or_auto(value) is False else {"auto": True}
    except ValueError:
        raise ValueError(f"{value!r} is not valid here. Write `auto`, or lists such as {{threads: [1, 2]}}.") from None


class ArmEntry(Section):
    name: Annotated[str, _typed(_arm_name)]
    env: Text | None = None
    device: Device = "cpu"
    dtype: Dtype = "fp32"
    threads: Threads = None
    mode: Mode = "eager"
    data_on_device: Placing = None
    train_steps: Steps | None = None
    vars: Variables = {}
    params: dict[str, JsonValue] = {}
    source: Text | None = None
    script: Line | None = None
    args: Line | None = None
    command: Annotated[list[str], _typed(_words, list[float | str] | str)] | None = None
    platforms: Annotated[list[Platform], Field(min_length=1), _listed(str)] | None = None
    allocator: Allocator = "system"
    bind: Placing = None
    fused: Switch = False
    channels_last: Switch = False
    grid: GridEntry | None = None
    tune: Annotated[TuneEntry | None, _typed(_tune, TuneEntry | Literal["auto"] | bool)] = None
    _point: GridPoint | None = None

    @property
    def point(self) -> GridPoint | None:
        """For an arm that a `grid` has made."""
        return self._point

    def at(self, point: GridPoint) -> "ArmEntry":
        placed = self.model_copy()
        placed._point = point
        return placed

    @property
    def written_name(self) -> str:
        return self.point.name if self.point else self.name

    @property
    def names(self) -> set[str]:
        return {self.name, self.written_name}

    @model_validator(mode="after")
    def _command_has_no_mode(self) -> "ArmEntry":
        if self.command and self.mode not in ("eager", "native"):
            raise ValueError(f"has a `command`, which a `mode` does not apply to. Remove `mode: {self.mode}`.")
        is_own = self.command or self.mode == "native"
        asked = [key for key in ("fused", "channels_last") if getattr(self, key) or getattr(self.tune, key, None)]
        asked += ["mode"] if self.command and self.tune and self.tune.mode else []
        if is_own and asked:
            raise ValueError(f"is a trainer of its own, which `{asked[0]}` cannot reach into. Remove it.")
        return self

    @property
    def environment(self) -> str:
        """Unless given, it follows the device and the name: an arm named `openblas` must not run on MKL."""
        if self.env or self.device.startswith("cuda"):
            return self.env or "cuda"
        return "cpu-openblas" if "openblas" in self.written_name.lower() or self.device == "mps" else "cpu-onednn"


class CompareEntry(Section):
    baseline: Text
    candidate: Text


class HostEntry(Section):
    price_per_hour: Annotated[float, _typed(values.price)] | None = None
    ssh: Annotated[str, BeforeValidator(_destination)] | None = None
    ssh_config: Text | None = None
    platform: Annotated[str, _one_of("linux-64", "linux-aarch64", x86_64="linux-64", arm64="linux-aarch64")] = (
        "linux-64"
    )
    cache: Text | None = None
    project: Word | None = None
    machine: Word | None = None
    gpu: Text | None = None
    zones: Annotated[list[Annotated[str, BeforeValidator(_zone)]], Field(min_length=1), _listed()] = ["us-central1-a"]
    image_family: Word = "ubuntu-2404-lts-amd64"
    image_project: Word = "ubuntu-os-cloud"
    disk_gb: Steps = 200
    spot: Switch = False
    local_check: Switch = True
    max_time: Seconds | None = None
    partition: Word | None = None
    account: Word | None = None
    constraint: Text | None = None
    gpus: Annotated[int, Field(ge=0)] | None = None

    def addresses(self) -> dict[str, str]:
        """By key, the values that say where it is and whose. They are kept out of all that may be passed on."""
        return self.model_dump(include={"ssh", "project", "account"}, exclude_none=True)


class WaiverEntry(Section):
    rule: Text
    reason: Text
    workload: Text | None = None
    arm: Text | None = None


class ProjectionEntry(Section):
    workload: Text
    items: Count | None = None
    steps: Count | None = None
    evaluations: Count | None = None
    evaluation_time: Seconds | None = None
    checkpoints: Count | None = None
    checkpoint_time: Seconds | None = None

    @model_validator(mode="after")
    def _times_have_counts(self) -> "ProjectionEntry":
        if self.items and self.steps:
            raise ValueError("has both `items` and `steps`. Remove one of them.")
        for name in CHORES:
            if getattr(self, f"{name}_time") and not getattr(self, f"{name}s"):
                raise ValueError(f"has `{name}_time`, but not how many there are. Add `{name}s`.")
        return self

    def request(self) -> ProjectionRequest:
        asked = {name: (getattr(self, f"{name}s"), getattr(self, f"{name}_time")) for name in CHORES}
        chores = {name: Chores(count=count, seconds=seconds) for name, (count, seconds) in asked.items() if count}
        return ProjectionRequest(workload=self.workload, items=self.items, steps=self.steps, chores=chores)


DEFAULT_ARMS = [
    ArmEntry(name="mkl", env="cpu-onednn"),
    ArmEntry(name="openblas", env="cpu-openblas"),
    ArmEntry(name="cuda", env="cuda", device="cuda"),
    ArmEntry(name="mps", device="mps", platforms=["osx-arm64"]),
    ArmEntry(name="openblas-1-thread", threads=1, platforms=["linux-aarch64", "osx-64"]),
]


def _default_arm(name: str) -> ArmEntry:
    for arm in DEFAULT_ARMS:
        if name.lower() in (arm.name, arm.env):
            return arm.model_copy(update={"name": name, "platforms": None})
    nearest = suggest(name, [arm.name for arm in DEFAULT_ARMS])
    raise ValueError(f"'{name}' is not a built-in arm. {nearest} Write any other as {{name: ..., env: ...}}.")


class Suite(Section):
    title: Text | None = None
    budget: Seconds = 120.0
    gpu_budget: Annotated[float | Literal["auto"], _typed(_seconds_or_auto)] | None = None
    fewer_threads: Switch = False
    whole_trials: Switch = False
    target_error: Percentage = 0.02
    margin: Percentage = 0.05
    runtime: Annotated[
        str, _one_of("auto", *modules_in("environments", "backends"), "native", singularity="apptainer")
    ] = "auto"
    trace: Switch = False
    workloads: Annotated[
        list[WorkloadEntry], Field(min_length=1), _listed(WorkloadEntry | str, lambda name: {"name": name})
    ]
    arms: Annotated[list[ArmEntry], Field(min_length=1), _listed(ArmEntry | str, _default_arm)] = DEFAULT_ARMS
    secrets: Annotated[list[Annotated[str, _typed(_secret_name, str)]], _listed(str)] = []
    compare: Annotated[list[CompareEntry], _listed(CompareEntry)] = []
    hosts: dict[Text, HostEntry] = {}
    projections: Annotated[list[ProjectionEntry], _listed(ProjectionEntry)] = []
    waivers: Annotated[list[WaiverEntry], _listed(WaiverEntry, lambda name: {"rule": name})] = []

    @property
    def arm_names(self) -> list[str]:
        """With those of the entries whose grids made them."""
        return sorted({name for arm in self.arms for name in arm.names})

    def arms_of(self, workload: WorkloadEntry) -> dict[int, ArmEntry]:
        """By their places."""
        return {i: arm for i, arm in enumerate(self.arms) if not workload.arms or arm.names & set(workload.arms)}

    def is_a_script(self, workload: WorkloadEntry) -> bool:
        return bool(workload.script) or (not workload.file and all(a.script for a in self.arms_of(workload).values()))


SECTIONS: dict[str, type[Section]] = {
    "workloads": WorkloadEntry,
    "arms": ArmEntry,
    "compare": CompareEntry,
    "hosts": HostEntry,
    "projections": ProjectionEntry,
    "waivers": WaiverEntry,
    "target": TargetEntry,
    "grid": GridEntry,
    "tune": TuneEntry,
}
