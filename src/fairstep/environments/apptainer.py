"""Builds and runs images with Apptainer. How it works on this host is found out by trying."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from fairstep.environments.install import building, ensure_installed
from fairstep.environments.launchers import Access, Launcher, complaint_of, run_long, try_command
from fairstep.environments.locking.locks import tool_lock
from fairstep.environments.locking.pins import Lock
from fairstep.environments.rootfs import fill_root, image_name
from fairstep.environments.software import OwnImage, Software
from fairstep.errors import FairstepError
from fairstep.files import SHORT_DIGEST, file_digest, write_atomically
from fairstep.hosts.gpus import nvidia_gpus
from fairstep.hosts.hindrances import bar_on_containers
from fairstep.paths import asset, cache

# Root without the full set of capabilities, as in many VMs and CI jobs, needs one of the later ones.
_FLAG_SETS: Sequence[tuple[str, ...]] = ((), ("--userns",), ("--no-privs",))
# Every trial reads torch out of the image. With gzip, the default, that takes seconds longer.
_COMPRESSION = "--mksquashfs-args=-comp lz4"
_DRIVER_FOLDER = "/.singularity.d/libs"
_DRIVER_FILES = [f"{_DRIVER_FOLDER}/libcuda.so.1", "/dev/nvidiactl"]


@dataclass(frozen=True)
class Apptainer:
    """An Apptainer program, and the flags with which it works on this host."""

    program: Path
    flags: tuple[str, ...] = ()
    version: str | None = None
    unpacked: bool = False
    """True where a SIF file cannot be mounted, so that an unpacked copy has to be run."""
    name = "apptainer"

    @classmethod
    def find(cls, gpu: bool = False) -> "Apptainer":
        """The one on the PATH if that works, or else one from conda-forge. Raises FairstepError."""
        if found := shutil.which("apptainer"):
            with suppress(FairstepError):
                return cls(Path(found))._working(gpu)
        _move_sessions(prefix := ensure_installed(tool_lock("apptainer")))
        try:
            return cls(prefix / "bin/apptainer")._working(gpu)
        except FairstepError as error:
            if bar := bar_on_containers():
                raise FairstepError(f"{bar} {error}") from None
            raise

    def has_image(self, software: Software) -> bool:
        return (_own_path(software.image) if software.image else _path(software.lock)).exists()

    def launcher(self, software: Software, gpu: bool = False) -> Launcher:
        image = self._own(software.image) if software.image else self._built(software.lock)
        sha256 = software.image.sha256 if software.image else _sha256(image)
        environment = software.as_run(self.name, runtime_version=self.version, image_sha256=sha256)
        if self.unpacked:
            image = self._unpack(image, software.image.sha256[:SHORT_DIGEST] if software.image else image.stem)
        if gpu and not Path("/dev/nvidia-uvm").exists():  # CUDA's first use makes it, but not from a container.
            try_command([sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)"], os.environ)
        apptainer = self._with_gpu() if gpu else self
        return ApptainerLauncher(apptainer, image, environment=environment, driver_folder=_DRIVER_FOLDER)

    def variables(self) -> dict[str, str]:
        # APPTAINER_BIND, APPTAINERENV_* and the like would change the container behind the report's back.
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("APPTAINER", "SINGULARITY", "LD_"))}
        return kept | {"PATH": f"{self.program.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"}

    def exec_arguments(self, image: Path, access: Access) -> list[str]:
        network = [] if access.network else ["--net", "--network=none"]
        return ["exec", "--containall", *self.flags, *network, *access.mounts(), str(image)]

    def _working(self, gpu: bool) -> "Apptainer":
        version = try_command([str(self.program), "--version"], self.variables()).stdout.strip().rpartition(" ")[2]
        image = self._built(None)
        complaint = ""
        for unpacked in (False, True):
            try:
                target = self._unpack(image, image.stem) if unpacked else image
            except FairstepError:
                break  # The first complaint says more.
            for flags in _FLAG_SETS:
                candidate = replace(self, flags=flags, version=version, unpacked=unpacked)
                command = [str(self.program), *candidate.exec_arguments(target, Access()), "/bin/true"]
                result = try_command(command, self.variables())
                # Apptainer would unpack the whole image again for every trial.
                if result.returncode == 0 and "temporary sandbox" not in result.stderr:
                    if gpu and nvidia_gpus():  # A cluster's login node builds images for GPUs that it does not have.
                        candidate._check_driver(target)
                    return candidate
                complaint = complaint_of(result)
        raise FairstepError(f"Apptainer could not start a container: {complaint}")

    def _check_driver(self, image: Path) -> None:
        """`--nv` takes what `ldconfig` lists and /dev/nvidia*, and only warns if that is nothing, as under WSL."""
        arguments = self._with_gpu().exec_arguments(image, Access())
        result = try_command([str(self.program), *arguments, "/bin/ls", *_DRIVER_FILES], self.variables())
        if result.returncode:
            raise FairstepError(f"Apptainer cannot reach the GPU: {complaint_of(result)}")

    def _with_gpu(self) -> "Apptainer":
        return replace(self, flags=(*self.flags, "--nv"))

    def _built(self, lock: Lock | None) -> Path:
        with building(image := _path(lock)) as work:
            if work:
                arguments = fill_root(work / "rootfs", lock)
                self._build(work, _COMPRESSION, *arguments, "image.sif", str(asset("containers", "apptainer.def")))
                write_atomically(image.with_suffix(".sha256"), file_digest(work / "image.sif"))
                _keep(work / "image.sif", image)
        return image

    def _own(self, own: OwnImage) -> Path:
        if own.file:
            return own.file
        with building(image := _own_path(own)) as work:
            if work:
                # Apptainer refuses a tag beside a digest, which Docker ignores.
                self._build(work, _COMPRESSION, "image.sif", re.sub(r":[^/@]+@", "@", f"docker://{own.reference}"))
                _keep(work / "image.sif", image)
        return image

    def _unpack(self, image: Path, name: str) -> Path:
        with building(folder := cache("images", f"{name}.unpacked")) as work:
            if work:
                with self._by_a_plain_path() as apptainer:
                    apptainer._build(work, "--sandbox", "unpacked", str(image))
                (work / "unpacked").rename(folder)
        return folder

    @contextmanager
    def _by_a_plain_path(self) -> Iterator["Apptainer"]:
        """To unpack, Apptainer lists the libraries of the unsquashfs beside it, and cuts their paths at a space."""
        prefix = self.program.parent.parent
        if not _has_space(prefix):
            yield self
            return
        with tempfile.TemporaryDirectory(prefix="fairstep-", dir="/tmp") as folder:
            (link := Path(folder, "prefix")).symlink_to(prefix)
            yield replace(self, program=link / self.program.relative_to(prefix))

    def _build(self, work: Path, *arguments: str) -> None:
        # /tmp is often too small for the copy of the root file system that a build makes.
        variables = self.variables() | {"APPTAINER_TMPDIR": str(work), "APPTAINER_DISABLE_CACHE": "1"}
        variables |= {name: value for name, value in os.environ.items() if name.startswith("APPTAINER_DOCKER_")}
        command = [str(self.program), "--quiet", "build", *arguments]
        run_long(command, variables, "Apptainer could not build an image", work)


@dataclass(frozen=True)
class ApptainerLauncher(Launcher):
    apptainer: Apptainer
    image: Path

    def wrap(self, command: Sequence[str], access: Access, name: str) -> list[str]:
        return [str(self.apptainer.program), "--silent", *self.apptainer.exec_arguments(self.image, access), *command]

    def variables(self) -> dict[str, str]:
        return self.apptainer.variables()


def _keep(built: Path, image: Path) -> None:
    """After a loss of power, a file can have its new name and not all of its content."""
    with built.open("rb") as file:
        os.fsync(file.fileno())
    built.rename(image)


def _move_sessions(prefix: Path) -> None:
    """Apptainer mounts each container below its own folder, and cannot find that mount if the path has a space."""
    if not _has_space(prefix):
        return
    # It stays empty: the mounts are in namespaces of their own.
    (plain := Path(f"/tmp/fairstep-{os.getuid()}.sessions")).mkdir(exist_ok=True)
    if plain.is_symlink() or plain.stat().st_uid != os.getuid():
        raise FairstepError(f"{plain} is not yours. Set FAIRSTEP_CACHE to a folder with no space in its path.")
    if not (sessions := prefix / "var/apptainer/mnt/session").is_symlink():
        shutil.rmtree(sessions, ignore_errors=True)
        sessions.symlink_to(plain)


def _has_space(path: Path) -> bool:
    return bool(re.search(r"\s", str(path)))


def _path(lock: Lock | None) -> Path:
    return cache("images", f"{image_name(lock)}.sif")


def _own_path(own: OwnImage) -> Path:
    return own.file or cache("images", f"{own.sha256[:SHORT_DIGEST]}.sif")


def _sha256(image: Path) -> str:
    noted = image.with_suffix(".sha256")
    return noted.read_text() if noted.is_file() else file_digest(image)
