"""Builds and runs images with Docker or Podman. Which flags they need on this host is found out by trying."""

import os
import resource
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fairstep.environments.install import working_on
from fairstep.environments.launchers import Access, Launcher, complaint_of, run_long, try_command
from fairstep.environments.locking.pins import Lock
from fairstep.environments.rootfs import fill_root, image_name
from fairstep.environments.software import OwnImage, Software
from fairstep.errors import FairstepError
from fairstep.paths import asset, cache

_ALWAYS = (
    "--init",
    "--interactive",
    "--pull=never",
    "--label=fairstep",
    "--log-driver=none",  # Or every reply of a worker would also be written to disk.
    "--pids-limit=-1",  # Podman's 2,048 counts threads.
    "--security-opt=label=disable",  # Under SELinux, the other way is to relabel the user's files.
)
_GPU_FLAGS = {
    "docker": ("--gpus=all", "--env=NVIDIA_DRIVER_CAPABILITIES=compute,utility"),
    "podman": ("--device=nvidia.com/gpu=all",),
}
# Where NVIDIA's toolkit puts the driver depends on the host's distribution, and on the toolkit's mode.
_FIND_DRIVER = (
    "for f in /usr/lib64 /usr/lib /usr/lib/* /usr/lib/*/nvidia/current /usr/lib/wsl/lib /usr/lib/wsl/drivers/*; "
    'do test -e "$f/libcuda.so.1" && echo "$f" && exit; done; echo There is no libcuda.so.1. >&2; exit 1'
)
_BOOT = Path("/proc/sys/kernel/random/boot_id")


