"""Runs our scripts on a remote host, through `ssh` or a program that wraps it."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from fairstep.errors import FairstepError, InputError
from fairstep.remote import scripts
from fairstep.remote.bundles import bundle_name
from fairstep.remote.wire import Wire
from fairstep.suite.schema import HostEntry

SSH_OPTIONS = (
    "-oBatchMode=yes",
    "-oConnectTimeout=20",
    "-oServerAliveInterval=15",
    "-oServerAliveCountMax=4",
    "-oCompression=yes",
)
_PLATFORMS = {"Linux x86_64": "linux-64", "Linux aarch64": "linux-aarch64"}
_HANG_UP_S = 20


@dataclass(frozen=True)
class Link:
    """Each method raises ConnectionError, with what `ssh` said, if the host cannot be reached or is lost."""

    name: str
    command: Callable[[str], list[str]]
    """The local command that runs a script there."""
    settings: HostEntry

    def missing(self, bundles: Sequence[Path]) -> list[Path]:
        said = self._run(scripts.describe_host(self.settings.cache, [bundle_name(bundle) for bundle in bundles]))
        if scripts.MARK not in said:
            raise FairstepError(f"{self.name} did not run a shell command. It said: {said.strip()[-300:]}")
        system, machine, *present = said.rpartition(scripts.MARK)[2].splitlines()[0].split()
        if (platform := _PLATFORMS.get(f"{system} {machine}")) != self.settings.platform:
            remedy = f"Give it `platform: {platform}`" if platform else "Run Fairstep on it, and gather the folders"
            raise InputError(f"{self.name} is {system} on {machine}, not {self.settings.platform}. {remedy}.")
        return [bundle for bundle in bundles if bundle_name(bundle) not in present]

    def send(self, bundle: Path) -> None:
        with bundle.open("rb") as archive:
            self._run(scripts.unpack(self.settings.cache, bundle_name(bundle)), archive)

    @contextlib.contextmanager
    def agent(self, python: Path, code: Path, run_id: str) -> Iterator[Wire]:
        script = scripts.serve(self.settings.cache, bundle_name(python), bundle_name(code), run_id)
        with self._started(script, subprocess.PIPE, None) as process:
            assert process.stdin
            assert process.stdout
            wire = Wire(process.stdout, process.stdin)
            try:
                wire.await_greeting()
                yield wire
            except ConnectionError:
                if _hang_up(process) != scripts.FAILED:
                    raise
                raise FairstepError(
                    f"Fairstep stopped on {self.name}. The reason is printed above. Finished measurements are kept."
                ) from None
            finally:
                _hang_up(process)

    def _run(self, script: str, given: IO[bytes] | None = None) -> str:
        with self._started(script, given or subprocess.DEVNULL, subprocess.PIPE) as process:
            said, complaint = (text.decode(errors="replace") for text in process.communicate())
        if process.returncode == scripts.FAILED:
            raise FairstepError(f"Fairstep could not be set up on {self.name}: {complaint.strip()[-500:]}")
        if process.returncode:
            raise ConnectionError(complaint.strip()[-1500:])  # gcloud follows what ssh said with 500 of its own.
        return said

    @contextlib.contextmanager
    def _started(self, script: str, stdin: int | IO[bytes], stderr: int | None) -> Iterator["subprocess.Popen[bytes]"]:
        command = self.command(script)
        try:
            # Out of reach of Ctrl-C, so that the other end is told to stop before the line goes.
            process = subprocess.Popen(
                command, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr, start_new_session=True
            )
        except FileNotFoundError:
            raise FairstepError(f"`{command[0]}` is not installed, and {self.name} is reached through it.") from None
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def ssh_link(settings: HostEntry) -> Link:
    address = str(settings.ssh)
    host, _, port = address.rpartition(":") if address.rpartition(":")[2].isdecimal() else (address, "", "")
    options = [*SSH_OPTIONS, "-p", port] if port else [*SSH_OPTIONS]
    if settings.ssh_config:
        options += ["-F", settings.ssh_config]
    target = host.replace("[", "").replace("]", "")
    return Link(address, lambda script: ["ssh", "-T", *options, "--", target, script], settings)


def _hang_up(process: "subprocess.Popen[bytes]") -> int | None:
    """Close our end, and give the other time to stop its job. Returns its status."""
    assert process.stdin
    if process.stdin.closed:
        return process.poll()
    os.set_blocking(process.stdin.fileno(), False)  # Closing flushes, which a dead line would never let it finish.
    with contextlib.suppress(OSError):
        process.stdin.close()
    with contextlib.suppress(subprocess.TimeoutExpired):
        return process.wait(_HANG_UP_S)
    return None
