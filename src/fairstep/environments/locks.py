"""A lock pins each package by name, version, build and sha256. It holds no download address."""

import json
import platform
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field, ValidationError

from fairstep.environments import conda
from fairstep.environments.specs import Spec, read_spec
from fairstep.errors import InputError
from fairstep.files import SHORT_DIGEST, digest_of, write_atomically
from fairstep.paths import asset, cache
from fairstep.records.model import Record


class Package(Record):
    name: str
    version: str
    build: str
    subdir: str
    file: str
    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    noarch: str | None = None
    site_packages: str | None = None


class Lock(Record):
    platform: str
    spec_digest: str
    packages: list[Package]

    @property
    def digest(self) -> str:
        return digest_of(sorted(package.sha256 for package in self.packages))

    @property
    def versions(self) -> dict[str, str]:
        return {package.name: package.version for package in self.packages}

    def write(self, path: Path) -> None:
        """One package a line, so that a diff shows what changed."""
        rows = ",\n".join(json.dumps(package.model_dump(exclude_none=True)) for package in self.packages)
        head = f'"platform": "{self.platform}", "spec_digest": "{self.spec_digest}"'
        write_atomically(path, f'{{{head}, "packages": [\n{rows}\n]}}\n')


def this_platform() -> str:
    system = {"Darwin": "osx"}.get(platform.system(), platform.system().lower())
    return f"{system}-{ {'x86_64': '64'}.get(platform.machine(), platform.machine()) }"


def lock_beside(spec: Spec, target: str) -> Path:
    return spec.path.with_name(f"{spec.path.stem}.{target}.lock.json")


def kept_name(spec_digest: str, target: str) -> str:
    """The name of a lock in the cache, and in a run."""
    return f"{spec_digest[:SHORT_DIGEST]}.{target}.lock.json"


def solve(spec: Spec, target: str) -> Lock:
    dependencies = [dependency.replace("PLATFORM", target) for dependency in spec.dependencies]
    packages = [Package.model_validate(found) for found in conda.solve(spec.path, dependencies, target)]
    return Lock(platform=target, spec_digest=spec.digest, packages=sorted(packages, key=lambda p: p.name))


def obtain_lock(spec: Spec, kept_in: Sequence[Path] = (), target: str | None = None) -> Lock:
    """The lock beside the file, else one in `kept_in` or the cache, else a new one that the cache keeps."""
    target = target or this_platform()
    beside = lock_beside(spec, target)
    if beside.is_file():
        lock = _read(beside)
        if lock.spec_digest != spec.digest:
            raise InputError(f"{spec.path} has changed since it was locked. Run: fairstep lock {spec.path}")
        return lock
    name = kept_name(spec.digest, target)
    for folder in (*kept_in, cache("locks")):
        if (folder / name).is_file():
            return _read(folder / name)
    lock = solve(spec, target)
    lock.write(cache("locks", name))
    return lock


def tool_lock(name: str, target: str | None = None) -> Lock:
    return obtain_lock(read_spec(asset("envs", "tools", f"{name}.yaml")), target=target)


def _read(path: Path) -> Lock:
    try:
        return Lock.model_validate_json(path.read_bytes())
    except ValidationError as error:
        problem = error.errors()[0]["msg"]
        raise InputError(f"{path}: this lock is damaged ({problem}). Delete it to solve anew.") from None