@dataclass(frozen=True)
class Engine:
    name: str
    program: str
    version: str
    removes: bool = True
    """Whether it is left to remove its containers. Podman's socket would spin on a core while it waited for that."""
    flags: tuple[str, ...] = ()

    @classmethod
    def find(cls, name: str, gpu: bool = False) -> "Engine":
        """Raises FairstepError if it cannot run a container on this very machine."""
        if not (program := shutil.which(name)):
            raise FairstepError(f"{name.capitalize()} is not installed.")
        template = "{{.Server.Version}} {{.Server.Components}}" if name == "docker" else "{{.Client.Version}}"
        result = try_command([program, "version", f"--format={template}"], os.environ)
        if result.returncode:
            raise FairstepError(f"{name.capitalize()} does not answer: {complaint_of(result)}")
        version, _, server = result.stdout.strip().partition(" ")
        borrowed = "podman" in server.lower()
        engine = cls(name, program, f"client of Podman {version}" if borrowed else version, not borrowed)._working()
        if gpu:
            engine._driver_in(engine._built(None))
        return engine

    def has_image(self, software: Software) -> bool:
        return self._id(str(software.image.reference) if software.image else _tag(software.lock)) is not None

    def launcher(self, software: Software, gpu: bool = False) -> Launcher:
        image = self._own(software.image) if software.image else self._built(software.lock)
        sha256 = software.image.sha256 if software.image else image
        environment = software.as_run(self.name, runtime_version=self.version, image_sha256=sha256)
        if not gpu:
            return EngineLauncher(self, image, environment=environment)
        return EngineLauncher(self._with_gpu(), image, environment=environment, driver_folder=self._driver_in(image))

    def call(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return try_command([self.program, *arguments], os.environ)

    def run_arguments(self, image: str, command: Sequence[str], access: Access, *more: str) -> list[str]:
        # A DataLoader hands batches over through /dev/shm, and the container's own would be only 64 MiB.
        limits = [f"--shm-size={shutil.disk_usage('/dev/shm').total}", *_own_limits()]
        options = [*_ALWAYS, *limits, *self.flags, f"--network={'host' if access.network else 'none'}", *more]
        return ["run", *options, *access.mounts(), f"--entrypoint={command[0]}", image, *command[1:]]

    def _with_gpu(self) -> "Engine":
        return replace(self, flags=(*self.flags, *_GPU_FLAGS[self.name]))

    def _driver_in(self, image: str) -> str:
        complaint = ""
        for shell in ("/bin/bash", "/bin/sh"):  # Our own images have only the first.
            found = self.call(*self._with_gpu().run_arguments(image, [shell, "-c", _FIND_DRIVER], Access(), "--rm"))
            if folder := found.stdout.strip():  # Podman's socket can give Docker's client a status of 0 regardless.
                return folder
            complaint = complaint or complaint_of(found)
        problem = f"{self.name.capitalize()} cannot reach the GPU. Is the NVIDIA Container Toolkit set up?"
        raise FairstepError(f"{problem} It said: {complaint}")

    def _working(self) -> "Engine":
        image, complaint = self._built(None), ""
        for flags in self._flag_sets():
            candidate = replace(self, flags=flags)
            with tempfile.TemporaryDirectory(prefix="fairstep-") as folder:
                proof = Path(folder).resolve() / "boot"
                copy = ["/bin/cp", str(_BOOT), str(proof)]
                result = self.call(*candidate.run_arguments(image, copy, Access(writable=[proof.parent]), "--rm"))
                if result.returncode or (result.stderr and not proof.exists()):
                    complaint = complaint or complaint_of(result)
                elif not proof.exists() or proof.read_text() != _BOOT.read_text():
                    complaint = "it runs containers on another machine, or in a virtual one as Docker Desktop does."
                elif proof.stat().st_uid != os.getuid():
                    complaint = "the files that it writes would not be yours."
                else:
                    return candidate
        raise FairstepError(f"{self.name.capitalize()} cannot be used to measure this machine: {complaint}")

    def _flag_sets(self) -> Iterator[tuple[str, ...]]:
        ourselves = (f"--user={os.getuid()}:{os.getgid()}", *(f"--group-add={group}" for group in os.getgroups()))
        for user in dict.fromkeys([ourselves, ("--user=0:0",)]):  # Without root, the container's root is the user.
            yield user
            if self.name == "podman":  # Its default, crun, refuses a host with both versions of cgroups.
                yield (*user, "--runtime=runc")

    def _id(self, reference: str) -> str | None:
        result = self.call("image", "inspect", "--format={{.Id}}", reference)
        return None if result.returncode else result.stdout.strip().removeprefix("sha256:")

    def _built(self, lock: Lock | None) -> str:
        tag = _tag(lock)
        if image := self._id(tag):
            return image
        with working_on(cache("images", f"{image_name(lock)}.{self.name}")) as work:
            if not self._id(tag):
                arguments = fill_root(work / "rootfs", lock)
                shutil.copy(asset("containers", "Dockerfile"), work)
                if self.name == "podman":  # It would keep a copy of the whole image for each line of the recipe.
                    arguments.append("--layers=false")
                # A build outlives a killed Fairstep, and the next one empties the folder that it is reading.
                unfinished = f"{tag}-{secrets.token_hex(4)}"
                self._long("build an image", "build", "--quiet", f"--tag={unfinished}", *arguments, str(work))
                self._long("name the image that it built", "tag", unfinished, tag)
                self.call("rmi", unfinished)
        return str(self._id(tag))

    def _own(self, own: OwnImage) -> str:
        reference = str(own.reference)
        if not self._id(reference):
            if not own.in_registry:
                raise FairstepError(f"{self.name.capitalize()} has no image {reference} on this machine.")
            self._long(f"pull {reference}", "pull", "--quiet", reference)
        return str(self._id(reference))

    def _long(self, purpose: str, *arguments: str) -> None:
        run_long([self.program, *arguments], os.environ, f"{self.name.capitalize()} could not {purpose}")


@dataclass(frozen=True)
class EngineLauncher(Launcher):
    engine: Engine
    image: str

    def wrap(self, command: Sequence[str], access: Access, name: str) -> list[str]:
        options = [f"--name={name}", "--rm"] if self.engine.removes else [f"--name={name}"]
        return [self.engine.program, *self.engine.run_arguments(self.image, command, access, *options)]

    def variables(self) -> dict[str, str]:
        return dict(os.environ)

    def stop(self, name: str) -> None:
        """Killing an engine's client does nothing to its container."""
        self.engine.call("kill", name)
        self.engine.call("rm", "--force", name)


def _tag(lock: Lock | None) -> str:
    return f"localhost/fairstep:{image_name(lock)}"


def _own_limits() -> list[str]:
    """Those that a native trial would have. An engine's own can be more than it is allowed to set."""
    files = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = int(Path("/proc/sys/kernel/pid_max").read_text())  # Podman lowers its own limit to this.
    processes = [min(limit, most) if limit > 0 else most for limit in resource.getrlimit(resource.RLIMIT_NPROC)]
    return [f"--ulimit={name}={soft}:{hard}" for name, (soft, hard) in (("nofile", files), ("nproc", processes))]
