"""Where locks are found and kept, and how conda's packages are solved into one."""

import platform
from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import ValidationError

from fairstep.environments.locking import conda
from fairstep.environments.locking.pins import Lock, Package
from fairstep.environments.locking.specs import Spec, read_spec
from fairstep.errors import InputError
from fairstep.files import SHORT_DIGEST
from fairstep.paths import asset, cache_entry
from fairstep.records.ownership import check_replaceable, opens_with


def this_platform() -> str:
    return platform_of(platform.system(), platform.machine())


def platform_of(system: str, machine: str) -> str:
    """As conda names it."""
    return f"{'osx' if system == 'Darwin' else system.lower()}-{'64' if machine == 'x86_64' else machine}"


def lock_beside(spec: Spec, target: str) -> Path:
    return spec.path.with_name(f"{spec.path.stem}.{target}.lock.json")


def replaceable_lock(spec: Spec, target: str) -> Path:
    """Where `fairstep lock` writes. A lock that a merge has damaged is still Fairstep's."""
    path = lock_beside(spec, target)
    check_replaceable({path: opens_with(r'.{0,200}"spec_digest": "')}, f"rename {spec.path.name}")
    return path


def kept_name(spec_digest: str, target: str) -> str:
    """The name of a lock in the cache, and in a run."""
    return f"{spec_digest[:SHORT_DIGEST]}.{target}.lock.json"


def solve(spec: Spec, target: str, held: Sequence[str] = ()) -> Lock:
    dependencies = [dependency.replace("PLATFORM", target) for dependency in (*spec.dependencies, *held)]
    packages = [Package.model_validate(found) for found in conda.solve(spec.path, dependencies, target)]
    return Lock(platform=target, spec_digest=spec.digest, packages=sorted(packages, key=lambda p: p.name))


def obtain_lock(
    spec: Spec, kept_in: Sequence[Path] = (), target: str | None = None, solver: Callable[[Spec, str], Lock] = solve
) -> Lock:
    """The lock beside the file, else one in `kept_in` or the cache, else a new one that the cache keeps."""
    target = target or this_platform()
    beside = lock_beside(spec, target)
    if beside.is_file():
        lock = _read(beside)
        if lock.spec_digest != spec.digest:
            raise InputError(f"{spec.path} has changed since it was locked. Run: fairstep lock {spec.path}")
        return lock
    name = kept_name(spec.digest, target)
    cached = cache_entry("locks", name)
    for path in [*(folder / name for folder in kept_in), cached]:
        if path.is_file():
            return _read(path)
    lock = solver(spec, target)
    lock.write(cached)
    return lock


def tool_lock(name: str, target: str | None = None) -> Lock:
    return obtain_lock(read_spec(asset("envs", "tools", f"{name}.yaml")), target=target)


def _read(path: Path) -> Lock:
    try:
        return Lock.model_validate_json(path.read_bytes())
    except ValidationError as error:
        problem = error.errors()[0]["msg"]
        raise InputError(f"{path}: this lock is damaged ({problem}). Delete it to solve anew.") from None
