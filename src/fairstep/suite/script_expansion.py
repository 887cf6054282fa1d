"""Turns a workload that is a `script` into one task per point of its sweep."""

import ast
import itertools
from pathlib import Path

from fairstep.errors import suggest
from fairstep.files import digest_of
from fairstep.records.model import Arm, ArmScript, Params
from fairstep.records.privacy.seals import public_digest, sealed_digest
from fairstep.suite import scripts, variants
from fairstep.suite.data import Snapshot, as_named, locate
from fairstep.suite.hiding import SuiteFile
from fairstep.suite.schema import ArmEntry, Suite
from fairstep.suite.searches.tunes import first_values, with_tune
from fairstep.suite.task import Code, Preparation, Task
from fairstep.yamlfile import Place

_NOT_OF_WORKLOAD = {
    "file": "A workload is a `file` or a `script`, and not both.",
    "train_steps": "Fairstep cannot evaluate a script's weights.",
}
_OF_SPEED = ("allocator", "bind", "fused", "channels_last")
_NOT_OF_ARM = {
    "dtype": "A script chooses its own precision. Pass it a flag for that under `args`.",
    "data_on_device": "A script places its own data.",
    "train_steps": _NOT_OF_WORKLOAD["train_steps"],
    "command": "A `command` speaks Fairstep's protocol. For another script, write `script`.",
}


