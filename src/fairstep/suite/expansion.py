"""Turns a suite into one task per workload and point of its sweep, checking all that needs the disk."""

import itertools
import json
import math
from pathlib import Path
from typing import Any

from fairstep.errors import suggest
from fairstep.files import digest_of
from fairstep.limits import RUN_CASES
from fairstep.paths import modules_in
from fairstep.records.model import Arm, Params
from fairstep.records.privacy.seals import public_digest
from fairstep.suite import variants
from fairstep.suite.data import Snapshot, as_named, locate
from fairstep.suite.hiding import SuiteFile
from fairstep.suite.local_imports import local_modules
from fairstep.suite.schema import ArmEntry, Suite, WorkloadEntry
from fairstep.suite.script_expansion import ScriptExpansion
from fairstep.suite.scripts import OWN
from fairstep.suite.searches.targets import with_target
from fairstep.suite.searches.tunes import with_tune
from fairstep.suite.signature import Parameter, Signature, read_signature
from fairstep.suite.task import Code, Preparation, Task
from fairstep.yamlfile import Place, YamlFile


def built_in_workloads() -> dict[str, Path]:
    return modules_in("workloads")


def expand(suite: Suite, file: SuiteFile) -> list[Task]:
    _check_size(suite, file)
    tasks: dict[str, Task] = {}
    snapshot = Snapshot()
    for index, entry in enumerate(suite.workloads):
        expanded = _of_a_script if suite.is_a_script(entry) else _of_a_function
        for task in (with_target(task, suite, file, index) for task in expanded(suite, file, index, snapshot)):
            if tasks.setdefault(digest_of([task.name, task.params, task.task]), task) is not task:
                problem = f"'{entry.name}' is listed twice with the same parameters. Rename or remove one."
                raise file.error(["workloads", index], problem)
    return list(tasks.values())


def _of_a_script(suite: Suite, file: SuiteFile, index: int, snapshot: Snapshot) -> list[Task]:
    entry, script = suite.workloads[index], ScriptExpansion(suite, file, index, snapshot)
    files = [_data(entry, file, ["workloads", index, "files", i], name) for i, name in enumerate(entry.files)]
    return [script.task(params, files, _preparation(entry, file, index, params)) for params in script.points()]


def _of_a_function(suite: Suite, file: SuiteFile, index: int, snapshot: Snapshot) -> list[Task]:
    entry = suite.workloads[index]
    for key in (key for key in ("step", "folder", "unprotected") if getattr(entry, key)):
        raise file.error(["workloads", index, key], "this applies only to a workload that has a `script`.")
    for place, arm in suite.arms_of(entry).items():
        for key in (key for key, has in (("script", arm.script), ("args", arm.args), ("env", arm.env == OWN)) if has):
            problem = f"this is for scripts, and '{entry.name}' has no `script`. Give it one, or a list of its `arms`."
            raise file.error(["arms", place, key], problem)
        if arm.tune and arm.tune.args:
            problem = f"this is for scripts, and '{entry.name}' has no `script`. Use `params`."
            raise file.error(["arms", place, "tune", "args"], problem)
    return _Expansion(suite, file, index, snapshot).tasks()


def _check_size(suite: Suite, file: YamlFile) -> None:
    cases = 0
    for index, entry in enumerate(suite.workloads):
        seeds = entry.target.seeds + entry.target.tuning_seeds if entry.target else 0
        cases += (1 + seeds) * math.prod(len(given) for given in entry.params.values() if isinstance(given, list))
        if cases > RUN_CASES:
            problem = f"the sweeps come to over {RUN_CASES:,} cases, which is the limit for a suite."
            raise file.error(["workloads", index, "params"], f"{problem} Several lists give every combination.")


