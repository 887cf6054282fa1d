"""Writes an environment.yaml for the packages that some Python has now, and says where its lock differs from them."""

import contextlib
import json
import os
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from fairstep.environments.launchers import complaint_of, try_command
from fairstep.environments.locking.locks import solve
from fairstep.environments.locking.pins import Lock
from fairstep.environments.locking.specs import Spec, pypi_name
from fairstep.errors import InputError

_DESCRIBE = """
import importlib.metadata, json, platform
found = [[one.metadata["Name"], one.version, one.read_text("direct_url.json"), one.read_text("INSTALLER")]
         for one in importlib.metadata.distributions()]
print(json.dumps([platform.python_version(), found]))
"""
_LEFT_OUT = ("fairstep", "pip", "wheel")
_OF_TORCH = {"torch": "pytorch", "torchvision": "torchvision", "torchaudio": "torchaudio"}
_OF_A_CUDA_TORCH = ("nvidia-cu", "nvidia-n", "cuda-", "triton")
_OLDEST_PYTHON = Version("3.11")


@dataclass(frozen=True)
class Present:
    python: str
    versions: dict[str, str]
    """By their names on the index."""
    unpublished: list[str]
    """Those that came from a folder or an address."""
    has_conda_torch: bool

    @property
    def minor(self) -> str:
        return ".".join(map(str, max(Version(self.python), _OLDEST_PYTHON).release[:2]))


def present_in(python: str) -> Present:
    result = try_command([python, "-c", _DESCRIBE], os.environ)
    if result.returncode or not result.stdout.rstrip().endswith("]]"):
        raise InputError(f"--from: '{python}' cannot be run as a Python: {complaint_of(result)}")
    version, found = json.loads(result.stdout.splitlines()[-1])
    versions, unpublished, from_conda = dict[str, str](), [], set()
    for typed, number, address, installer in (one for one in found if one[0]):
        if (name := canonicalize_name(typed)) in (*_LEFT_OUT, *versions):
            continue
        if is_conda := (installer or "").strip() == "conda":
            from_conda.add(name)
        if address and not is_conda and name not in _OF_TORCH:
            unpublished.append(name)
        else:
            versions[name] = number
    if "torch" not in versions:
        raise InputError(f"--from: '{python}' has no torch. Name the Python that you train with.")
    return Present(version, versions, sorted(set(unpublished)), "torch" in from_conda)


def spec_of(present: Present, path: Path, target: str) -> Spec:
    """A torch that the index has comes from there. Any other, such as a build for CPUs, comes from conda-forge."""
    versions = {name: _public(number) for name, number in present.versions.items()}
    conda = [f"python={present.minor}", "cxx-compiler", "psutil", "threadpoolctl"]
    if present.has_conda_torch or "+" in present.versions["torch"]:
        is_for_gpus = "+cu" in present.versions["torch"] or any(name.startswith("nvidia-cu") for name in versions)
        build = "cuda*" if is_for_gpus else "cpu_mkl*" if target == "linux-64" else "cpu*"
        conda += [f"pytorch={versions['torch']}={build}", "numpy"]
        conda += [_OF_TORCH[name] for name in ("torchvision", "torchaudio") if name in versions]
        own = (name for name in versions if name not in _OF_TORCH and not name.startswith(_OF_A_CUDA_TORCH))
        versions = {name: versions[name] for name in own}
    # What conda brings in anyway cannot come from pip too.
    brought = {pypi_name(one.name): one.name for one in solve(Spec(path, tuple(conda)), target).packages}
    shared = {brought[name]: number for name, number in versions.items() if name in brought}
    pip = tuple(f"{name}=={number}" for name, number in sorted(versions.items()) if name not in brought)
    spec = Spec(path, tuple(conda), pip)
    for held in (shared, {name: shared[name] for name in shared.keys() & {"numpy"}}):
        pinned = [*(one for one in conda if one not in held), *(f"{name}=={held[name]}" for name in sorted(held))]
        with contextlib.suppress(InputError):
            solve(replace(spec, dependencies=tuple(pinned)), target)
            return replace(spec, dependencies=tuple(pinned))
    return spec


def as_yaml(spec: Spec) -> str:
    lines = ["dependencies:", *(f"  - {one}" for one in spec.dependencies)]
    lines += ["pip:", *(f"  - {one}" for one in spec.pip)] if spec.pip else []
    return "\n".join(lines) + "\n"


def differences(present: Present, lock: Lock) -> list[str]:
    """In sentences."""
    locked = {pypi_name(name): number for name, number in lock.versions.items()}
    own = {"python": present.python} | {name: _public(number) for name, number in present.versions.items()}
    other = [
        f"{name} {locked[name]} (yours is {own[name]})"
        for name in own
        if _public(locked.get(name, own[name])) != own[name]
    ]
    said = [f"These could not be had in your versions: {', '.join(other)}."] if other else []
    if "pytorch" in lock.versions and not present.has_conda_torch:
        said.append(
            f"Your torch {present.versions['torch']} is not on the index, so this is conda-forge's build of it."
        )
    if present.unpublished:
        said.append(f"These came from a folder or an address, and are left out: {', '.join(present.unpublished)}.")
    return said


def _public(version: str) -> str:
    try:
        return Version(version).public
    except InvalidVersion:
        return version
