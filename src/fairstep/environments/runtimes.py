"""Finds out by trying how environments can be run on this host, and makes their launchers."""

import platform
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from fairstep.environments import images
from fairstep.environments.install import ensure_installed, precompile
from fairstep.environments.launchers import Apptainer, ApptainerLauncher, Launcher, NativeLauncher
from fairstep.environments.locks import Lock, tool_lock
from fairstep.errors import FairstepError
from fairstep.records.model import Environment

_NO_NETWORK = ("--net", "--network=none")
# Root without the full set of capabilities, as in many VMs and CI jobs, needs one of the later ones.
_FLAG_SETS = (_NO_NETWORK, ("--userns", *_NO_NETWORK), ("--no-privs", *_NO_NETWORK))
_TRIAL_TIMEOUT_S = 120


@dataclass(frozen=True)
class Runtime:
    apptainer: Apptainer | None = None
    fallback_reason: str | None = None

    def launcher(self, name: str, lock: Lock | None, gpu: bool = False) -> Launcher:
        """Install or build whatever the cache lacks. Without a lock, the environment is this Python."""
        if lock is None:
            unpinned = Environment(name=name, lock_digest=None, runtime="native")
            return NativeLauncher(unpinned, Path(sys.executable))
        if self.apptainer is None:
            prefix = ensure_installed(lock)
            precompile(prefix / "bin/python", prefix, prefix)
            environment = Environment(
                name=name, lock_digest=lock.digest, runtime="native", fallback_reason=self.fallback_reason
            )
            return NativeLauncher(environment, prefix / "bin/python")
        image = images.ensure_image(self.apptainer, lock)
        environment = Environment(
            name=name,
            lock_digest=lock.digest,
            runtime="apptainer",
            runtime_version=self.apptainer.version,
            image_sha256=images.image_sha256(image),
        )
        if self.apptainer.unpacked:
            image = images.ensure_unpacked(self.apptainer, image)
        flags = (*self.apptainer.flags, "--nv") if gpu else self.apptainer.flags
        return ApptainerLauncher(environment, replace(self.apptainer, flags=flags), image)


def choose_runtime(requested: str) -> Runtime:
    """`auto` falls back to native and keeps the reason. `apptainer` insists."""
    if requested == "native":
        return Runtime()
    reason = f"Apptainer does not run on {platform.system()}"
    for find in (_installed, _fetched) if platform.system() == "Linux" else ():
        try:
            return Runtime(_working(find()))
        except (FairstepError, OSError, subprocess.TimeoutExpired) as error:
            reason = str(error)
    if requested == "apptainer":
        raise FairstepError(f"The suite asks for Apptainer. {reason}\nUse `runtime: auto` to go without.")
    return Runtime(fallback_reason=reason)


def _installed() -> Path:
    if found := shutil.which("apptainer"):
        return Path(found)
    raise FairstepError("Apptainer is not installed.")


def _fetched() -> Path:
    return ensure_installed(tool_lock("apptainer")) / "bin/apptainer"


def _working(program: Path) -> Apptainer:
    plain = Apptainer(program)
    version = _call(plain, [str(program), "--version"]).stdout.strip().rpartition(" ")[2]
    image = images.ensure_image(plain, None)
    complaint = ""
    for unpacked in (False, True):
        target = images.ensure_unpacked(plain, image) if unpacked else image
        for flags in _FLAG_SETS:
            candidate = replace(plain, flags=flags, version=version, unpacked=unpacked)
            command = [word for word in candidate.exec_command(target) if word != "--silent"]
            result = _call(candidate, [*command, "/bin/true"])
            # Apptainer would unpack the whole image again for every trial.
            if result.returncode == 0 and "temporary sandbox" not in result.stderr:
                return candidate
            lines = re.sub(r"\x1b\[\d*m", "", result.stderr).strip().splitlines()
            complaint = " ".join(lines[-1].split()) if lines else f"status {result.returncode}"
    raise FairstepError(f"Apptainer could not start a container: {complaint}")


def _call(apptainer: Apptainer, command: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        env=apptainer.variables(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=_TRIAL_TIMEOUT_S,
    )
