"""What a trial is to be, and the request that starts it."""

from dataclasses import dataclass, replace
from pathlib import Path

from fairstep.files import slug
from fairstep.measure.touched_files import watch_request
from fairstep.measure.workers.process import Placement
from fairstep.protocol import Script, Setup, Start
from fairstep.records.model import Arm, Params, Role
from fairstep.suite.scripts import runnable
from fairstep.suite.task import Code, Task

SEED = 0
"""Of every trial but those that train to a target."""
_LEAST_START_S = 120
"""How long a script may take to begin training, unless its budget is longer."""
_PLAIN_ROLES = ("rounding", "replay", "sizing")
"""These run in PyTorch, eagerly and in fp32, whatever their arm's settings."""
_IN_FILE_NAMES = {"timed": "", "check": "", "training": "", "rounding": "twin"}
"""Any other role is there under its own name."""
_SETTINGS = (
    "env", "device", "dtype", "threads", "mode", "data_on_device", "vars", "params", "source", "command",
    "allocator", "bind", "fused", "channels_last",
)  # fmt: skip


@dataclass(frozen=True)
class TrialSpec:
    arm: Arm
    placement: Placement
    role: Role
    round: int = 0
    """Only timed trials and those that come after them have one."""
    seed: int = SEED
    own_params: bool = True
    """If not, it is a control: it has the workload's `params` without its arm's."""
    alone: bool = True
    """Whether nothing else starts meanwhile, so that its start-up can be timed."""
    inspected: bool = False

    def file_stem(self, task: Task) -> str:
        parts = [f"trials/round-{self.round:03d}", arm_label(task, self.arm)]
        if not self.own_params:
            parts.append("control")
        if role := _IN_FILE_NAMES.get(self.role, self.role):
            parts.append(role)
        return "-".join(parts)

    def request(self, task: Task, scratch: Path, budget_s: float = 0.0) -> Start:
        arm = self.arm
        setup = Setup(
            device=arm.device,
            dtype="fp32" if self.role in _PLAIN_ROLES else arm.dtype,
            mode="eager" if self.role in _PLAIN_ROLES else arm.mode,
            task=task.task,
            data_on_device=arm.data_on_device,
            cache=str(compiled_folder(task, arm, scratch)) if arm.compiles or arm.script else None,
            inspected=self.inspected,
            rounded_as=arm.dtype if self.role == "rounding" else None,
            replayed=self.role == "replay",
            command=arm.command,
            fused=arm.fused and self.role != "replay",
            channels_last=arm.channels_last and self.role != "replay",
            preloaded=self.placement.preloaded.name if self.placement.preloaded else None,
        )
        start = start_request(task, task.code_of(arm), arm.params if self.own_params else {}, self.seed)
        script = self._script(task, budget_s)
        return replace(start, setup=setup, portable=self.role in ("check", "rounding"), script=script)

    def _script(self, task: Task, budget_s: float) -> Script | None:
        if (script := self.arm.script) is None:
            return None
        placement, (file, _, function) = self.placement, (script.step or "").rpartition(":")
        return Script(
            line=runnable(script.line, task.folder, is_own=placement.inherited is not None),
            step=[str(task.code_of(self.arm).folder / file), function] if file else None,
            variables=placement.script_variables,
            in_container=placement.launcher.environment.runtime != "native",
            unprotected=task.unprotected,
            patience_s=max(_LEAST_START_S, budget_s),
            is_read=self.role == "target" and bool(task.target and task.target.pattern),
            is_compiled_for_it=script.is_compiled_for_it,
        )


def start_request(task: Task, code: Code, own_params: Params, seed: int) -> Start:
    """For the CPU, eagerly and in fp32."""
    params, paths = task.arguments(task.params | own_params)
    return Start(
        folder=str(code.folder),
        file=str(code.file) if code.file else None,
        function=task.function,
        params=params,
        paths=paths,
        seed=seed,
        watch=watch_request(task, code),
    )


def arm_label(task: Task, arm: Arm) -> str:
    """For the names of its files."""
    names = [one.name for one in task.arms]
    return f"arm-{names.index(arm.name if arm.name in names else arm.original) + 1}-{slug(arm.name)}"


def compiled_folder(task: Task, arm: Arm, scratch: Path) -> Path:
    """The arms of one tuning share it, unless their threads differ: the compiler writes that count into its code."""
    original = next(one for one in task.arms if one.name == arm.original)
    return scratch / f"compiled-{arm_label(task, original)}-{arm.threads}"


def differing_settings(arm: Arm, other: Arm) -> set[str]:
    return {key for key in _SETTINGS if getattr(arm, key) != getattr(other, key)}
