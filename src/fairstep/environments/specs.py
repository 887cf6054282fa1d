"""An environment.yaml: what was asked for, before it is solved."""

import re
from dataclasses import dataclass
from pathlib import Path

from rattler import MatchSpec
from rattler.exceptions import InvalidMatchSpecError

from fairstep.files import digest_of
from fairstep.paths import asset
from fairstep.yamlfile import YamlFile

CHANNEL = "conda-forge"
HOST = "host"
"""The name of the environment that is this very Python."""
_WORKER_NEEDS = ("python", "pytorch", "numpy", "psutil", "threadpoolctl")


@dataclass(frozen=True)
class Spec:
    path: Path
    dependencies: tuple[str, ...]

    @property
    def digest(self) -> str:
        return digest_of(sorted(self.dependencies))


def built_in_environments() -> dict[str, Path]:
    return {path.parent.name: path for path in sorted(asset("envs").glob("*/environment.yaml"))}


def read_spec(path: Path) -> Spec:
    file = YamlFile.read(path)
    data = file.data if isinstance(file.data, dict) else {}
    if not isinstance(data.get("dependencies"), list) or not data["dependencies"]:
        raise file.error(["dependencies"], "an environment needs a list of conda packages under this key.")
    channels = data.get("channels") or []
    for index, channel in enumerate(channels if isinstance(channels, list) else [channels]):
        if channel not in (CHANNEL, "nodefaults"):
            raise file.error(["channels", index], f"'{channel}' cannot be used. Packages come from {CHANNEL}.")
    if "variables" in data:
        raise file.error(["variables"], "set variables under the arm's `vars`, where the report shows them.")
    for index, dependency in enumerate(data["dependencies"]):
        if not isinstance(dependency, str):
            raise file.error(["dependencies", index], "this version installs conda packages only, not pip's.")
        try:
            MatchSpec(dependency)
        except InvalidMatchSpecError as error:
            raise file.error(["dependencies", index], f"'{dependency}' is not a package: {error}") from None
    return Spec(path, tuple(data["dependencies"]))


def read_worker_spec(path: Path) -> Spec:
    """An arm's environment, with whatever the worker needs and the file leaves out."""
    spec = read_spec(path)
    named = {re.split(r"[\s=<>!~\[]", dependency)[0].lower() for dependency in spec.dependencies}
    return Spec(path, (*spec.dependencies, *(name for name in _WORKER_NEEDS if name not in named)))


def read_any_spec(path: Path) -> Spec:
    """Fairstep's own tools and base system run no worker. Every other environment is an arm's."""
    is_tool = path.resolve().parent in (asset("envs", "tools"), asset("containers"))
    return read_spec(path) if is_tool else read_worker_spec(path)