class ScriptExpansion:
    """Of one entry under `workloads`."""

    def __init__(self, suite: Suite, yaml: SuiteFile, index: int, snapshot: Snapshot) -> None:
        self._suite, self._yaml, self._snapshot = suite, yaml, snapshot
        self._entry, self._place = suite.workloads[index], ("workloads", index)
        self._arms = suite.arms_of(self._entry)
        self._check_keys()
        self.folder = locate(yaml.path.parent, self._entry.folder or ".")
        if not self.folder.is_dir():
            problem = f"'{self._entry.folder}' is not a folder. Paths are relative to the suite's folder."
            raise yaml.error([*self._place, "folder"], problem)

    def points(self) -> list[Params]:
        axes = {name: given if isinstance(given, list) else [given] for name, given in self._entry.params.items()}
        for name in (name for name, values in axes.items() if not values):
            raise self._yaml.error([*self._place, "params", name], "a list is a sweep, and this one is empty.")
        return [dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values())]

    def task(self, params: Params, files: list[Path], preparation: Preparation | None) -> Task:
        entry, snapshot = self._entry, self._snapshot
        own = variants.own_code(self.folder, None, files, [], snapshot)
        arms, codes = zip(*(self._arm(index, arm, params, own) for index, arm in self._arms.items()), strict=True)
        line = self._yaml.scrubber.text(entry.script or entry.name)
        named = self._named_by_the_workload(own)
        shown = self._yaml.scrubber.setting("", params)
        folders = [snapshot.digest(path) for path in files if not path.is_file()]
        return Task(
            **dict(own),
            name=entry.name,
            params=params,
            arms=list(arms),
            # Without its `files`, since listing them for another host does not make it another workload.
            digest=digest_of([line, list(map(public_digest, named)), shown, preparation and preparation.digest]),
            function="",
            preparation=preparation,
            budget_s=entry.budget,
            only_on={arm.name: arm.platforms for arm in self._arms.values() if arm.platforms},
            variants={arm.name: code for arm, code in zip(arms, codes, strict=True)},
            unprotected=entry.unprotected,
            listed_digest=digest_of(folders) if folders else None,
        )

    def _named_by_the_workload(self, own: Code) -> list[Path]:
        try:
            return variants.with_script(own, scripts.cleaned(self._entry.script or ""), self._snapshot).code_files
        except ValueError as error:  # Every arm has a `script` of its own.
            raise self._yaml.error([*self._place, "script"], str(error)) from None

    def _arm(self, index: int, entry: ArmEntry, params: Params, own: Code) -> tuple[Arm, Code]:
        unfilled = {name: value for name, value in first_values(entry).items() if name not in params}
        entry = entry.model_copy(update={"params": unfilled | entry.params})
        line, commit, code = self._line(index, entry, params), None, own
        if entry.source:
            try:
                words = scripts.words_of(line, own.folder)
                code, commit = variants.from_source(own, entry.source, words, self._snapshot)
            except ValueError as error:
                raise self._yaml.error(["arms", index, "source"], f"for '{self._entry.name}', {error}") from None
        code = variants.with_script(code, line, self._snapshot)
        arm = Arm(
            **entry.model_dump(include={"name", "device", "vars", "params", "source", "mode", *_OF_SPEED}),
            env=entry.env or scripts.OWN,
            threads=scripts.threads_of(line) or entry.threads,
            script=ArmScript(
                line=line,
                step=self._step(code),
                chooses_device="device" not in entry.model_fields_set,
                is_compiled_for_it=entry.mode == "compile",
            ),
            commit=commit,
            grid=entry.point,
            code=digest_of([*map(sealed_digest, code.code_files), code.other_listed]),
        )
        return self._tuned(index, arm, params), code

    def _tuned(self, index: int, arm: Arm, params: Params) -> Arm:
        entry, place = self._arms[index], ("arms", index, "tune")
        if entry.tune is None:
            return arm
        used = scripts.placeholders(f"{entry.script or self._entry.script} {entry.args} {entry.tune.args}")
        for name in (name for name in entry.tune.params if name not in used):
            raise self._yaml.error([*place, "params", name], f"this arm's command has no {{{name}}} to fill.")
        if entry.tune.threads and scripts.threads_of(str(arm.script and arm.script.line)):
            raise self._yaml.error([*place, "threads"], "the command sets OMP_NUM_THREADS itself. Remove that.")
        for number, args in enumerate(entry.tune.args or []):
            try:
                tried = scripts.with_args(str(arm.script and arm.script.line), scripts.cleaned(args))
                scripts.check_line(scripts.filled(tried, params | arm.params))
            except ValueError as error:
                raise self._yaml.error([*place, "args", number], str(error)) from None
        return with_tune(
            arm, self._suite, self._yaml, index, self._entry, params | arm.params, lambda *given: given[-1]
        )

    def _line(self, index: int, entry: ArmEntry, params: Params) -> str:
        parts: list[tuple[Place, str | None]] = [
            (["arms", index, "script"], entry.script)
            if entry.script
            else ([*self._place, "script"], self._entry.script),
            (["arms", index, "args"], entry.args),
        ]
        line = ""
        for place, part in parts:
            try:
                line = scripts.with_args(line, scripts.filled(scripts.cleaned(part or ""), params | entry.params))
                scripts.check_line(line)
            except ValueError as error:
                raise self._yaml.error(place, str(error)) from None
        used = set().union(*(scripts.placeholders(part or "") for _, part in parts))
        for name in (name for name in entry.params if name not in used):
            raise self._yaml.error(["arms", index, "params", name], f"this arm's command has no {{{name}}} to fill.")
        return line

    def _step(self, code: Code) -> str | None:
        if (step := self._entry.step) is None:
            return None
        if problem := lack_of_step(step, code.folder):
            raise self._yaml.error([*self._place, "step"], problem)
        return ":".join(part.strip() for part in step.rsplit(":", 1))

    def _check_keys(self) -> None:
        entry, place = self._entry, self._place
        for key in (key for key in _NOT_OF_WORKLOAD if getattr(entry, key)):
            raise self._yaml.error([*place, key], f"this does not apply to a script. {_NOT_OF_WORKLOAD[key]}")
        if entry.task != "train":
            raise self._yaml.error([*place, "task"], "only the training steps of a script can be timed.")
        for index, arm in self._arms.items():
            for key in (key for key in _NOT_OF_ARM if getattr(arm, key) != ArmEntry.model_fields[key].default):
                raise self._yaml.error(["arms", index, key], f"'{entry.name}' is a script. {_NOT_OF_ARM[key]}")
            for key in (key for key in _NOT_OF_ARM if getattr(arm.tune, key, None)):
                raise self._yaml.error(["arms", index, "tune", key], f"'{entry.name}' is a script. {_NOT_OF_ARM[key]}")
            for where, modes in (([], [arm.mode]), (["tune"], arm.tune and arm.tune.mode)):
                if set(modes or []) - {"eager", "compile"}:
                    problem = f"'{entry.name}' is a script, which can only be `eager` or `compile`."
                    raise self._yaml.error(["arms", index, *where, "mode"], problem)
        lines = [entry.script, *(part for arm in self._arms.values() for part in (arm.script, arm.args))]
        used = set().union(*(scripts.placeholders(line or "") for line in lines))
        for name in (name for name in entry.params if name not in used and not entry.prepare):
            raise self._yaml.error(
                [*place, "params", name], f"no command has {{{name}}}, so this would change nothing."
            )


def lack_of_step(step: str, folder: Path) -> str | None:
    """What is wrong with a FILE:FUNCTION, if anything is."""
    name, _, function = (part.strip() for part in step.rpartition(":"))
    if not (name and function):
        return f"'{step}' needs a file and a function, as in train.py:train_step."
    file = as_named(folder, name)
    try:
        tree = ast.parse(file.read_bytes())
    except OSError:
        return f"'{name}' does not exist in the folder where the script starts."
    except (SyntaxError, ValueError):
        return None  # The script's Python may be newer than ours.
    names = [node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    for owner in (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef | ast.FunctionDef)):
        names += [f"{owner.name}.{node.name}" for node in owner.body if isinstance(node, ast.FunctionDef)]
    return None if function in names else f"{file.name} has no function '{function}'. {suggest(function, names)}"
