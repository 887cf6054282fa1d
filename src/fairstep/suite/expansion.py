"""Turns a suite into one task per workload and point of its sweep, checking all that needs the disk."""

import itertools
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairstep.digests import data_digest
from fairstep.errors import suggest
from fairstep.files import digest_of, file_digest, files_under
from fairstep.paths import PACKAGE
from fairstep.records.model import Arm, Params
from fairstep.suite.schema import Suite, WorkloadEntry
from fairstep.suite.source import Signature, local_modules, native_sources, read_signature
from fairstep.suite.task import Preparation, Task
from fairstep.yamlfile import Place, YamlFile


def built_in_workloads() -> dict[str, Path]:
    return {path.stem: path for path in sorted((PACKAGE / "workloads").glob("[!_]*.py"))}


def expand(suite: Suite, file: YamlFile) -> list[Task]:
    tasks: list[Task] = []
    for index, entry in enumerate(suite.workloads):
        for task in _Expansion.of(suite, file, index).tasks():
            if any((task.name, task.params, task.task) == (other.name, other.params, other.task) for other in tasks):
                problem = f"'{entry.name}' is listed twice with the same parameters. Rename or remove one."
                raise file.error(["workloads", index], problem)
            tasks.append(task)
    return tasks


@dataclass(frozen=True)
class _Expansion:
    suite: Suite
    yaml: YamlFile
    entry: WorkloadEntry
    place: tuple[str, int]
    source: Path
    function: str
    signature: Signature

    @classmethod
    def of(cls, suite: Suite, yaml: YamlFile, index: int) -> "_Expansion":
        entry, place = suite.workloads[index], ("workloads", index)
        built_in = built_in_workloads()
        if entry.file is not None:
            source, function = _function(yaml, [*place, "file"], entry.file, "build")
        elif entry.name.lower() in built_in:
            source, function = built_in[entry.name.lower()], "build"
        else:
            problem = f"unknown workload '{entry.name}'. {suggest(entry.name, built_in)}"
            raise yaml.error([*place, "name"], f"{problem} For your own, add `file: my_model.py:build`.")
        return cls(suite, yaml, entry, place, source, function, _signature(yaml, [*place, "file"], source, function))

    def tasks(self) -> list[Task]:
        sources = local_modules(self.source) + native_sources(self.source)
        # By content alone, so that a renamed or moved workload still matches across runs.
        code = [file_digest(path) for path in sources]
        files = [self._data([*self.place, "files", i], name) for i, name in enumerate(self.entry.files)]
        file_digests = [_content_digest(path) for path in files]
        arms = self._arms()
        axes = self._axes()
        tasks = []
        for point in itertools.product(*axes.values()):
            params = dict(zip(axes, point, strict=True))
            paths: dict[str, dict[str, Path]] = {}
            for given in (params, *(arm.params for arm in arms)):
                for name, path in self._paths(given).items():
                    paths.setdefault(name, {})[str(given[name])] = path
            data = [*files, *(path for places in paths.values() for path in places.values())]
            preparation = self._preparation(params)
            identity = [
                code,
                self.function,
                file_digests,
                {**self._significant(params), **self._data_digests(params)},
                self.entry.task,
                preparation and preparation.digest,
            ]
            tasks.append(
                Task(
                    name=self.entry.name,
                    params=params,
                    arms=arms,
                    digest=digest_of(identity),
                    file=self.source,
                    function=self.function,
                    sources=sources,
                    data=data,
                    linked=_link_targets(data),
                    paths=paths,
                    preparation=preparation,
                    folder=self.yaml.path.parent,
                    task=self.entry.task,
                    budget_s=self.entry.budget,
                )
            )
        return tasks

    def _preparation(self, params: Params) -> Preparation | None:
        if self.entry.prepare is None:
            return None
        place: Place = [*self.place, "prepare"]
        file, function = _function(self.yaml, place, self.entry.prepare, "prepare")
        signature, sources = _signature(self.yaml, place, file, function), local_modules(file)
        taken = {name: value for name, value in params.items() if signature.open_ended or name in signature.parameters}
        for name, parameter in signature.parameters.items():
            if parameter.required and name not in taken:
                raise self.yaml.error(
                    place, f"{function}() has no default for '{name}', and `params` does not give it."
                )
        digest = digest_of([[file_digest(path) for path in sources], function])
        return Preparation(file=file, function=function, params=taken, sources=sources, digest=digest)

    def _data(self, place: Place, name: str) -> Path:
        """It may be missing if `prepare` is yet to make it."""
        if self.entry.prepare is None:
            _existing(self.yaml, place, name)
        return _as_named(self.yaml.path.parent, name)

    def _axes(self) -> dict[str, list[Any]]:
        axes = {}
        for name, given in self.entry.params.items():
            place: Place = [*self.place, "params", name]
            if given == []:
                raise self.yaml.error(place, "a list is a sweep, and this one is empty.")
            axes[name] = [self._checked(place, name, v) for v in (given if isinstance(given, list) else [given])]
        for name, parameter in self.signature.parameters.items():
            if parameter.required and name not in axes:
                problem = f"{self.function}() has no default for '{name}', so it must be given here."
                raise self.yaml.error([*self.place, "params"], problem)
        return axes

    def _arms(self) -> list[Arm]:
        arms = []
        for index, arm in enumerate(self.suite.arms):
            if self.entry.arms is not None and arm.name not in self.entry.arms:
                continue
            params = {
                name: self._checked(["arms", index, "params", name], name, value) for name, value in arm.params.items()
            }
            shared = arm.model_dump(include={"name", "device", "dtype", "threads", "mode", "data_on_device", "vars"})
            if self.entry.task == "train":
                shared["train_steps"] = arm.train_steps or self.entry.train_steps
            arms.append(Arm(**shared, env=arm.environment, params=params, data=self._data_digests(params)))
        return arms

    def _checked(self, place: Place, name: str, value: Any) -> Any:
        try:
            json.dumps(value, allow_nan=False)
        except ValueError:
            raise self.yaml.error(place, f"{value} is not finite, and a run cannot store it.") from None
        parameter = self.signature.parameters.get(name)
        if parameter is None:
            if self.signature.open_ended:
                return value
            nearest = suggest(name, self.signature.parameters)
            raise self.yaml.error(place, f"'{self.entry.name}' has no parameter '{name}'. {nearest}")
        try:
            value = parameter.check(value)
        except ValueError as error:
            raise self.yaml.error(place, str(error)) from None
        if parameter.kind == "Path" and value is not None:
            self._data(place, value)
        return value

    def _significant(self, params: Params) -> Params:
        """A parameter at its default is the same workload as one left out."""
        known = self.signature.parameters
        return {name: v for name, v in params.items() if name not in known or not known[name].is_default(v)}

    def _paths(self, params: Params) -> dict[str, Path]:
        known = self.signature.parameters
        return {
            name: _as_named(self.yaml.path.parent, str(value))
            for name, value in params.items()
            if name in known and known[name].kind == "Path" and value is not None
        }

    def _data_digests(self, params: Params) -> dict[str, str]:
        return {name: _content_digest(path) for name, path in self._paths(params).items()}


def locate(folder: Path, name: str) -> Path:
    """A path as a suite in `folder` means it."""
    return (folder / Path(name).expanduser()).resolve()


def _as_named(folder: Path, name: str) -> Path:
    return Path(os.path.normpath(folder / Path(name).expanduser()))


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


def _link_targets(data: list[Path]) -> list[Path]:
    """The folders outside `data` that its links lead to. A container has to be given those too."""
    real = {file.resolve().parent for folder in data for file in files_under(folder)}
    real |= {path.resolve() for path in data if path.exists()}
    outside = [folder for folder in real if not any(folder.is_relative_to(path) for path in data)]
    return sorted(folder for folder in outside if not set(folder.parents) & set(outside))


def _content_digest(path: Path) -> str:
    if path.is_dir():
        return digest_of({file.relative_to(path).as_posix(): data_digest(file) for file in files_under(path)})
    return data_digest(path) if path.exists() else "missing"
