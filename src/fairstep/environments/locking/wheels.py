"""Resolves and installs the wheels of a `pip:` section with uv. That runs no code of theirs."""

import os
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from fairstep.environments.locking.pins import Lock, Wheel
from fairstep.environments.locking.specs import Spec, pypi_name
from fairstep.errors import FairstepError, InputError
from fairstep.paths import writable_cache

Target = tuple[str, str]
"""A version of Python, and a platform."""
_ALWAYS = ("--only-binary=:all:", "--no-config", "--no-python-downloads")
_PLATFORMS = {
    "linux-64": "x86_64-manylinux_2_28",
    "linux-aarch64": "aarch64-manylinux_2_28",
    "osx-64": "x86_64-apple-darwin",
    "osx-arm64": "aarch64-apple-darwin",
}


def resolve(uv: Path, spec: Spec, lock: Lock) -> list[Wheel]:
    """The wheels that `spec` needs beside the conda packages of `lock`.

    Compiled packages stay as conda has them. Those in pure Python do too, unless the wheels need other versions.
    """
    compiled, pure = _python_packages(lock)
    with tempfile.TemporaryDirectory() as folder:
        wanted, held = Path(folder, "wanted.txt"), Path(folder, "held.txt")
        wanted.write_text("\n".join(spec.pip))
        standing = [f"{name} @ {_placeholder(Path(folder), name, v).as_uri()}" for name, v in compiled.items()]
        for kept in (pure, {}):
            held.write_text("\n".join([*standing, *(f"{name}=={version}" for name, version in kept.items())]))
            done = _uv(
                uv, _target(lock), folder, "compile", "wanted.txt", "--constraints=held.txt", "--format=pylock.toml"
            )
            if done.returncode == 0:
                break
        else:
            problem = f"{spec.path}: its `pip:` section cannot be solved for {lock.platform}:\n{done.stderr.strip()}"
            if "No solution" not in done.stderr:
                raise FairstepError(problem)
            raise InputError(
                f"{problem}\nOnly wheels are used, and these stay as conda has them: {', '.join(compiled)}. For "
                "another version of one, or a package that has no wheel, list it among the conda packages."
            )
    return [
        _wheel(found)
        for found in tomllib.loads(done.stdout).get("packages", [])
        if (name := found["name"]) not in compiled and Version(found["version"]) != pure.get(name)
    ]


def install(uv: Path, lock: Lock, folder: Path) -> None:
    """Into the environment in `folder`."""
    (packages,) = {path.resolve() for path in folder.glob("lib/python3*/site-packages")}
    unpack(uv, lock.wheels, _target(lock), packages, "The packages of a `pip:` section could not be installed")


def unpack(uv: Path, wheels: Sequence[Wheel], target: Target, folder: Path, failure: str) -> None:
    """Each download must match its sha256. The error begins with `failure`."""
    lines = (f"{w.name}=={w.version} {' '.join(f'--hash=sha256:{one}' for one in w.sha256)}" for w in wheels)
    with tempfile.TemporaryDirectory() as work:
        Path(work, "locked.txt").write_text("\n".join(lines))
        options = ["--no-deps", "--require-hashes", "--link-mode=copy", f"--target={folder}"]
        done = _uv(uv, target, work, "install", "--requirements=locked.txt", *options)
    if done.returncode:
        complaint = done.stderr.strip() or f"uv stopped with status {done.returncode}."
        raise FairstepError(f"{failure}:\n{complaint}")


def pinned(uv: Path, requirements: Path, target: Target) -> list[Wheel]:
    """With all that they need."""
    done = _uv(uv, target, str(requirements.parent), "compile", requirements.name, "--format=pylock.toml")
    if done.returncode:
        raise FairstepError(f"{requirements} cannot be solved:\n{done.stderr.strip()}")
    return list(map(_wheel, tomllib.loads(done.stdout)["packages"]))


def _wheel(found: dict[str, Any]) -> Wheel:
    sha256 = sorted(one["hashes"]["sha256"] for one in found["wheels"])
    return Wheel(name=found["name"], version=found["version"], sha256=sha256)


def _target(lock: Lock) -> Target:
    return lock.versions["python"], lock.platform


def _uv(uv: Path, target: Target, folder: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    options = [f"--python-version={target[0]}", f"--python-platform={_PLATFORMS[target[1]]}"]
    options += [*_ALWAYS, f"--cache-dir={writable_cache('wheels')}"]
    command = [str(uv), "pip", *arguments, *options, f"--python={sys.executable}", "--color=never"]
    # A mirror that pip has been told of serves uv too.
    mirror = {"UV_DEFAULT_INDEX": os.environ["PIP_INDEX_URL"]} if "PIP_INDEX_URL" in os.environ else {}
    return subprocess.run(command, cwd=folder, env=mirror | os.environ, capture_output=True, text=True)


def _python_packages(lock: Lock) -> Sequence[dict[str, Version]]:
    """The compiled ones and the pure ones, by their names on the index."""
    compiled: dict[str, Version] = {}
    pure: dict[str, Version] = {}
    for package in lock.packages:
        try:
            version = Version(package.version)
        except InvalidVersion:
            continue
        if package.noarch == "python" and not package.build.startswith("py3"):
            pure[pypi_name(package.name)] = version
        elif "py3" in package.build:
            compiled[pypi_name(package.name)] = version
    return compiled, pure


def _placeholder(folder: Path, name: str, version: Version) -> Path:
    """An empty wheel, which tells the resolver that conda has seen to this package and all that it needs."""
    stem = f"{name.replace('-', '_')}-{version}"
    with zipfile.ZipFile(path := folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return path