class _Expansion:
    """Of one entry under `workloads`."""

    def __init__(self, suite: Suite, yaml: SuiteFile, index: int, snapshot: Snapshot) -> None:
        self.suite, self.yaml, self.snapshot = suite, yaml, snapshot
        self.entry, self.place = suite.workloads[index], ("workloads", index)
        self.arms = suite.arms_of(self.entry)
        self.file, self.function = self._build_function()
        if self.file:
            self.signature = _signature(yaml, [*self.place, "file"], self.file, self.function)
        else:
            self.signature = Signature({}, open_ended=True)

    def _build_function(self) -> tuple[Path | None, str]:
        """There is none if every arm is a command."""
        entry, built_in = self.entry, built_in_workloads()
        if entry.file is not None:
            return _function(self.yaml, [*self.place, "file"], entry.file, "build")
        if entry.name.lower() in built_in:
            return built_in[entry.name.lower()], "build"
        if not all(arm.command for arm in self.arms.values()):
            problem = f"unknown workload '{entry.name}'. {suggest(entry.name, built_in)}"
            raise self.yaml.error([*self.place, "name"], f"{problem} For your own, add `file: my_model.py:build`.")
        if entry.train_steps or any(arm.train_steps for arm in self.arms.values()):
            problem = "`train_steps` needs a `file`, whose `evaluate` judges the trained weights."
            raise self.yaml.error(self.place, problem)
        return None, ""

    def tasks(self) -> list[Task]:
        files = [
            _data(self.entry, self.yaml, [*self.place, "files", i], name) for i, name in enumerate(self.entry.files)
        ]
        given_paths = (arm.vars.get("PYTHONPATH", "") for arm in self.arms.values())
        search_path = sorted({part for path in given_paths for part in path.split(":") if part and part[0] != "/"})
        own = variants.own_code(self.yaml.path.parent, self.file, files, search_path, self.snapshot)
        # By content alone, so that a renamed or moved workload still matches across runs.
        code_digests = [public_digest(path) for path in own.code_files]
        content = [code_digests, self.function or self.entry.name, [self.snapshot.digest(path) for path in files]]
        axes, others = self._axes(), {}
        arms = {index: self._arm(index, entry) for index, entry in self.arms.items()}
        for index, arm in arms.items():
            if arm.source or arm.command:
                arms[index], others[arm.name] = self._variant(index, arm, own)
        defaults = {name: parameter.plain_default for name, parameter in self.signature.parameters.items()}
        tasks = []
        for point in itertools.product(*axes.values()):
            params = dict(zip(axes, point, strict=True))
            paths: dict[str, dict[str, Path]] = {}
            for given in (params, *(arm.params for arm in arms.values())):
                for name, path in self._paths(given).items():
                    paths.setdefault(name, {})[str(given[name])] = path
            named = [path for places in paths.values() for path in places.values()]
            preparation = _preparation(self.entry, self.yaml, self.place[1], params)
            significant = {**self.yaml.scrubber.setting("", self._significant(params)), **self._data_digests(params)}
            code = own
            if named:
                code = variants.own_code(own.folder, self.file, [*files, *named], search_path, self.snapshot)
            tasks.append(
                Task(
                    **dict(code),
                    name=self.entry.name,
                    params=params,
                    arms=[self._tuned(index, arm, defaults | params) for index, arm in arms.items()],
                    digest=digest_of([*content, significant, self.entry.task, preparation and preparation.digest]),
                    function=self.function,
                    paths=paths,
                    preparation=preparation,
                    task=self.entry.task,
                    budget_s=self.entry.budget,
                    only_on={arm.name: arm.platforms for arm in self.suite.arms if arm.platforms},
                    variants=others,
                )
            )
        return tasks

    def _tuned(self, index: int, arm: Arm, params: Params) -> Arm:
        def check(place: Place, name: str, value: Any) -> Any:
            if self.signature.parameters.get(name, Parameter()).kind == "Path":
                raise self.yaml.error(place, f"'{name}' is a file, which a search cannot choose. Use a `grid`.")
            return self._checked(place, name, value, self.yaml.typed(place))

        return with_tune(arm, self.suite, self.yaml, index, self.entry, params | arm.params, check)

    def _variant(self, index: int, arm: Arm, own: Code) -> tuple[Arm, Code]:
        code, commit, key = own, None, "source"
        try:
            if arm.source:
                code, commit = variants.from_source(own, arm.source, arm.command or [], self.snapshot)
                self._check_call(code, arm)
            if arm.command:
                key = "command"
                code = variants.with_command(code, arm.command, self.snapshot)
        except ValueError as error:
            raise self.yaml.error(["arms", index, key], f"for '{self.entry.name}', {error}") from None
        digest = variants.code_digest(code, self.snapshot)
        is_own = not arm.command and digest == variants.code_digest(own, self.snapshot)
        return arm.model_copy(update={"commit": commit, "code": None if is_own else digest}), code

    def _check_call(self, code: Code, arm: Arm) -> None:
        """Raises ValueError unless another source's function takes the suite's parameters too."""
        if code.file is None:
            return
        try:
            signature, given = read_signature(code.file, self.function), self.entry.params | arm.params
        except ValueError as error:
            raise ValueError(f"in {arm.source}, {error}") from None
        for name in given if not signature.open_ended else ():
            if name not in signature.parameters:
                raise ValueError(f"{self.function}() has no parameter '{name}' in {arm.source}.")
        for name, parameter in signature.parameters.items():
            if parameter.required and name not in given:
                raise ValueError(f"{self.function}() has no default for '{name}' in {arm.source}.")

    def _axes(self) -> dict[str, list[Any]]:
        axes = {}
        for name, given in self.entry.params.items():
            place: Place = [*self.place, "params", name]
            if given == []:
                raise self.yaml.error(place, "a list is a sweep, and this one is empty.")
            points = enumerate(given if isinstance(given, list) else [given])
            axes[name] = [self._checked(place, name, value, self.yaml.typed([*place, i])) for i, value in points]
        for name, parameter in self.signature.parameters.items():
            if parameter.required and name not in axes:
                problem = f"{self.function}() has no default for '{name}', so it must be given here."
                raise self.yaml.error([*self.place, "params"], problem)
        return axes

    def _arm(self, index: int, entry: ArmEntry) -> Arm:
        params = {}
        for name, value in entry.params.items():
            place: Place = ["arms", index, "params", name]
            params[name] = self._checked(place, name, value, self.yaml.typed(place))
        shared = entry.model_dump(exclude={"env", "params", "train_steps", "script", "args", "grid", "tune"})
        shared["grid"] = entry.point
        shared["mode"] = "native" if entry.command else entry.mode
        steps = entry.train_steps or self.entry.train_steps if self.entry.task == "train" else None
        return Arm(**shared, env=entry.environment, params=params, data=self._data_digests(params), train_steps=steps)

    def _checked(self, place: Place, name: str, value: Any, typed: Any) -> Any:
        parameter = self.signature.parameters.get(name, Parameter())
        if name not in self.signature.parameters and not self.signature.open_ended:
            nearest = suggest(name, self.signature.parameters)
            raise self.yaml.error(place, f"'{self.entry.name}' has no parameter '{name}'. {nearest}")
        try:
            value = parameter.check(value, typed)
        except ValueError as error:
            raise self.yaml.error(place, str(error)) from None
        try:
            json.dumps(value, allow_nan=False)
        except ValueError:
            raise self.yaml.error(place, f"{value} is not finite, so it cannot be stored with the results.") from None
        if parameter.kind == "Path" and value is not None:
            _data(self.entry, self.yaml, place, value)
        return value

    def _significant(self, params: Params) -> Params:
        """A parameter at its default is the same workload as one left out."""
        known = self.signature.parameters
        return {name: v for name, v in params.items() if name not in known or v != known[name].default}

    def _paths(self, params: Params) -> dict[str, Path]:
        known = self.signature.parameters
        return {
            name: as_named(self.yaml.path.parent, str(value))
            for name, value in params.items()
            if name in known and known[name].kind == "Path" and value is not None
        }

    def _data_digests(self, params: Params) -> dict[str, str]:
        return {name: self.snapshot.digest(path) for name, path in self._paths(params).items()}


