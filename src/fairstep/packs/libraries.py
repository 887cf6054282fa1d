"""The libraries that a pack carries. Run as a module, it pins them anew."""

import json
import shutil
from pathlib import Path

from fairstep.environments.install import building, uv_program
from fairstep.environments.locking import wheels
from fairstep.environments.locking.pins import Wheel
from fairstep.files import SHORT_DIGEST, file_digest, write_atomically
from fairstep.packs.contents import COMPILED, LIBRARIES
from fairstep.paths import asset, cache

_TARGETS = [
    (python, host) for python in ("3.11", "3.12", "3.13") for host in ("linux-64", "linux-aarch64", "osx-arm64")
]
_COMPILED = "pydantic-core"
_UNUSED = ("markdown-it-py", "mdurl", "pygments")
"""rich needs them only for Markdown and source code."""
_WANTED, _LOCK = asset("envs", "tools", "pack.txt"), asset("envs", "tools", "pack.lock.json")


def carried_libraries() -> Path:
    """A folder with those in pure Python, and an archive of the compiled one for each Python and platform."""
    locked = [Wheel.model_validate(wheel) for wheel in json.loads(_LOCK.read_bytes())]
    with building(folder := cache("bundles", f"pack-{file_digest(_LOCK)[:SHORT_DIGEST]}")) as work:
        if work:
            _unpack([wheel for wheel in locked if wheel.name != _COMPILED], _TARGETS[0], work / "all" / LIBRARIES)
            for target in _TARGETS:
                name = "-".join(target)
                _unpack([wheel for wheel in locked if wheel.name == _COMPILED], target, work / name)
                shutil.make_archive(str(work / "all" / COMPILED / name), "zip", work / name)
            (work / "all").rename(folder)
    return folder


def _unpack(locked: list[Wheel], target: wheels.Target, folder: Path) -> None:
    wheels.unpack(uv_program(), locked, target, folder, "The libraries that a pack carries could not be fetched")
    shutil.rmtree(folder / "bin", ignore_errors=True)  # Its scripts name this machine's Python.


def _pin() -> None:
    found: dict[tuple[str, str], set[str]] = {}
    for wheel in (wheel for target in _TARGETS for wheel in wheels.pinned(uv_program(), _WANTED, target)):
        if wheel.name not in _UNUSED:
            found.setdefault((wheel.name, wheel.version), set()).update(wheel.sha256)
    rows = (json.dumps({"name": key[0], "version": key[1], "sha256": sorted(found[key])}) for key in sorted(found))
    write_atomically(_LOCK, "[\n" + ",\n".join(rows) + "\n]\n")


if __name__ == "__main__":
    _pin()
