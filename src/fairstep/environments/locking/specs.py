"""An environment.yaml: what was asked for, before it is solved."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from fairstep.errors import suggest
from fairstep.files import digest_of
from fairstep.paths import asset
from fairstep.suite.hiding import SuiteFile
from fairstep.yamlfile import Place, YamlFile, fold_key

CHANNEL = "conda-forge"
HOST = "host"
"""The name of the environment that is this very Python."""
_WORKER_NEEDS = ("python", "pytorch", "numpy", "psutil", "threadpoolctl")
_KEYS = ("extends", "dependencies", "pip", "channels", "name", "prefix")
_ON_PYPI = {"pytorch": "torch", "matplotlib-base": "matplotlib", "msgpack-python": "msgpack", "python-xxhash": "xxhash"}
_BUILT_FOR_ONE_TORCH = {"torch": "pytorch", "torchvision": "torchvision", "torchaudio": "torchaudio"}


@dataclass(frozen=True)
class Spec:
    path: Path
    dependencies: tuple[str, ...]
    """Conda's, with those that it inherits."""
    pip: tuple[str, ...] = ()
    base: "Spec | None" = None
    """The built-in environment that it extends."""

    @property
    def digest(self) -> str:
        return digest_of(sorted([*self.dependencies, *(f"pip {requirement}" for requirement in self.pip)]))


def built_in_environments() -> dict[str, Path]:
    return {path.parent.name: path for path in sorted(asset("envs").glob("*/environment.yaml"))}


def conda_name(dependency: str) -> str:
    return re.split(r"[\s=<>!~\[]", dependency.rpartition("::")[2])[0].lower()


def pypi_name(conda_package: str) -> str:
    return canonicalize_name(_ON_PYPI.get(conda_package, conda_package))


def read_spec(path: Path) -> Spec:
    file = SuiteFile.read(path, is_text=lambda _: True)
    data = {fold_key(key): value for key, value in file.data.items()} if isinstance(file.data, dict) else {}
    _check_keys(file, data)
    base = _base(file, data["extends"]) if data.get("extends") else None
    conda, pip = [], _requirements(file, ["pip"], data.get("pip"))
    for index, entry in enumerate(_listed(data.get("dependencies"))):
        if isinstance(entry, dict) and list(map(fold_key, entry)) == ["pip"]:
            pip += _requirements(file, ["dependencies", index, "pip"], *entry.values())
        else:
            conda.append(_conda_package(file, ["dependencies", index], entry))
    if not (base or conda or pip):
        problem = "an environment needs a list of conda packages under this key, or `extends: cpu-onednn`."
        raise file.error(["dependencies"], problem)
    if pip:
        conda = [entry for entry in conda if entry != "pip"]  # Only conda itself needs that line.
    replaced = set(map(conda_name, conda))
    conda = [*(entry for entry in (base.dependencies if base else ()) if conda_name(entry) not in replaced), *conda]
    _check_torch(file, conda, pip)
    return Spec(path, tuple(conda), tuple(map(str, pip)), base)


def read_worker_spec(path: Path) -> Spec:
    """An arm's environment, with whatever the worker needs and the file leaves out."""
    spec = read_spec(path)
    named = {pypi_name(conda_name(dependency)) for dependency in spec.dependencies}
    named |= {canonicalize_name(Requirement(requirement).name) for requirement in spec.pip}
    missing = [name for name in _WORKER_NEEDS if pypi_name(name) not in named]
    return replace(spec, dependencies=(*spec.dependencies, *missing))


def read_any_spec(path: Path) -> Spec:
    """Fairstep's own tools and base system run no worker. Every other environment is an arm's."""
    is_tool = path.resolve().parent in (asset("envs", "tools"), asset("containers"))
    return read_spec(path) if is_tool else read_worker_spec(path)


def _listed(value: object) -> list[object]:
    return [entry for entry in (value if isinstance(value, list) else [value]) if entry is not None]


def _check_keys(file: YamlFile, data: dict[str, object]) -> None:
    if "variables" in data:
        raise file.error(["variables"], "set variables under the arm's `vars`, where the report shows them.")
    for key in data:
        if key not in _KEYS:
            raise file.error([key], f"unknown key '{key}'. {suggest(key, _KEYS)}")
    for index, channel in enumerate(_listed(data.get("channels"))):
        if str(channel).lower() not in (CHANNEL, "nodefaults"):
            raise file.error(["channels", index], f"'{channel}' cannot be used. Packages come from {CHANNEL}.")


def _base(file: YamlFile, name: object) -> Spec:
    built_in = built_in_environments()
    if (path := built_in.get(str(name).strip().lower())) is None:
        raise file.error(["extends"], f"'{name}' is not a built-in environment. {suggest(name, built_in)}")
    return read_worker_spec(path)


def _conda_package(file: YamlFile, place: Place, entry: object) -> str:
    # Imported here alone, since a pack does not carry it.
    from rattler import MatchSpec
    from rattler.exceptions import InvalidMatchSpecError

    if not isinstance(entry, str):
        raise file.error(place, "needs a conda package such as `scipy=1.14`, or `pip:` with a list below it.")
    try:
        MatchSpec(entry)
    except InvalidMatchSpecError as error:
        raise file.error(place, f"'{entry}' is not a package: {error}") from None
    return entry


def _requirements(file: YamlFile, place: Place, entries: object) -> list[Requirement]:
    found = []
    for index, entry in enumerate(_listed(entries)):
        try:
            requirement = Requirement(str(entry))
        except InvalidRequirement:
            requirement = None
        if requirement is None or requirement.url:
            problem = (
                f"'{entry}' cannot be locked. Name a package on the index, as `transformers` or `transformers==5.2`, "
                "with no option, path or address. Code of your own goes beside the workload."
            )
            raise file.error([*place, index], problem)
        found.append(requirement)
    return found


def _check_torch(file: YamlFile, conda: list[str], pip: list[Requirement]) -> None:
    """PyPI's builds of these do not load beside conda's torch."""
    names = [canonicalize_name(requirement.name) for requirement in pip]
    if "pytorch" in map(conda_name, conda) or "torch" not in names:
        for name in filter(_BUILT_FOR_ONE_TORCH.__contains__, names):
            remedy = f"Move it out of `pip:`, and list `{_BUILT_FOR_ONE_TORCH[name]}` among the conda packages."
            raise file.error(["dependencies"], f"pip's {name} does not fit this environment's torch. {remedy}")
