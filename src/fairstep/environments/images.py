"""Builds an Apptainer image from a lock, with no registry."""

import subprocess
from pathlib import Path

from fairstep.environments.install import building, ensure_installed, install_at, precompile
from fairstep.environments.launchers import IMAGE_PREFIX, Apptainer
from fairstep.environments.locks import Lock, obtain_lock
from fairstep.environments.specs import read_spec
from fairstep.errors import FairstepError
from fairstep.files import SHORT_DIGEST, digest_of, file_digest, tree_digests, write_atomically
from fairstep.paths import asset, cache

_BASE_PREFIX = Path("/opt/base")
# Every trial reads torch out of the image. With gzip, the default, that takes seconds longer.
_COMPRESSION = "-comp lz4"


def recipe_digest() -> str:
    """Changes with anything but the lock that goes into an image."""
    return digest_of(tree_digests(asset("containers")))


def image_path(lock: Lock | None) -> Path:
    name = lock.digest[:SHORT_DIGEST] if lock else "base"
    return cache("images", f"{name}-{recipe_digest()[:6]}.sif")


def ensure_image(apptainer: Apptainer, lock: Lock | None) -> Path:
    """The image of `lock`. None gives the base alone, which is enough to try whether containers run."""
    image = image_path(lock)
    with building(image) as work:
        if work:
            base = obtain_lock(read_spec(asset("containers", "base.yaml")))
            _fill_root(work / "rootfs", base, lock)
            arguments = [
                f"--mksquashfs-args={_COMPRESSION}",
                f"--build-arg=LOCK={lock.digest if lock else 'none'}",
                f"--build-arg=BASE_LOCK={base.digest}",
            ]
            _build(apptainer, work, [*arguments, "image.sif", str(asset("containers", "apptainer.def"))])
            write_atomically(image.with_suffix(".sha256"), file_digest(work / "image.sif"))
            (work / "image.sif").rename(image)
    return image


def ensure_unpacked(apptainer: Apptainer, image: Path) -> Path:
    folder = image.with_suffix(".unpacked")
    with building(folder) as work:
        if work:
            _build(apptainer, work, ["--sandbox", "unpacked", str(image)])
            (work / "unpacked").rename(folder)
    return folder


def image_sha256(image: Path) -> str:
    noted = image.with_suffix(".sha256")
    return noted.read_text() if noted.is_file() else file_digest(image)


def _fill_root(root: Path, base: Lock, lock: Lock | None) -> None:
    def inside(prefix: Path) -> Path:
        return root / prefix.relative_to("/")

    install_at(base, inside(_BASE_PREFIX), _BASE_PREFIX)
    if lock:
        install_at(lock, inside(IMAGE_PREFIX), IMAGE_PREFIX)
        precompile(ensure_installed(lock) / "bin/python", inside(IMAGE_PREFIX), IMAGE_PREFIX)
    for folder in ("dev", "etc", "proc", "sys", "tmp", "usr", "var/tmp"):
        (root / folder).mkdir(parents=True)
    sysroot = next(inside(_BASE_PREFIX).glob("*/sysroot")).relative_to(root)
    links = {
        "bin": "opt/base/bin",
        "lib": f"{sysroot}/lib64",
        "lib64": f"{sysroot}/lib64",
        "usr/bin": "../opt/base/bin",
        "usr/lib": f"../{sysroot}/usr/lib64",
        "usr/lib64": f"../{sysroot}/usr/lib64",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    # 200 MB of raw material for locales that are never generated.
    (root / sysroot / "usr/lib64/locale/locale-archive.tmpl").unlink(missing_ok=True)
    # Apptainer adds the calling user to these two files, but only if they exist.
    (root / "etc/passwd").write_text("root:x:0:0:root:/root:/bin/bash\n")
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")


def _build(apptainer: Apptainer, work: Path, arguments: list[str]) -> None:
    # /tmp is often too small for the copy of the root file system that a build makes.
    variables = apptainer.variables() | {"APPTAINER_TMPDIR": str(work), "APPTAINER_DISABLE_CACHE": "1"}
    command = [str(apptainer.program), "--quiet", "build", *arguments]
    result = subprocess.run(command, cwd=work, env=variables, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise FairstepError(f"Apptainer could not build an image: {result.stderr.strip()[-1000:]}")