def _preparation(entry: WorkloadEntry, yaml: YamlFile, index: int, params: Params) -> Preparation | None:
    if entry.prepare is None:
        return None
    place: Place = ["workloads", index, "prepare"]
    file, function = _function(yaml, place, entry.prepare, "prepare")
    signature, code_files = _signature(yaml, place, file, function), local_modules(file)
    taken = {name: value for name, value in params.items() if signature.open_ended or name in signature.parameters}
    for name, parameter in signature.parameters.items():
        if parameter.required and name not in taken:
            raise yaml.error(place, f"{function}() has no default for '{name}', and `params` does not give it.")
    digest = digest_of([[public_digest(path) for path in code_files], function])
    return Preparation(file=file, function=function, params=taken, code_files=code_files, digest=digest)


def _data(entry: WorkloadEntry, yaml: YamlFile, place: Place, name: str) -> Path:
    """It may be missing if `prepare` is yet to make it."""
    if entry.prepare is None:
        _existing(yaml, place, name)
    return as_named(yaml.path.parent, name)


def _function(yaml: YamlFile, place: Place, text: str, default: str) -> tuple[Path, str]:
    name, colon, function = text.rpartition(":")
    return _existing(yaml, place, (name if colon else text).strip()), function.strip() if colon else default


def _signature(yaml: YamlFile, place: Place, file: Path, function: str) -> Signature:
    try:
        return read_signature(file, function)
    except (ValueError, OSError) as error:
        raise yaml.error(place, str(error)) from None


def _existing(yaml: YamlFile, place: Place, name: str) -> Path:
    path = locate(yaml.path.parent, name)
    if not path.exists():
        nearby = sorted(file.name for file in path.parent.glob(f"*{path.suffix}"))[:20]
        nearest = f" {suggest(path.name, nearby)}" if nearby else ""
        raise yaml.error(place, f"'{name}' does not exist. Paths are relative to the suite's folder.{nearest}")
    return path
