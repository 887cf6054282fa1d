"""Solves and installs conda packages with py-rattler.

py-rattler's threads can crash the interpreter as it exits, so each call runs in a child that leaves through
`os._exit`.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from fairstep.environments.locking.specs import CHANNEL
from fairstep.errors import FairstepError, InputError


def solve(file: Path, dependencies: list[str], target: str) -> list[dict[str, Any]]:
    reply = _in_child("solve", dependencies=dependencies, target=target)
    if "error" in reply:
        kind = InputError if reply["kind"] == "SolverError" else FairstepError
        raise kind(f"{file}: cannot be solved for {target}:\n{reply['error']}")
    return list(reply["result"])


def install(packages: list[dict[str, Any]], target: str, folder: Path, prefix: Path) -> None:
    """Put `packages` in `folder`, ready to be used from `prefix`. Each download must match its sha256."""
    reply = _in_child("install", packages=packages, target=target, folder=str(folder), prefix=str(prefix))
    if "error" in reply:
        is_mismatch = re.search("hash|sha256|checksum", reply["error"], re.IGNORECASE)
        hint = "\nIf the environment's lock file was edited, `fairstep lock` writes it anew." if is_mismatch else ""
        raise FairstepError(f"Packages from {CHANNEL} could not be installed:\n{reply['error']}{hint}")


def _in_child(action: str, **arguments: Any) -> dict[str, Any]:
    child = subprocess.run(
        [sys.executable, "-P", "-m", f"{__name__}_child", action],
        input=json.dumps(arguments),
        stdout=subprocess.PIPE,
        text=True,
    )
    if child.returncode:
        raise FairstepError(f"py-rattler stopped with status {child.returncode} during '{action}'.")
    return dict(json.loads(child.stdout))
